"""Files that a prompt points to: `@path` brings in a text file, and any path to an image attaches it."""

import base64
import os.path
import re
from collections.abc import Iterator

from bosal.core.errors import ToolError
from bosal.core.events import Emit, Notice
from bosal.core.images import MAX_BYTES as MAX_IMAGE_BYTES
from bosal.core.messages import Image
from bosal.dispatch.policy import Policy
from bosal.workspace.files import read_bytes

MOST_MENTIONS = 20
_IMAGE_NAME = re.compile(r"(?i)\.(png|jpe?g|gif|webp)$")
_IMAGE_TYPES = {b"\x89PNG": "png", b"\xff\xd8\xff": "jpeg", b"GIF8": "gif", b"RIFF": "webp"}
# Quoted, or with backslashes before spaces, as a terminal writes a file that is dropped on it.
_WORD = re.compile(r"""(?<![^\s(])(@?)(?:"([^"\n]{1,300})"|'([^'\n]{1,300})'|((?:\\ |[^\s"']){1,300}))""")
_MOST_SCANNED = 20_000


def _words(text: str) -> Iterator[tuple[bool, str]]:
    """Each word that could be a path, and whether it has an @."""
    for sign, double, single, bare in _WORD.findall(text[:_MOST_SCANNED]):
        word = double or single or bare.replace("\\ ", " ").rstrip(".,;:!?)")
        if word.strip() and "\0" not in word:
            yield bool(sign), word


def mentioned(text: str, policy: Policy) -> list[str]:
    """The text files and folders. An @ before anything else, such as a decorator, is only text."""
    paths = dict.fromkeys(word for marked, word in _words(text) if marked and not _IMAGE_NAME.search(word))
    return [path for path in paths if os.path.exists(policy.workspace.locate(path))][:MOST_MENTIONS]


def images_in(text: str, policy: Policy, emit: Emit) -> tuple[Image, ...]:
    """With an @ or a full path. A bare name is more likely a file to work on than one to look at."""
    names = dict.fromkeys(
        word for marked, word in _words(text) if (marked or word[0] in "/~") and _IMAGE_NAME.search(word)
    )
    images = []
    for name in [each for each in names if os.path.isfile(policy.workspace.locate(each))][:MOST_MENTIONS]:
        try:
            images.append(_image(name, policy))
        except ToolError as error:
            emit(Notice(f"Not attached: {error}"))
    return tuple(images)


def _image(name: str, policy: Policy) -> Image:
    path = policy.workspace.locate(name)
    if not policy.may_read(path):
        raise ToolError(f"{name} may not be read.")
    if os.path.getsize(path) > MAX_IMAGE_BYTES:
        raise ToolError(f"{name} is over {MAX_IMAGE_BYTES / 1e6:g} MB. Scale it down.")
    data = read_bytes(path, name)
    kind = next((kind for start, kind in _IMAGE_TYPES.items() if data.startswith(start)), None)
    if kind is None:
        raise ToolError(f"{name} is not a PNG, JPEG, GIF or WebP image.")
    return Image(f"image/{kind}", base64.b64encode(data).decode())
