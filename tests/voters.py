"""A small tournament to vote on, and a colleague who fills in its ballot sheets."""

import csv
from itertools import combinations

import openpyxl

import mtjudge
from support import pair_row, write_jsonl

IDS = range(1, 13)
MODELS = {"m-1": "best", "m-2": "fair", "m-3": "poor", "m-4": "late"}
HOSTILE = {
    1: '=HYPERLINK("a","b")',
    2: "+1+1",
    3: "@SUM(1)",
    4: "-2; =3\t=4",
    5: "\x00\x1b[2J \uffff _x000D_",
    6: "😀" * 40_000,
    7: 'I am {model}, "quoted",\nover lines',
}


def answers(model):
    said = {id_: f"{HOSTILE.get(id_, '').format(model=model)} {MODELS[model]}" for id_ in IDS}
    return [{"question_id": i, "model_id": model, "choices": [{"turns": [said[i]]}]} for i in IDS]


def three_models(folder):
    """The judges j and k prefer the earlier name, but k calls ties on question 1."""
    models = list(MODELS)[:3]
    files = {"answers": [row for model in models for row in answers(model)]}
    for judge in "jk":
        files[judge] = [
            pair_row(id_, *["tie" if (judge, id_) == ("k", 1) else "model_1"] * 2)
            | {"model_1": a, "model_2": b, "judge": [judge, "pair-v2"]}
            for id_ in IDS
            for a, b in combinations(models, 2)
        ]
    questions = [{"question_id": id_, "turns": [f"Question {id_}?"]} for id_ in IDS]
    database = mtjudge.connect(folder / "results.duckdb")
    database.import_files(
        *(write_jsonl(folder / f"{name}.jsonl", rows) for name, rows in files.items()),
        bench=write_jsonl(folder / "small.jsonl", questions),
        quiet=True,
    )
    return database


def read_sheet(file):
    if file.suffix == ".xlsx":
        header, *rows = openpyxl.load_workbook(file).active.values
        return [{n: cell or "" for n, cell in zip(header, row, strict=True)} for row in rows]
    csv.field_size_limit(2**20)
    with file.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def whole(row, column):
    return "".join(text for name, text in row.items() if name.startswith(column))


def fill(file, rows, voter, words=("A", "b ")):
    """Vote for the better answer, sign one row, and save with semicolons, as some Excels do."""
    filled = [
        row | {"winner": words[whole(row, "answer_a")[-4:] > whole(row, "answer_b")[-4:]]}
        for row in rows
    ]
    filled[-1]["voter"] = voter
    filled += [row for row in read_sheet(file) if row not in rows]
    with (saved := file.with_name("filled.csv")).open("w", encoding="utf-8", newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]), delimiter=";")
        writer.writeheader()
        writer.writerows(sorted(filled, key=lambda row: row["ballot"]))
    return saved
