"""Finds what stands for an image in a cell or among a message's parts. It reads no file."""

import re
from typing import Any

from mtjudge.errors import InputError

_KINDS = ("image", "image_url", "input_image")
# OpenAI, Anthropic and Hugging Face put an image under these names. The first that is filled wins.
_FIELDS = ("image_url", "image", "source", "bytes", "data", "url", "path")
EMBEDDED = re.compile(r"\s*(?:(?i:data:[^,]{0,100};base64,)|(?=iVBORw0KGgo|/9j/|R0lGOD|UklGR))")
"""This opens a data URL, or the bare base64 of a PNG, JPEG, GIF or WebP."""
URL = re.compile(r"\s*([a-z][a-z0-9+]+://|data:)", re.IGNORECASE)
_NAMED = re.compile(r"^data:image/|\.(png|jpe?g|gif|webp|bmp|tiff?|heic|avif|svg)\b", re.IGNORECASE)
_LONGEST_PATH = 1024


def is_part(part: object) -> bool:
    return isinstance(part, dict) and part.get("type") in _KINDS


def has_part(parts: object) -> bool:
    return isinstance(parts, list) and any(map(is_part, parts))


def is_meant(value: object) -> bool:
    """Tell an image, even one that cannot be sent, from a caption or a container's image."""
    if isinstance(value, list):
        return any(map(is_meant, value))
    if isinstance(value, dict):
        return is_part(value) or any(is_meant(value.get(field)) for field in _FIELDS)
    if not isinstance(value, str):
        return False
    text = value[:_LONGEST_PATH].strip()
    return bool(EMBEDDED.match(text) or _NAMED.search(text))


def sets_detail(value: object) -> bool:
    """Say whether any image within the value has OpenAI's `detail`, other than its default."""
    if not isinstance(value, dict):
        return isinstance(value, list) and any(map(sets_detail, value))
    is_set = value.get("detail") in ("low", "high", "original")
    return (is_set and (is_part(value) or "url" in value)) or sets_detail([*value.values()])


def source_of(name: str, image: Any) -> str:
    """Return the path or URL that an entry holds."""
    while isinstance(image, dict):
        image = next(filter(None, map(image.get, _FIELDS)), None)
    if not isinstance(image, str) or not image.strip():
        raise InputError(f"'{name}' has an image with no path or data URL. Add one, or remove it.")
    return image.strip()
