"""What a server returns, as text and images for the model. No I/O."""

import base64
from contextlib import suppress
from typing import Any

import msgspec

from bosal.core.images import checked
from bosal.core.messages import Image, Json

MOST_IMAGES = 8


def of_call(result: Json) -> tuple[str, tuple[Image, ...]]:
    blocks = result["content"] if isinstance(result.get("content"), list) else []
    text, images = joined(blocks)
    data = result.get("structuredContent")
    # Servers are meant to repeat it as text, and it should be paid for only once.
    if data is not None and not _is_repeated(data, blocks):
        text = f"{text}\n{msgspec.json.encode(data).decode()}".lstrip("\n")
    return text, images


def _is_repeated(data: Any, blocks: list[Any]) -> bool:
    texts = [each["text"] for each in blocks if isinstance(each, dict) and isinstance(each.get("text"), str)]
    values = [_json_in(text) for text in texts]
    if isinstance(data, dict) and data.keys() == {"result"}:  # How the Python SDK wraps what is not an object.
        inner = data["result"]
        if inner in texts or inner in values or (texts and inner in (texts, values)):
            return True
    return data in values


def _json_in(text: str) -> Any:
    """The value that a text holds, perhaps after a caption or in a code block. Failing that, the text itself."""
    for candidate in (text, text[text.find("{") : text.rfind("}") + 1]):
        with suppress(ValueError, RecursionError):
            return msgspec.json.decode(candidate)
    return text


def joined(blocks: Any, most_images: int = MOST_IMAGES) -> tuple[str, tuple[Image, ...]]:
    """Whatever cannot be passed on is named in its place."""
    texts: list[str] = []
    images: list[Image] = []
    for block in blocks if isinstance(blocks, list) else [blocks]:
        match block:
            case {"text": str(text)}:
                texts.append(text)
            case {"resource": {"text": str(text)} as resource}:
                texts.append(f"[{resource.get('uri', 'A resource')}]\n{text}")
            case {"type": "resource_link", "uri": uri}:
                texts.append(f"[Resource: {described(block, uri)}]")
            case {"data": str(data)} | {"blob": str(data)} | {"resource": {"blob": str(data)}}:
                if len(images) < most_images and (image := _image(data)):
                    images.append(image)
                    texts.append(f"[Image {len(images)}]")
                else:
                    kind = (block["resource"] if isinstance(block.get("resource"), dict) else block).get("mimeType")
                    texts.append(f"[Left out: {len(data) * 3 // 4:,} bytes of {kind or 'binary data'}]")
            case _ if block is not None:
                texts.append(msgspec.json.encode(block).decode())
    return "\n".join(texts), tuple(images)


def described(resource: Json, uri: object) -> str:
    return " - ".join(str(each) for each in (uri, resource.get("name"), resource.get("description")) if each)


def _image(data: str) -> Image | None:
    """Judged by its bytes, since servers mislabel, and one that a provider refuses would spoil every later request."""
    encoded = "".join(data.rpartition(",")[2].split())  # Some send a data: URL.
    try:
        return checked(base64.b64decode(encoded, validate=True))[0]
    except ValueError:
        return None
