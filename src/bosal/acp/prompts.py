"""An editor's prompt, which is a list of blocks, as one of bosal's.

A link to a file becomes a mention, so the file is read through the dispatcher like any other. Content that the editor
embeds, such as a selection or an unsaved buffer, travels beside the user's words.
"""

import base64
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from bosal.acp.content import fenced
from bosal.core.encoding import read_text
from bosal.core.errors import UsageError
from bosal.core.images import encoded, measured
from bosal.core.messages import Image, Json
from bosal.core.text import clean, clip, one_line
from bosal.dispatch.contract import Reads
from bosal.secrets.values import Secrets
from bosal.session.interface import Prompt, Session
from bosal.session.typed import split
from bosal.workspace.paths import Workspace

MOST_DOCUMENT_BYTES = 256_000


def prompt_from(blocks: Sequence[Json], session: Session, workspace: Workspace, secrets: Secrets) -> Prompt:
    """Raises UsageError, and then nothing of it is sent."""
    draft = _Draft(session, workspace, secrets)
    for number, block in enumerate(blocks, 1):
        match block:
            case {"type": "text", "text": str(text)}:
                draft.add(text)
            case {"type": "image", "data": str(data)}:
                draft.images.append(_image(_decoded(data, "The image"), "The image"))
            case {"type": "resource_link", "uri": str(uri)}:
                draft.link(uri)
            case {"type": "resource", "resource": {"uri": str(uri), "text": str(text)}}:
                draft.embed(uri, text)
            case {"type": "resource", "resource": {"uri": str(uri), "blob": str(blob)}}:
                draft.embed(uri, _decoded(blob, uri))
            case _:
                raise UsageError(
                    f"Block {number} of the prompt, of type {block.get('type')!r}, is not one that bosal can read. "
                    "It takes text, images, links and embedded files."
                )
    if not (text := draft.text.strip() or "(See the image.)" * bool(draft.images)):
        raise UsageError("The prompt is empty.")
    is_escaped = draft.text.startswith(" ") and bool(split(text)[0])  # The space says that this is no command.
    return Prompt(" " * is_escaped + text, tuple(draft.images), tuple(draft.documents))


class _Draft:
    def __init__(self, session: Session, workspace: Workspace, secrets: Secrets) -> None:
        self._session, self._workspace, self._secrets = session, workspace, secrets
        self.text = ""
        self.images: list[Image] = []
        self.documents: list[str] = []

    def add(self, words: str) -> None:
        """Editors split a sentence around a link, but a mention must not run into its neighbour."""
        touching = self.text[-1:].strip() and words[:1].strip(" \t\r\n.,;:!?)")
        self.text += f" {words}" if touching else words

    def link(self, uri: str) -> None:
        path, lines = _place(uri)
        if path is None:
            self.add(uri)
        else:
            name = self._workspace.show(path)
            self.add(f"@'{name}'{lines}" if '"' in name else f'@"{name}"{lines}')

    def embed(self, uri: str, held: str | bytes) -> None:
        path, lines = _place(uri)
        name = f"{self._workspace.show(path)}{lines}" if path else one_line(uri, 300)
        if path and (decision := self._session.decide(Reads(path))).verdict == "deny":
            raise UsageError(f"{name} was not sent. {decision.reason}")
        self.add(f"`{name}`")
        if isinstance(held, str):
            self._enclose(name, held)
        elif (text := read_text(held)) is not None:
            self._enclose(name, text)
        else:
            self.images.append(_image(held, name))

    def _enclose(self, name: str, text: str) -> None:
        # Masked before it is cut, since the log would not know half of a secret.
        body = clip(self._secrets.mask(text), MOST_DOCUMENT_BYTES)
        self.documents.append(clean(f"The user attached {name}, as their editor has it:\n{fenced(body)}"))


def _place(uri: str) -> tuple[Path | None, str]:
    """The file on this machine that it names, if any, and in words the lines that it selects."""
    try:
        parts = urlsplit(uri)
    except ValueError:
        return None, ""
    path = unquote(parts.path)
    if parts.scheme != "file" or parts.netloc not in ("", "localhost") or not path.startswith("/") or "\0" in path:
        return None, ""
    lines = re.fullmatch(r"L(\d+)(?:[:-]L?(\d+))?", parts.fragment)
    return Path(path), (f" (lines {lines[1]}-{lines[2]})" if lines[2] else f" (line {lines[1]})") if lines else ""


def _decoded(data: str, name: str) -> bytes:
    try:
        return base64.b64decode("".join(data.split()), validate=True)
    except ValueError as error:
        raise UsageError(f"{name} is not valid base64.") from error


def _image(data: bytes, name: str) -> Image:
    try:
        return encoded(measured(data)[0], data)  # The session scales it down.
    except ValueError as problem:
        raise UsageError(f"{name} {problem}.") from problem
