"""A database as files: FastChat's layout, or a Parquet file for each view."""

import filecmp
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from mtjudge.config.definitions import Definition
from mtjudge.config.versions import Version, Versions
from mtjudge.errors import InputError, some
from mtjudge.interop import layout
from mtjudge.interop.formats.fastchat import Row, StoredBench
from mtjudge.interop.provenance import signed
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
_OPPONENTS = """
select model_id, count(distinct opponent_id)
from _store.results join _store.bench_questions using (question_key)
where bench_id = ? and judge_id = ? and opponent_id <> 0
group by all
"""
_FASTCHAT_BASELINE = "gpt-3.5-turbo"


def export(
    reader: Reader, write: Export, bench: str | None, folder: Path, overwrite: bool
) -> dict[Path, int]:
    """Every file is finished aside before any takes its place."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".mtjudge-", dir=folder) as aside:
        written = write(reader, bench, Path(aside))
        targets = {draft: folder / draft.relative_to(aside) for draft in written}
        stale = _left_under_another_label(targets.values())
        others = [
            str(target)
            for draft, target in targets.items()
            if target.exists() and not filecmp.cmp(draft, target, shallow=False)
        ] + list(map(str, stale))
        if others and not overwrite:
            raise InputError(
                f"{some(others, 3)}: exists already, with other contents. "
                "Name another folder, or add --overwrite."
            )
        for draft, target in targets.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            draft.replace(target)
        for path in stale:
            path.unlink()
    return {targets[draft]: rows for draft, rows in written.items()}


def _left_under_another_label(targets: Collection[Path]) -> list[Path]:
    """An earlier export's NAME@v1 may now be NAME, or the other way round."""

    def unnumbered(path: Path) -> Path:
        return path.with_name(re.sub(r"@v\d+(?=(_single|_pair)?\.jsonl$)", "", path.name))

    written, names = set(targets), set(map(unnumbered, targets))
    there = (path for folder in {t.parent for t in written} for path in folder.glob("*.jsonl"))
    return sorted(path for path in there if path not in written and unnumbered(path) in names)


def write_fastchat(reader: Reader, bench: str | None, folder: Path) -> dict[Path, int]:
    versions = reader.versions()
    written = {}
    for version in versions.benches(bench):
        for name, rows in _files(reader, versions, version):
            path = folder / layout.folder_name(version.name) / name
            if count := write_lines(path, map(as_line, rows)):
                written[path] = count
    return written


def write_parquet(reader: Reader, bench: str | None, folder: Path) -> dict[Path, int]:
    from pyarrow import parquet

    label = reader.versions().find("bench", bench).label if bench else None
    written = {}
    for view, has_bench in reader.sql_rows(
        "select table_name, bool_or(column_name = 'bench') from information_schema.columns"
        " where table_schema = 'main' group by all order by all"
    ):
        only = [label] if label and has_bench else []
        quoted = view.replace('"', '""')
        table = reader.sql_table(
            f'from "{quoted}"{" where bench = ?" * len(only)} order by all', only
        )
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
        name, author = layout.file_name(version.label), version.definition
        if version.kind == "model":
            yield f"{layout.ANSWERS}/{name}.jsonl", signed(stored.answer_rows(version.id), author)
        elif version.kind == "judge":
            players = _baseline_last(reader, bench.id, version.id, versions, models)
            grades = stored.grade_rows(version.id, models)
            pairs = stored.pair_rows(version.id, players)
            yield f"{layout.JUDGMENTS}/{name}_single.jsonl", signed(grades, author)
            yield f"{layout.JUDGMENTS}/{name}_pair.jsonl", signed(pairs, author)
    yield f"{layout.JUDGMENTS}/votes.jsonl", reader.sql_dicts(_VOTES, [bench.id])


def _baseline_last(
    reader: Reader, bench: int, judge: int, versions: Versions, models: list[int]
) -> list[int]:
    """It has met the most models. FastChat's --model-list finds nothing unless it is model_2."""
    met = dict(reader.sql_rows(_OPPONENTS, [bench, judge]))
    return sorted(
        models, key=lambda m: (met.get(m, 0), versions.by_id[m].name == _FASTCHAT_BASELINE)
    )
