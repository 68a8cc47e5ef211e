"""One Parquet file for each view, for other tools to read. It cannot be imported."""

from pathlib import Path

from mtjudge.interop import layout
from mtjudge.interop.formats import Format
from mtjudge.store.reader import Reader


def _write(reader: Reader, bench: str | None, folder: Path) -> dict[Path, int]:
    from pyarrow import parquet

    label = reader.versions().find("bench", bench).label if bench else None
    written = {}
    for view, quoted, has_bench in reader.rows("parquet.views"):
        query = "parquet.rows_of_bench" if label and has_bench else "parquet.rows"
        table = reader.table(query, view=quoted, bench=label)
        path = folder / f"{layout.file_name(view)}.parquet"
        parquet.write_table(table, path, compression="zstd")
        written[path] = table.num_rows
    return written


FORMAT = Format(write=_write)
