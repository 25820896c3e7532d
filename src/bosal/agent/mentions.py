"""Files that a prompt points to: `@path` brings in a text file, and any path to an image attaches it."""

import base64
import os.path
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from bosal.core.errors import ToolError
from bosal.core.events import Emit, Notice
from bosal.core.images import MAX_BYTES as MAX_IMAGE_BYTES
from bosal.core.messages import Image, Json
from bosal.permissions.policy import Policy
from bosal.workspace.files import read_bytes
from bosal.workspace.paths import Workspace

MOST_MENTIONS = 20
_IMAGE_NAME = re.compile(r"(?i)\.(png|jpe?g|gif|webp)$")
_IMAGE_TYPES = {b"\x89PNG": "png", b"\xff\xd8\xff": "jpeg", b"GIF8": "gif", b"RIFF": "webp"}
_START = r"(?<![^\s(])"
# Quoted, or with backslashes before spaces and signs, as a terminal writes a file that is dropped on it.
# It puts none before a no-break space, as in a screenshot's name.
_WORD = re.compile(_START + r"""(@?)(?:(["'])((?:(?!\2).){1,300})\2([:#]\S*)?|((?:\\\W|[^\s"']|\xa0|\u202f){1,300}))""")
_IMAGE_PATH = re.compile(_START + r"(?:@|(?=[/~]))(?=([^\n\0]{1,300}?\.(?i:png|jpe?g|gif|webp))(?![\w/-]|\.\w))")
# In `:10:5`, as compilers write it, the second number is a column. In `#L10:12` it is the last line.
_LINES = re.compile(
    r"(?i)(?:(:)|[:#]L?)(\d{1,9})(?(1)(?::\d+)?|(?:C\d+)?)(?:(?:[-\u2013,:]|\.\.)L?(\d{1,9})(?:C\d+)?)?(?!-?[a-z\d])"
)
_MOST_SCANNED = 20_000
_MOST_TRIED = 100


class Mention(NamedTuple):
    written: str
    tool: str
    arguments: Json


def _words(text: str) -> Iterator[tuple[bool, str]]:
    """Each word that could be a path, and whether it has an @."""
    for sign, _, quoted, place, bare in _WORD.findall(text[:_MOST_SCANNED]):
        word = quoted + (place or re.sub(r"\\(\W)", r"\1", bare)).rstrip(".,;:!?)")
        if word.strip() and "\0" not in word:
            yield bool(sign), word
        if (parted := re.sub("[\xa0\u202f]", " ", bare)) != bare:  # It may as well end the word.
            yield from _words(sign + parted)


def mentioned(text: str, policy: Policy) -> list[Mention]:
    """The calls that bring in text files and folders. An @ before anything else, such as a decorator, is only text."""
    words = dict.fromkeys(word for marked, word in _words(text) if marked and not _IMAGE_NAME.search(word))
    return list(islice(filter(None, (_mention(word, policy.workspace) for word in words)), MOST_MENTIONS))


def _mention(word: str, workspace: Workspace) -> Mention | None:
    if os.path.isdir(path := workspace.locate(word)):
        return Mention(word, "find", {"pattern": "*", "path": word})
    if os.path.exists(path):
        return Mention(word, "read", {"path": word})
    for sign in re.finditer("[:#]", word):
        name = word[: sign.start()]
        if name.strip() and os.path.isfile(workspace.locate(name)):
            return Mention(word, "read", {"path": name} | _page(word[sign.start() :]))
    return None


def _page(place: str) -> Json:
    """A place that is no line, such as a heading or a test's name, brings in the file from its start."""
    if not (lines := _LINES.match(place)):
        return {}
    first, last = sorted(max(1, int(each)) for each in (lines[2], lines[3] or lines[2]))
    return {"offset": first} if place == f"{lines[0]}-" else {"offset": first, "limit": last - first + 1}


def images_in(text: str, policy: Policy, emit: Emit) -> tuple[Image, ...]:
    """With an @ or a full path. A bare name is more likely a file to work on than one to look at."""
    words = (word for marked, word in _words(text) if (marked or word[0] in "/~") and _IMAGE_NAME.search(word))
    with_spaces = _IMAGE_PATH.findall(text[:_MOST_SCANNED])[:_MOST_TRIED]
    names = {policy.workspace.locate(name): name for name in (*words, *with_spaces)}
    images = []
    for name in [each for path, each in names.items() if os.path.isfile(path)][:MOST_MENTIONS]:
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
