"""Small image files, and the ways in which a question names them."""

import base64
import io
from pathlib import Path

from PIL import Image


def picture(colour="red", size=(40, 30), kind="PNG", path=None):
    file = io.BytesIO()
    Image.new("RGB", size, colour).save(file, kind)
    if path:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(file.getvalue())
    return file.getvalue()


def data_url(file, media_type="image/png"):
    return f"data:{media_type};base64,{base64.b64encode(file).decode()}"


def parts(text, *urls):
    images = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    return [{"type": "text", "text": text}, *images]
