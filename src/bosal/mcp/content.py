"""What a server returns, as text and images for the model. No I/O."""

import base64
from typing import Any

import msgspec

from bosal.core.images import checked
from bosal.core.messages import Image, Json

MOST_IMAGES = 8


def of_call(result: Json) -> tuple[str, tuple[Image, ...]]:
    blocks = result["content"] if isinstance(result.get("content"), list) else []
    text, images = joined(blocks)
    # Servers are meant to repeat it as text, and it should be paid for only once.
    repeated = any(isinstance(each, dict) and each.get("text") for each in blocks)
    if result.get("structuredContent") is not None and not repeated:
        text = f"{text}\n{msgspec.json.encode(result['structuredContent']).decode()}".lstrip("\n")
    return text, images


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
