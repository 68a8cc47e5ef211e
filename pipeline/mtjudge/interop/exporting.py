"""A database as files: FastChat's layout, or a Parquet file for each view."""

import filecmp
import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from mtjudge.config.definitions import Definition
from mtjudge.config.versions import Version, Versions
from mtjudge.errors import InputError, some
from mtjudge.interop import layout
from mtjudge.interop.writing import Row, StoredBench
from mtjudge.store.reader import Reader

Export = Callable[[Reader, str | None, Path], dict[Path, int]]
"""Writes one bench, or all, into a folder, and gives the number of rows in each file."""

_VOTES = """
select
    question_id, model.label as model_a, opponent.label as model_b, written as winner,
    voter as judge, turn
from _store.votes
join _store.bench_questions using (question_key)
join _store.questions using (question_key)
join _store.labels as model on model.id = model_id
join _store.labels as opponent on opponent.id = opponent_id
where bench_id = ?
order by all
"""


def export(
    reader: Reader, write: Export, bench: str | None, folder: Path, overwrite: bool
) -> dict[Path, int]:
    """Every file is finished aside before any takes its place."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".mtjudge-", dir=folder) as aside:
        written = write(reader, bench, Path(aside))
        targets = {draft: folder / draft.relative_to(aside) for draft in written}
        others = [
            str(target)
            for draft, target in targets.items()
            if target.exists() and not filecmp.cmp(draft, target, shallow=False)
        ]
        if others and not overwrite:
            raise InputError(
                f"{some(others, 3)}: exists already, with other contents. "
                "Name another folder, or add --overwrite."
            )
        for draft, target in targets.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            draft.replace(target)
    return {targets[draft]: rows for draft, rows in written.items()}


def write_fastchat(reader: Reader, bench: str | None, folder: Path) -> dict[Path, int]:
    versions = reader.versions()
    current = [v for v in versions.by_id.values() if v.kind == "bench" and v.is_current]
    written = {}
    for version in [versions.find("bench", bench)] if bench else current:
        for name, rows in _files(reader, versions, version):
            path = folder / layout.folder_name(version.name) / name
            if count := write_lines(path, map(as_line, rows)):
                written[path] = count
    return written


def write_parquet(reader: Reader, bench: str | None, folder: Path) -> dict[Path, int]:
    from pyarrow import parquet

    label = reader.versions().find("bench", bench).label if bench else None
    written = {}
    for view, has_bench in reader.rows(
        "select table_name, bool_or(column_name = 'bench') from information_schema.columns"
        " where table_schema = 'main' group by all order by all"
    ):
        only = [label] if label and has_bench else []
        quoted = view.replace('"', '""')
        table = reader.table(f'from "{quoted}"{" where bench = ?" * len(only)} order by all', only)
        path = folder / f"{layout.file_name(view)}.parquet"
        parquet.write_table(table, path, compression="zstd")
        written[path] = table.num_rows
    return written


def as_line(row: Row) -> str:
    """In ASCII, because FastChat reads its files in the locale's encoding."""
    return json.dumps(row) + "\n"


def write_lines(path: Path, lines: Iterable[str]) -> int:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8") as file:
        return sum(1 for line in lines if file.write(line))


def _files(
    reader: Reader, versions: Versions, bench: Version[Definition]
) -> Iterator[tuple[str, Iterable[Row]]]:
    stored = StoredBench(reader, versions, bench)
    if all(all(question.turns) for question in stored.questions.values()):
        yield "question.jsonl", stored.question_rows()
    by_name = sorted(versions.by_id.values(), key=lambda v: (v.name, v.number))
    models = [version.id for version in by_name if version.kind == "model"]
    for version in by_name:
        name = layout.file_name(version.label)
        if version.kind == "model":
            yield f"{layout.ANSWERS}/{name}.jsonl", stored.answer_rows(version.id)
        elif version.kind == "judge":
            yield f"{layout.JUDGMENTS}/{name}_single.jsonl", stored.grade_rows(version.id, models)
            yield f"{layout.JUDGMENTS}/{name}_pair.jsonl", stored.pair_rows(version.id, models)
    yield f"{layout.JUDGMENTS}/votes.jsonl", reader.dicts(_VOTES, [bench.id])
