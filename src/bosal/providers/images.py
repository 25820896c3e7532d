"""Keeping from a server the images that it will not take, since one in the history would fail every later request.

A tool's image that is plainly unfit is never sent. Beyond that only the server knows, and its words for it vary. So a
rejected request is tried again without its new images, and then without any. If that works, they stay out.
"""

from base64 import b64decode
from collections.abc import Iterator

from msgspec.structs import replace

from bosal.core.entries import Reply, ToolResult, UserMessage, as_note
from bosal.core.errors import ProviderError
from bosal.core.messages import Image
from bosal.core.request import Message, Request
from bosal.providers.dialects.errors import topic

Key = tuple[float, str]
_REJECTED = "The server rejected the images here, so you have not seen them. They are damaged, or you cannot see any."


class ImageScreen:
    """One model's."""

    def __init__(self) -> None:
        self._any = True
        self._taken: set[Key] = set()
        self._rejected: set[Key] = set()
        self._on_trial: set[Key] = set()
        """Left out of the request in hand, to see whether they are its fault."""
        self._vetted: dict[Key, tuple[tuple[Image, ...], tuple[str, ...]]] = {}

    def start(self, request: Request) -> None:
        self._on_trial = set()
        keys = set(_keys(request))
        self._any = bool(keys)
        if keys:  # A request for a summary has none, and is no reason to forget.
            self._vetted = {key: each for key, each in self._vetted.items() if key in keys}

    def sendable(self, request: Request) -> Request:
        return replace(request, messages=tuple(map(self._sendable, request.messages))) if self._any else request

    def drop_more(self, request: Request, error: ProviderError) -> bool:
        """Whether images may be the cause of an error, and there were some left to leave out."""
        sent = set(_keys(self.sendable(request)))
        if topic(error) == "image":
            suspects = sent - self._taken or sent
        else:
            suspects = sent - self._taken if error.kind == "request" and topic(error) is None else set()
        self._on_trial |= suspects
        return bool(suspects)

    def succeeded(self, request: Request) -> bool:
        """Whether it was by leaving images out."""
        self._rejected |= self._on_trial
        self._taken.update(_keys(request) if self._any else ())
        return bool(self._on_trial)

    def _sendable(self, message: Message) -> Message:
        if isinstance(message, Reply) or not message.images:
            return message
        key = _key(message)
        left_out = key in self._rejected or key in self._on_trial
        if isinstance(message, UserMessage):
            return replace(message, text=f"{message.text}\n\n{as_note(_REJECTED)}", images=()) if left_out else message
        if key not in self._vetted:
            self._vetted[key] = _vet(message.images)
        images, notes = ((), (_REJECTED,)) if left_out else self._vetted[key]
        return replace(message, images=images, notes=(*message.notes, *notes))


def _key(message: UserMessage | ToolResult) -> Key:
    return message.at, message.call_id if isinstance(message, ToolResult) else ""


def _keys(request: Request) -> Iterator[Key]:
    return (_key(each) for each in request.messages if not isinstance(each, Reply) and each.images)


def _vet(images: tuple[Image, ...]) -> tuple[tuple[Image, ...], tuple[str, ...]]:
    """Those that are fit, under their true types, and a note on each of the others."""
    from bosal.core.images import checked

    fit, notes = [], []
    for number, image in enumerate(images, 1):
        try:
            fit.append(checked(_decoded(image))[0])
        except ValueError as problem:
            notes.append(f"Image {number} {problem}, so it is left out.")
    return tuple(fit), tuple(notes)


def _decoded(image: Image) -> bytes:
    try:
        return b64decode(image.data)
    except ValueError:
        return b""
