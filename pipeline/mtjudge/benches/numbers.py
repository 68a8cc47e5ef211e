"""Numbers, as people, spreadsheets and pandas write them."""

import re

_NUMBER = re.compile(r"[-+]?(\d{1,9}(\.\d*)?|\.\d+)(e[-+]?\d{1,2})?", re.IGNORECASE)


def number(value: object) -> float | None:
    """None unless it is one. A comma is the decimal mark, since none of ours has thousands."""
    written = str(value).strip().replace(",", ".").replace("\u2212", "-")
    return float(written) if _NUMBER.fullmatch(written) else None
