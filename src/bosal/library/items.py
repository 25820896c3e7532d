"""What a file defines: a skill, a command or an agent."""

import re
from typing import NamedTuple

from bosal.core.front_matter import Document
from bosal.core.profiles import AgentProfile
from bosal.core.text import clean, one_line
from bosal.library import opencode
from bosal.library.files import Source

MAX_DESCRIPTION = 1_024
_NAME = re.compile(r"\w[\w.:-]{0,63}")
_NOT_OBEYED = {
    "skill": ("model", "effort", "context", "agent", "subtask", "hooks", "paths"),
    "agent": ("effort", "hooks", "skills", "mcpServers", "maxTurns", "memory", "isolation", "background"),
}


class Item(NamedTuple):
    source: Source
    name: str
    description: str
    other_name: str = ""
    """A skill's folder, or the name of a command without its subfolder."""
    for_model: bool = False
    for_user: bool = False

    @property
    def kind(self) -> str:
        return self.source.place.kind

    @property
    def hint(self) -> str:
        document = self.source.document
        return document.text("argument-hint") or " ".join(f"[{name}]" for name in document.names("arguments"))

    @property
    def not_obeyed(self) -> list[str]:
        """The keys that would change how it runs in the program that it was written for."""
        document = self.source.document
        if self.source.place.of_opencode:
            return opencode.not_obeyed(document, self.profile)
        keys = _NOT_OBEYED["agent" if self.kind == "agent" else "skill"]
        return [key for key in keys if document.text(key).lower() not in ("", "inherit", "false")]

    @property
    def profile(self) -> AgentProfile:
        """Of an agent. Raises ValueError, but not once `item_of` has returned it."""
        document = self.source.document
        tools, model = document.names("tools"), document.text("model")
        profile = AgentProfile(
            name=self.name,
            description=self.description,
            prompt=document.body,
            tools=tuple(tools) if document.has("tools") and tools != ["*"] else None,
            disallowed=tuple(document.names("disallowedTools")),
            model="" if model.lower() == "inherit" else model,
            plan_mode=document.text("permissionMode").lower() == "plan",
        )
        return opencode.adapted(profile, document) if self.source.place.of_opencode else profile


def item_of(source: Source) -> Item:
    """Raises ValueError."""
    place, path, document = source
    if place.of_opencode:
        return _opencode_agent(source)
    if not document.body and not (place.kind != "command" and document.has("description")):
        raise ValueError("it has no text")
    parts = [path.parent.name] if place.kind == "skill" else path.relative_to(place.folder).with_suffix("").parts
    short, given = _slug(parts[-1]), document.text("name")
    if place.kind == "command":
        name = ":".join(map(_slug, parts))
    else:
        name = given.lower() if _NAME.fullmatch(given) else short
    if not short:
        raise ValueError("its name has no letter or digit")
    if place.kind == "agent":
        _require_description(document)
        if re.search(r":\s*(true|false)\b", document.text("tools")):  # As a list, `write: false` would grant write.
            raise ValueError("its tools must be a list of names, not switches as in OpenCode")
        return Item(source, name, _description(document))
    for_model = place.kind == "skill" and not document.flag("disable-model-invocation", False)
    return Item(source, name, _description(document), short, for_model, document.flag("user-invocable", True))


def _opencode_agent(source: Source) -> Item:
    place, path, document = source
    parts = [*map(_slug, path.relative_to(place.folder).with_suffix("").parts)]
    if not parts[-1]:
        raise ValueError("its name has no letter or digit")
    item = Item(source, "/".join(parts), _description(document))
    _ = item.profile  # Before the description, which a file that only disables an agent does not have.
    _require_description(document)
    return item


def _require_description(document: Document) -> None:
    if not document.has("description"):
        raise ValueError("it has no description, which says when to use it")


def _slug(name: str) -> str:
    return re.sub(r"[^\w.-]+", "-", clean(name)).strip(".-").lower()


def _description(document: Document) -> str:
    said = document.text("description") or one_line(document.body.partition("\n")[0].lstrip("# "), 200)
    return one_line(f"{said} {document.text('when_to_use')}", MAX_DESCRIPTION)
