"""Scaling an image down to what every provider takes, however many a request has."""

from io import BytesIO
from typing import NamedTuple

from bosal.core import images
from bosal.core.messages import Image

SIDE = 2_000
"""Anthropic takes no more once a request has over 20 images."""


class Fitted(NamedTuple):
    image: Image
    size: str
    """In words, with the old one if it differs, since a model may have to point at a pixel."""
    scaled: bool = False


def fitted(data: bytes) -> Fitted:
    """Blocks. Raises ValueError, whose message goes on from the image's name."""
    kind, (width, height) = images.measured(data)
    size = f"{width}x{height} pixels"
    if len(data) <= images.MAX_IMAGE_BYTES and max(width, height) <= SIDE:
        return Fitted(images.encoded(kind, data), size)
    from PIL.Image import DecompressionBombError

    try:
        image, shown = images.checked(_scaled(data, kind))
    except (OSError, SyntaxError, EOFError, ValueError, DecompressionBombError) as error:
        raise ValueError(f"is a {kind.upper()} image that is damaged, or cannot be scaled down") from error
    scaled = max(width, height) > SIDE
    return Fitted(image, f"{size}, scaled down to {shown[0]}x{shown[1]}" if scaled else size, scaled)


def _scaled(data: bytes, kind: str) -> bytes:
    import PIL.Image
    import PIL.ImageOps

    picture: PIL.Image.Image = PIL.Image.open(BytesIO(data), formats=[kind])
    if picture.width * picture.height > images.MAX_PIXELS:  # A frame can be larger than the header said.
        raise ValueError("too many pixels")
    if picture.mode == "I;16":  # Converting would make nearly all of it white.
        picture = picture.point(lambda value: value / 256).convert("L")
    if picture.mode not in ("L", "RGB", "RGBA") or "transparency" in picture.info:
        picture = picture.convert("RGBA")
    picture.thumbnail((SIDE, SIDE), PIL.Image.Resampling.LANCZOS)
    PIL.ImageOps.exif_transpose(picture, in_place=True)
    picture.info.clear()
    saved = BytesIO()
    if kind != "jpeg":  # PNG keeps a screenshot's text sharp.
        picture.save(saved, "png")
        if saved.tell() <= images.MAX_IMAGE_BYTES:
            return saved.getvalue()
    opaque = PIL.Image.new("RGB", picture.size, "white")
    opaque.paste(picture, mask=picture if picture.mode == "RGBA" else None)
    opaque.save(saved := BytesIO(), "jpeg", quality=80)
    return saved.getvalue()
