"""`Rows`, the table that every query and method of the API returns."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, overload

import pyarrow

from mtjudge.errors import InputError

if TYPE_CHECKING:
    import pandas

Row = dict[str, Any]


class Rows(Sequence[Row]):
    """A sequence of dicts, which also converts to pandas or Arrow."""

    def __init__(self, table: pyarrow.Table) -> None:
        self._table = table.rename_columns(_distinct(table.column_names))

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


def _distinct(names: Sequence[str]) -> list[str]:
    """Number repeated column names, of which a dict would silently keep only the last."""
    taken: dict[str, None] = {}
    for name in names:
        unique, number = name, 0
        while unique in taken:
            number += 1
            unique = f"{name}_{number}"
        taken[unique] = None
    return list(taken)
