"""Telling an image by its bytes, and whether every provider will take it. Nothing is decoded into pixels."""

import struct
import zlib
from base64 import b64encode
from collections.abc import Callable

from bosal.core.messages import Image

MAX_IMAGE_BYTES = 3_700_000
"""Just under 5 MB once encoded, the most that every provider takes."""
MAX_SIDE = 8_000
MAX_PIXELS = 64_000_000
"""Of one that is to be scaled down. A small file can claim gigabytes of them."""
_JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}

Size = tuple[int, int]


def kind_of(data: bytes) -> str:
    """`png`, `jpeg`, `gif` or `webp`, or nothing."""
    if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
        return "webp"
    if data.startswith((b"GIF87a", b"GIF89a")) and b"\0" in data:  # Its mark is letters, which a text may start with.
        return "gif"
    return "png" if data.startswith(b"\x89PNG\r\n\x1a\n") else "jpeg" if data.startswith(b"\xff\xd8\xff") else ""


def measured(data: bytes) -> tuple[str, Size]:
    """Its kind and size. Raises ValueError, whose message goes on from the image's name."""
    if not (kind := kind_of(data)):
        raise ValueError("is not a PNG, JPEG, GIF or WebP image")
    try:
        width, height = _SIZES[kind](data) or (0, 0)
    except (struct.error, IndexError):
        width = height = 0
    if not (width and height):
        raise ValueError(f"is a {kind.upper()} image that is damaged or cut short")
    if width * height > MAX_PIXELS:
        raise ValueError(f"is {width}x{height} pixels, over the limit of {MAX_PIXELS // 10**6} million")
    return kind, (width, height)


def checked(data: bytes) -> tuple[Image, Size]:
    """One that can be sent as it is. Raises ValueError, as `measured` does."""
    if len(data) > MAX_IMAGE_BYTES:
        raise ValueError(f"is {len(data):,} bytes, over the limit of {MAX_IMAGE_BYTES / 1e6:g} MB for an image")
    kind, (width, height) = measured(data)
    if max(width, height) > MAX_SIDE:
        raise ValueError(f"is {width}x{height} pixels, over the limit of {MAX_SIDE:,} on a side")
    return encoded(kind, data), (width, height)


def encoded(kind: str, data: bytes) -> Image:
    return Image(f"image/{kind}", b64encode(data).decode())


def _png(data: bytes) -> Size | None:
    at, names = 8, list[bytes]()
    while names[-1:] != [b"IEND"]:
        length, name = struct.unpack_from(">I4s", data, at)
        end = at + 8 + length
        if struct.unpack_from(">I", data, end) != (zlib.crc32(data[at + 4 : end]),):
            return None
        at = end + 4
        names.append(name)
    width, height = struct.unpack_from(">II", data, 16)
    return (width, height) if names[0] == b"IHDR" and b"IDAT" in names else None


def _jpeg(data: bytes) -> Size | None:
    at = 2
    while data[at] == 0xFF:
        if data[at + 1] in _JPEG_FRAMES:
            height, width = struct.unpack_from(">HH", data, at + 5)
            return (width, height) if data.find(b"\xff\xd9", at) > 0 else None
        at += 1 if data[at + 1] == 0xFF else 2 + struct.unpack_from(">H", data, at + 2)[0]
    return None


def _gif(data: bytes) -> Size | None:
    width, height = struct.unpack_from("<HH", data, 6)
    return (width, height) if data.rstrip(b"\0\r\n").endswith(b"\0;") else None


def _webp(data: bytes) -> Size | None:
    if struct.unpack_from("<I", data, 4)[0] + 8 > len(data):
        return None
    match data[12:16]:
        case b"VP8 ":
            width, height = struct.unpack_from("<HH", data, 26)
            return width & 0x3FFF, height & 0x3FFF
        case b"VP8L":
            (bits,) = struct.unpack_from("<I", data, 21)
            return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
        case b"VP8X":
            return int.from_bytes(data[24:27], "little") + 1, int.from_bytes(data[27:30], "little") + 1
    return None


_SIZES: dict[str, Callable[[bytes], Size | None]] = {"png": _png, "jpeg": _jpeg, "gif": _gif, "webp": _webp}
