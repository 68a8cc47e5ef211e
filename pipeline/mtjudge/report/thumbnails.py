"""Small copies of the questions' images, which carry none of a file's own metadata."""

import base64
import io
from collections.abc import Iterable
from contextlib import suppress

from mtjudge.store.reader import Reader

_LONGEST_SIDE = 640
_ROOM = 2_000_000


def thumbnails(reader: Reader, digests: Iterable[str]) -> dict[str, str]:
    """Return a data URL for each of the first images that fit."""
    urls, room = {}, _ROOM
    for digest in dict.fromkeys(digests):
        # An image that cannot be decoded keeps its label, as one that does not fit does.
        with suppress(OSError, ValueError):
            url = _thumbnail(reader.image_file(digest))
            if (room := room - len(url)) < 0:
                break
            urls[digest] = url
    return urls


def _thumbnail(file: bytes) -> str:
    from PIL import Image, ImageOps

    image = Image.open(io.BytesIO(file))
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    ImageOps.exif_transpose(image).convert("RGBA").save(small := io.BytesIO(), "WEBP", quality=70)
    return f"data:image/webp;base64,{base64.b64encode(small.getvalue()).decode()}"
