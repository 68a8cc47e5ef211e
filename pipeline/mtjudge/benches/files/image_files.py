"""Reads a bench's images, and no file that is outside its folder or is no image."""

import base64
import hashlib
import io
import os
import warnings
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from unicodedata import normalize
from urllib.parse import unquote

from mtjudge.benches.files.image_cells import EMBEDDED, URL
from mtjudge.config.definitions import Image
from mtjudge.config.files import MEGABYTE
from mtjudge.errors import MOST_PROBLEMS_SHOWN, InputError, suggest

# A request within these limits is within those of OpenAI, Anthropic and Gemini.
MAX_IMAGE_BYTES, MAX_SIDE = 5 * MEGABYTE, 8000
MAX_QUESTION_BYTES, MAX_QUESTION_IMAGES = 14 * MEGABYTE, 20
MAX_BENCH_BYTES = 1024 * MEGABYTE
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
_MOST_NAMES_COMPARED = 1000
_TOO_LARGE = f"is larger than {MAX_IMAGE_BYTES // MEGABYTE} MB. Scale it down, or save it as JPEG."
_TOO_WIDE = f"has a side of more than {MAX_SIDE:,} pixels. Scale it down."


class ImageFiles:
    """Each image is held once, however many rows name it, and however they do."""

    def __init__(self, folder: Path) -> None:
        self._folder = Path(os.path.realpath(folder))
        self._by_path: dict[Path, Image] = {}
        self._by_digest: dict[str, Image] = {}
        self._bytes = self._missing = 0

    @property
    def are_too_large(self) -> bool:
        return self._bytes > MAX_BENCH_BYTES

    def has_file(self, value: object) -> bool:
        """Say whether a cell names an image in the folder, even if the name does not show it."""
        with suppress(InputError, OSError):
            if isinstance(value, str) and (path := self._path(value.strip())).is_file():
                with path.open("rb") as file:
                    return bool(EMBEDDED.match(base64.b64encode(file.read(12)).decode()))
        return False

    def read(self, sources: Sequence[Sequence[str]]) -> tuple[tuple[Image, ...], ...]:
        """Return the images of each turn of one question, given their paths or data URLs."""
        if not any(sources):
            return ()
        if sum(map(len, sources)) > MAX_QUESTION_IMAGES:
            raise InputError(f"the question has more than {MAX_QUESTION_IMAGES} images. Split it.")
        images = tuple(tuple(map(self._image, own)) for own in sources)
        if sum(len(each.base64) for own in images for each in own) * 3 // 4 > MAX_QUESTION_BYTES:
            raise InputError(
                f"the question's images take more than {MAX_QUESTION_BYTES // MEGABYTE} MB "
                "together. Scale them down, or split it."
            )
        return images

    def _image(self, source: str) -> Image:
        try:
            if opening := EMBEDDED.match(source):
                return self._held(_decoded(source[opening.end() :]))
            if URL.match(source):
                raise InputError(
                    "is not a path or a base64 data URL, and nothing is downloaded. Save the image "
                    "beside this file and give its path."
                )
            if (path := self._path(source)) not in self._by_path:
                self._by_path[path] = self._held(self._file(path))
            return self._by_path[path]
        except InputError as problem:
            # A URL's query may hold a key.
            shown = source.partition("?")[0][: 30 if opening else 120]
            raise InputError(f"the image {shown + '...' * (shown != source)!r} {problem}") from None

    def _path(self, source: str) -> Path:
        typed = source.replace("\\", "/")
        # A Mac spells an accent in a file's name otherwise than a keyboard does.
        forms = typed, normalize("NFC", typed), normalize("NFD", typed)
        spelled = [self._folder / form for form in forms]
        try:
            # Links are followed first, so that none leads out of the folder.
            path = Path(os.path.realpath(next(filter(os.path.exists, spelled), spelled[0])))
        except ValueError:
            raise InputError("is not a path. Mend it.") from None
        if not path.is_relative_to(self._folder):
            raise InputError("is outside this file's folder. Copy it there, or to a folder within.")
        return path

    def _file(self, path: Path) -> bytes:
        try:
            if not path.is_file():
                raise InputError(f"is not a file in {self._folder}. {self._remedy(path)}")
            with path.open("rb") as file:
                return file.read(MAX_IMAGE_BYTES + 1)
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}. Check the path.") from None

    def _remedy(self, missing: Path) -> str:
        self._missing += 1
        # Where every image is missing, a search for each would take long.
        with suppress(OSError):
            near = missing.parent.iterdir() if self._missing <= MOST_PROBLEMS_SHOWN else iter(())
            names = [each.name for each in islice(near, _MOST_NAMES_COMPARED)]
            if (advice := suggest(missing.name, names)).endswith("?"):
                return advice
        return 'Give its path from there, or several as ["a.png", "b.png"].'

    def _held(self, file: bytes) -> Image:
        if len(file) > MAX_IMAGE_BYTES:
            raise InputError(_TOO_LARGE)
        if (digest := hashlib.sha256(file).hexdigest()) not in self._by_digest:
            about = _type_and_size(file)
            self._by_digest[digest] = Image(digest, *about, base64.b64encode(file).decode())
            self._bytes += len(file)
        if self.are_too_large:
            raise InputError(
                f"takes the bench's images past {MAX_BENCH_BYTES // MEGABYTE:,} MB. "
                "Scale them down, or split the file."
            )
        return self._by_digest[digest]


def _decoded(text: str) -> bytes:
    try:
        return base64.b64decode("".join(unquote(text).split()).rstrip("=") + "==")
    except ValueError:
        raise InputError("is not whole base64. Encode the file again.") from None


def _type_and_size(file: bytes) -> tuple[str, int, int]:
    import PIL.Image  # Few benches have images, and every command would wait for this.

    try:
        with (
            warnings.catch_warnings(action="ignore"),
            PIL.Image.open(io.BytesIO(file), formats=_FORMATS) as image,
        ):
            # Only decoding shows that a GIF is whole, or a JPEG that lacks its last two bytes.
            if image.format in ("PNG", "WEBP") or file.endswith(b"\xff\xd9"):
                image.verify()
            elif max(image.size) <= MAX_SIDE:
                image.load()
    except PIL.Image.DecompressionBombError:
        raise InputError(_TOO_WIDE) from None
    except Exception:  # Pillow raises many kinds of error over a damaged file.
        raise InputError("is damaged, or no PNG, JPEG, GIF or WebP. Save it as one.") from None
    if max(image.size) > MAX_SIDE:
        raise InputError(_TOO_WIDE)
    # Pillow calls a camera's JPEG that has a second picture in it an MPO.
    return f"image/{str(image.format).lower().replace('mpo', 'jpeg')}", *image.size
