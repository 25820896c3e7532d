"""Keeping from a server the images that it will not take, since one in the history would fail every later request.

A tool's image that is plainly unfit is never sent. Beyond that only the server knows, and its words for it vary. So a
rejected request is tried again with ever fewer of its oldest images, since servers cap their number. Only if the newest
fails alone is it blamed, then all the new ones, then all. What is left out of the request that works stays out.
"""

from base64 import b64decode
from collections.abc import Iterator

from msgspec.structs import replace

from bosal.core.entries import Reply, ToolResult, UserMessage, as_note
from bosal.core.errors import ProviderError
from bosal.core.images import checked
from bosal.core.messages import Image
from bosal.core.request import Message, Request
from bosal.providers.dialects.errors import topic

Owner = tuple[float, str]
Key = tuple[Owner, int]
"""An image, by its message and its place there."""
_REJECTED = "The server rejected {}, which you have not seen. The cause is damage, or that you cannot see images."
_CROWDED = (
    "To get the request accepted, {} had to be left out: the server may take only so many images. "
    "Read again what you still need, a few at a time."
)


class ImageMemory:
    """What one model's server has made of images so far."""

    def __init__(self) -> None:
        self.taken: set[Key] = set()
        self.left_out: dict[Key, str] = {}
        """Each with what the model is told."""
        self.vetted: dict[Owner, tuple[tuple[Image, ...], tuple[str, ...]]] = {}


class ImageScreen:
    """One request's, since subagents share a model and ask it at the same time."""

    def __init__(self, request: Request, memory: ImageMemory) -> None:
        self._memory = memory
        owners = {_owner(each): each for each in request.messages if not isinstance(each, Reply) and each.images}
        self._vetted = {owner: memory.vetted.get(owner) or _vet(each) for owner, each in owners.items()}
        if owners:  # A request for a summary has none, and is no reason to forget.
            memory.vetted = self._vetted
        keys = ((owner, at) for owner, (fit, _) in self._vetted.items() for at in range(len(fit)))
        self._in_hand = [key for key in keys if key not in memory.left_out]
        """Oldest first."""
        self._on_trial: dict[Key, str] = {}
        """Left out for now, to see whether they are the request's fault."""
        self._tried: list[dict[Key, str]] = []

    def sendable(self, request: Request) -> Request:
        return replace(request, messages=tuple(map(self._sendable, request.messages))) if self._vetted else request

    def try_others(self, error: ProviderError) -> bool:
        """Whether images may be the cause of an error, and there was another choice of them left to try."""
        new = [key for key in self._in_hand if key not in self._memory.taken]
        names_images = topic(error) == "image"
        if not (names_images or (new and error.kind == "request" and topic(error) is None)):
            return False
        trials = _trials(self._in_hand, new, self._in_hand if names_images else [])
        if trial := next((each for each in trials if each and each not in self._tried), None):
            self._tried.append(trial)
            self._on_trial = trial
        return bool(trial)

    def succeeded(self) -> str:
        """What the user should hear, after the model's name, if it was by leaving images out."""
        first_time = _CROWDED not in self._memory.left_out.values()
        self._memory.left_out |= self._on_trial
        self._memory.taken.update(self._in_hand)
        if _REJECTED in self._on_trial.values():
            return "rejected an image, so it goes on without. It may take no images at all."
        return "would not take all the images, so the oldest are left out." if self._on_trial and first_time else ""

    def _sendable(self, message: Message) -> Message:
        if isinstance(message, Reply) or not message.images:
            return message
        owner = _owner(message)
        fit, notes = self._vetted[owner]
        reasons = [self._on_trial.get((owner, at)) or self._memory.left_out.get((owner, at)) for at in range(len(fit))]
        images = tuple(image for image, reason in zip(fit, reasons, strict=True) if not reason)
        notes += tuple(reason.format(f"image {number} here") for number, reason in enumerate(reasons, 1) if reason)
        if isinstance(message, UserMessage):
            return replace(message, text="\n\n".join((message.text, *map(as_note, notes))), images=images)
        return replace(message, images=images, notes=(*message.notes, *notes))


def _trials(sent: list[Key], new: list[Key], last_resort: list[Key]) -> Iterator[dict[Key, str]]:
    """What to leave out, in turn. The steps grow, so that many images cost few requests."""
    kept, step = len(sent), 1
    while kept > 1:
        kept = max(len(sent) - step, (kept + 1) // 2)
        step *= 2
        yield dict.fromkeys(sent[:-kept], _CROWDED)
    for blamed in (new[-1:], new, last_resort):
        yield dict.fromkeys(blamed, _REJECTED)


def _owner(message: UserMessage | ToolResult) -> Owner:
    return message.at, message.call_id if isinstance(message, ToolResult) else ""


def _vet(message: UserMessage | ToolResult) -> tuple[tuple[Image, ...], tuple[str, ...]]:
    """Those that are fit, under their true types, and a note on each of the others."""
    if isinstance(message, UserMessage):  # These were checked as they were attached.
        return message.images, ()
    fit, notes = [], []
    for number, image in enumerate(message.images, 1):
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
