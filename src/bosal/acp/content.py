"""Text as the protocol carries it. Editors render it as Markdown, so whatever is not Markdown is made to stay text."""

import re

from bosal.core.messages import Image, Json
from bosal.core.text import printable

_CODE_OR_MARKUP = re.compile(r"(?<!`)`[^`]+`(?!`)|[\\`*<\[\]#&~]|\b_|_\b")


def text(markdown: str) -> Json:
    return {"type": "text", "text": markdown}


def image(picture: Image) -> Json:
    return {"type": "image", "mimeType": picture.media_type, "data": picture.data}


def in_call(block: Json) -> Json:
    return {"type": "content", "content": block}


def fenced(verbatim: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", verbatim))])
    lines = printable(verbatim).rstrip("\n")
    return f"{fence}{language}\n{lines}\n{fence}"


def sentence(words: str) -> str:
    """One of bosal's messages, which may quote a hook or a file. Only its `commands` are formatted."""
    flat = " ".join(printable(words).split())
    return _CODE_OR_MARKUP.sub(lambda found: found[0] if len(found[0]) > 1 else f"\\{found[0]}", flat)
