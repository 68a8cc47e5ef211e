"""JSON from a provider, where any level may be missing, null or of another type."""

import json
import math
from collections.abc import Iterator
from contextlib import suppress

from pydantic_core import from_json

from mtjudge.display import well_formed

_MAX_COUNT = 2**31


class Json:
    __slots__ = ("value",)

    def __init__(self, value: object) -> None:
        self.value = value

    def __bool__(self) -> bool:
        return bool(self.value)

    def __getitem__(self, key: str | int) -> "Json":
        if isinstance(self.value, dict):
            return Json(self.value[key]) if key in self.value else _NOTHING
        if isinstance(self.value, list) and isinstance(key, int) and key < len(self.value):
            return Json(self.value[key])
        return _NOTHING

    def __iter__(self) -> Iterator["Json"]:
        return map(Json, self.value if isinstance(self.value, list) else ())

    @property
    def is_object(self) -> bool:
        return isinstance(self.value, dict)

    @property
    def fields(self) -> dict[str, object]:
        """The fields that are not null."""
        items = self.value.items() if isinstance(self.value, dict) else ()
        return {name: value for name, value in items if value is not None}

    @property
    def text(self) -> str | None:
        return well_formed(self.value) if isinstance(self.value, str) else None

    @property
    def number(self) -> float | None:
        if isinstance(self.value, bool) or not isinstance(self.value, int | float):
            return None
        return self.value if 0 <= self.value < 2**63 and math.isfinite(self.value) else None

    @property
    def count(self) -> int | None:
        number = self.number
        return int(number) if number is not None and number < _MAX_COUNT else None


_NOTHING = Json(None)


def parse(text: str) -> Json:
    with suppress(ValueError):  # This is quicker, but refuses control characters and surrogates.
        return Json(from_json(text))
    with suppress(ValueError, RecursionError):
        return Json(json.loads(text, strict=False))
    return _NOTHING


def total(*counts: int | None) -> int | None:
    """Add up the counts that were given. If none was, the sum is unknown."""
    given = [count for count in counts if count is not None]
    return sum(given) if given else None
