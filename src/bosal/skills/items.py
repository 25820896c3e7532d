"""What a file defines: a skill, a command or an agent."""

import re
from typing import NamedTuple

from bosal.core.front_matter import Document
from bosal.core.profiles import AgentProfile
from bosal.core.text import clean, one_line
from bosal.skills import opencode
from bosal.skills.files import Source

MAX_DESCRIPTION = 1_024
_NAME = re.compile(r"\w[\w.:-]{0,63}")
_NOT_OBEYED = {
    "skill": ("model", "effort", "context", "agent", "subtask", "paths"),
    "agent": ("effort", "skills", "mcpServers", "memory", "background"),
}
_RESTRICTING = ("hooks", "isolation", "readonly", "sandbox", "sandbox_mode")
_OPENCODES = ("permission", "permissions")
_UNSET = ("", "inherit", "false", "none", "null", "{}", "[]")
_MODES = ("plan", "default", "manual", "acceptedits", "auto", "bypasspermissions")
"""Of these, only `plan` asks for more than its parent's mode does."""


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
        return [key for key in keys if _is_set(document, key)]

    @property
    def profile(self) -> AgentProfile:
        """Of an agent. Raises ValueError, but not once `item_of` has returned it."""
        document = self.source.document
        key = "tools" if document.has("tools") else "allowed-tools"
        tools, model = document.names(key), document.text("model")
        profile = AgentProfile(
            name=self.name,
            description=self.description,
            prompt=document.body,
            tools=tuple(tools) if document.has(key) and tools != ["*"] else None,
            disallowed=tuple(document.names("disallowedTools")),
            model="" if model.lower() == "inherit" else model,
            plan_mode=document.text("permissionMode").lower() == "plan",
            steps=_steps(document),
        )
        return opencode.adapted(profile, document) if self.source.place.of_opencode else profile


def item_of(source: Source) -> Item:
    """Raises ValueError."""
    place, path, document = source
    _refuse_restrictions(source)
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
        if re.search(r":\s*(true|false)\b", document.text("tools")):  # As a list, `write: false` would grant write.
            raise ValueError("its tools must be a list of names, not switches as in OpenCode")
        return _agent(source, name)
    for_model = place.kind == "skill" and not document.flag("disable-model-invocation", False)
    return Item(source, name, _description(document), short, for_model, document.flag("user-invocable", True))


def _opencode_agent(source: Source) -> Item:
    place, path, _ = source
    parts = [*map(_slug, path.relative_to(place.folder).with_suffix("").parts)]
    if not parts[-1]:
        raise ValueError("its name has no letter or digit")
    return _agent(source, "/".join(parts))


def _agent(source: Source, name: str) -> Item:
    item = Item(source, name, _description(source.document))
    # Before the description, which a file that only disables an agent does not have.
    for tool in item.profile.tools or ():
        if re.fullmatch(r"(?i)(read|write|edit|multiedit|grep|glob|webfetch|skill)\((?!\*+\)).+", tool):
            raise ValueError(f"bosal cannot hold it to {tool}. List the tool alone, and limit it with a deny rule")
    if not source.document.has("description"):
        raise ValueError("it has no description, which says when to use it")
    return item


def _refuse_restrictions(source: Source) -> None:
    """Run without one, it would do what its author meant to prevent."""
    place, _, document = source
    keys = [key for key in (*_RESTRICTING, *(() if place.of_opencode else _OPENCODES)) if _is_set(document, key)]
    mode = document.text("permissionMode")
    if mode.lower() not in (*_UNSET, *_MODES) or (mode.lower() == "plan" and place.kind != "agent"):
        keys.append(f"permissionMode {mode}")
    if keys:
        raise ValueError(f"bosal cannot obey its {', '.join(keys)}, and will not run it unguarded")


def _is_set(document: Document, key: str) -> bool:
    return document.text(key).lower() not in _UNSET


def _steps(document: Document) -> int | None:
    if not (written := document.text("steps") or document.text("maxSteps") or document.text("maxTurns")):
        return None
    if not written.isdecimal() or int(written) < 1:
        raise ValueError(f"its steps must be a whole number above 0, not {written!r}")
    return int(written)


def _slug(name: str) -> str:
    return re.sub(r"[^\w.-]+", "-", clean(name)).strip(".-").lower()


def _description(document: Document) -> str:
    said = document.text("description") or one_line(document.body.partition("\n")[0].lstrip("# "), 200)
    return one_line(f"{said} {document.text('when_to_use')}", MAX_DESCRIPTION)
