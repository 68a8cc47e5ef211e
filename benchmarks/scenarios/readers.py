"""Reading ten times as many questions takes about ten times as long, in every format."""

import csv
import json
import time
from collections.abc import Callable
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from benchmarks.setting import Failed, Setting
from benchmarks.tables import Figure, Table
from mtjudge.benches.files.questions import read_questions

Rows = list[dict[str, str]]

_MOST = 12
_REPEATS = 3


def _csv(path: Path, rows: Rows) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter="\t" if path.suffix == ".tsv" else ",")
        writer.writeheader()
        writer.writerows(rows)


def _xlsx(path: Path, rows: Rows) -> None:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.append(list(rows[0]))
    for row in rows:
        sheet.append(list(row.values()))
    book.save(path)


_WRITERS: dict[str, Callable[[Path, Rows], object]] = {
    "jsonl": lambda path, rows: path.write_text("\n".join(map(json.dumps, rows))),
    "json": lambda path, rows: path.write_text(json.dumps({"questions": rows}, indent=2)),
    "yaml": lambda path, rows: path.write_text(yaml.dump(rows, Dumper=yaml.CSafeDumper)),
    "csv": _csv,
    "tsv": _csv,
    "xlsx": _xlsx,
    "parquet": lambda path, rows: pq.write_table(pa.Table.from_pylist(rows), path),
}


def _seconds(folder: Path, kind: str, count: int) -> float:
    rows = [
        {
            "id": f"{n:06}",
            "topic": f"topic {n % 8}",
            "Turn 1": f'Order {n} says "délai", and is late.\n' + "What should I do now? " * 8,
            "Turn 2": f"And if order {n} never comes?",
            "Expected 1": f"Ask the carrier about order {n}.",
            "Expected 2": "Ask for a refund.",
        }
        for n in range(count)
    ]
    _WRITERS[kind](path := folder / f"{count}.{kind}", rows)
    del rows
    times = []
    for _ in range(_REPEATS):
        started = time.process_time()
        if len(read_questions(path)[0]) != count:
            raise Failed(f"{path.name} did not give {count:,} questions")
        times.append(time.process_time() - started)
    return min(times)


def measure(setting: Setting) -> Table:
    folder, few = setting.new_folder("readers"), setting.scaled(5_000)
    figures = []
    for kind in _WRITERS:
        short, long = _seconds(folder, kind, few), _seconds(folder, kind, 10 * few)
        measured = f"{long / short:.1f} times ({long:.2f} s against {short:.2f} s)"
        figures.append(Figure(kind.upper(), measured, f"{_MOST} times", long / short <= _MOST))
    return Table(
        "Readers",
        f"CPU time to read {10 * few:,} two-turn questions, against {few:,}; best of {_REPEATS}.",
        figures,
    )
