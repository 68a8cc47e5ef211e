"""`Rows`, the table that every query and method of the API returns."""

from collections.abc import Iterator, Sequence
from html import escape
from typing import TYPE_CHECKING, Any, overload

import pyarrow

from mtjudge.display import counted, inert
from mtjudge.errors import InputError

if TYPE_CHECKING:
    import pandas

Row = dict[str, Any]

_MOST_IN_A_NOTEBOOK = 50
_LONGEST_CELL = 200


class Rows(Sequence[Row]):
    """A sequence of dicts, which also converts to pandas or Arrow."""

    def __init__(self, table: pyarrow.Table) -> None:
        self._table = table.rename_columns(distinct_names(table.column_names))

    @property
    def columns(self) -> list[str]:
        return list(self._table.column_names)

    def to_arrow(self) -> pyarrow.Table:
        return self._table

    def to_pandas(self) -> "pandas.DataFrame":
        """Return a data frame. This needs pandas, which mtjudge does not install."""
        return self._table.to_pandas()

    def __len__(self) -> int:
        return int(self._table.num_rows)

    def __iter__(self) -> Iterator[Row]:
        for batch in self._table.to_batches(max_chunksize=1000):
            try:
                rows = batch.to_pylist()
            except (OverflowError, ValueError) as error:
                raise InputError(
                    f"a value does not fit Python ({error}). Cast it to text."
                ) from None
            yield from rows

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> list[Row]: ...
    def __getitem__(self, index: int | slice) -> Row | list[Row]:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return [self[number] for number in chosen]
        row: Row = self._table.slice(chosen, 1).to_pylist()[0]
        return row

    def __repr__(self) -> str:
        more = [f"... {len(self) - 20:,} more"] if len(self) > 20 else []
        return "Rows([" + ",\n      ".join([*map(repr, self[:20]), *more]) + "])"

    def _repr_html_(self) -> str:
        """Return the table that a notebook shows."""
        shown = self[:_MOST_IN_A_NOTEBOOK]
        header = "".join(f"<th>{_html(name)}</th>" for name in self.columns)
        cells = ("".join(f"<td>{_html(value)}</td>" for value in row.values()) for row in shown)
        body = "".join(f"<tr>{line}</tr>" for line in cells)
        first = f"The first {len(shown)} of " * (len(shown) < len(self))
        # The classes keep a notebook from reading the text between two dollar signs as maths.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<table><thead><tr>{header}</tr></thead><tbody>{body}</tbody></table>"
            f"<p>{first}{counted(len(self), 'row')}</p></div>"
        )


def _html(value: object) -> str:
    if isinstance(value, float):
        value = float(f"{value:.4g}") if abs(value) < 0.01 else round(value, 4)
    text = "" if value is None else inert(str(value))
    return escape(text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}...")


def distinct_names(names: Sequence[str]) -> list[str]:
    """Number repeated column names, of which a dict would silently keep only the last."""
    taken: dict[str, None] = {}
    for name in names:
        unique, number = name, 0
        while unique in taken:
            number += 1
            unique = f"{name}_{number}"
        taken[unique] = None
    return list(taken)
