"""Reads rows from a Parquet file, a batch at a time."""

import base64
import math
import re
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mtjudge.config.files import MEGABYTE, first_bytes
from mtjudge.errors import InputError
from mtjudge.tables.grid import is_blank
from mtjudge.tables.limits import MAX_COLUMNS, MAX_ROWS, MAX_VALUES, ExpansionLimit, too_many
from mtjudge.tables.rows import Number, RepeatedName, Rows, Source, Struct, as_typed, fields

_BATCH_ROWS = 1024
_IMAGE = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP", re.DOTALL)


def parquet_rows(source: Source) -> Rows:
    path, number = source.path, 0
    first_bytes(path, 1)
    try:
        metadata = pq.read_metadata(path)
        # Left as references, repeated texts can be measured before they take up memory.
        repeated = _check_size(source, metadata)
        expansion = ExpansionLimit(path)
        options = {"read_dictionary": repeated, "buffer_size": MEGABYTE, "pre_buffer": False}
        with pq.ParquetFile(path, **options) as file:
            for group in range(metadata.num_row_groups):
                for batch in file.iter_batches(_BATCH_ROWS, [group], use_threads=False):
                    expansion.add(sum(map(_expanded_size, batch.columns)))
                    for cells in zip(*map(_cells, batch.columns), strict=True):
                        number += 1
                        if any(cell is not None for cell in cells):
                            yield number, fields(zip(batch.schema.names, cells, strict=True))
    except RepeatedName as error:
        raise error.problem.at(path, max(number, 1)) from None
    except (pa.ArrowException, OSError, ValueError, OverflowError, RecursionError):
        raise InputError(
            f"{path}: is not a readable Parquet file. It may be cut short; copy it again."
        ) from None


def _check_size(source: Source, metadata: Any) -> list[str]:
    """Refuse what the footer shows to be too much, and name the columns to keep as references."""
    if metadata.num_rows > MAX_ROWS:
        raise too_many(source.path, MAX_ROWS, "rows")
    if metadata.num_columns > MAX_COLUMNS:
        raise too_many(source.path, MAX_COLUMNS, "columns")
    chunks = [
        metadata.row_group(group).column(column)
        for group in range(metadata.num_row_groups)
        for column in range(metadata.num_columns)
    ]
    most = max(MAX_VALUES, 10 * source.path.stat().st_size)
    if sum(chunk.num_values for chunk in chunks) > most:
        raise too_many(source.path, most, "values")
    ExpansionLimit(source.path).add(sum(chunk.total_uncompressed_size for chunk in chunks))
    # pyarrow copies all the texts so far into each batch's dictionary, which a large column feels.
    large = {chunk.path_in_schema for chunk in chunks if chunk.total_compressed_size > 4 * MEGABYTE}
    return sorted({chunk.path_in_schema for chunk in chunks if chunk.has_dictionary_page} - large)


def _expanded_size(array: Any) -> int:
    if pa.types.is_dictionary(array.type):
        lengths = pc.binary_length(array.dictionary)
        return int(pc.sum(lengths.take(array.indices), min_count=0).as_py())
    if pa.types.is_struct(array.type):
        return sum(map(_expanded_size, array.flatten()))
    return _expanded_size(array.values) if pa.types.is_nested(array.type) else int(array.nbytes)


def _cells(column: Any) -> list[Any]:
    if pa.types.is_float32(column.type):  # Widened directly, 0.1 would be 0.10000000149.
        column = column.cast(pa.string()).cast(pa.float64())
    cells = map(_plain, column.to_pylist(maps_as_pydicts="strict"))
    return [None if is_blank(cell) else cell for cell in cells]


def _plain(value: Any) -> Any:
    match value:
        case str():
            return value
        case dict():
            return Struct(fields((str(name), _plain(item)) for name, item in value.items()))
        case list():
            return list(map(_plain, value))
        case bytes() if _IMAGE.match(value):  # Hugging Face's data sets hold their images so.
            return f"data:;base64,{base64.b64encode(value).decode()}"
        case bytes():  # Some writers do not mark their text as text.
            return value.decode(errors="replace")
        case int() | float() if not isinstance(value, bool) and math.isfinite(value):
            return Number(as_typed(value))
    return as_typed(value)
