"""Images made by hand. Only the PNG has real pixels; the others have sound headers."""

import struct
import zlib


def png(width=3, height=2, rows=None):
    """With fewer `rows`, it only claims its height."""

    def chunk(name, data):
        return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))

    header = struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    pixels = zlib.compress(bytes((width + 1) * (rows or height)))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


def _webp(name, data):
    return b"RIFF" + struct.pack("<I", 12 + len(data)) + b"WEBP" + name + struct.pack("<I", len(data)) + data


THREE_BY_TWO = [
    ("png", png()),
    ("jpeg", b"\xff\xd8\xff\xe0\0\4ab\xff\xc2\0\x0b\x08\0\2\0\3\1\1\x11\0\xff\xda\0\2scan\xff\xd9"),
    ("gif", b"GIF89a\3\0\2\0\0\0\0,\0\0\0\0\3\0\2\0\0\2\2D\1\0;"),
    ("webp", _webp(b"VP8 ", b"\0\0\0\x9d\1\x2a\3\0\2\0")),
    ("webp", _webp(b"VP8L", b"\x2f" + struct.pack("<I", 2 | 1 << 14) + b"\0")),
    ("webp", _webp(b"VP8X", b"\0\0\0\0\2\0\0\1\0\0")),
]
