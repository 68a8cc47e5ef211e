"""A new file format takes one module and one line in the table."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from importing import MemoryDatabase
from mtjudge import InputError
from mtjudge.interop import formats
from support import grade_row, invoke, read_jsonl, write_jsonl

TABLE = """
import json

from mtjudge.interop import fields
from mtjudge.interop.formats import Format
from mtjudge.interop.result_file import Entry


def read(row, scale):
    item = fields.item_of(row)
    item.entries = [Entry(1, row.get("bot"), text=row.get("said"))]
    return item


def write(reader, bench, folder):
    rows = reader.sql_table("select question_id as id, model as bot, text as said from answers")
    (folder / "toy.jsonl").write_text("".join(json.dumps(row) + "\\n" for row in rows.to_pylist()))
    return {folder / "toy.jsonl": len(rows)}


FORMAT = Format(
    recognise=lambda row: "answers" if "said" in row else None, read={"answers": read}, write=write
)
"""
# It is only read, from one JSON document or from a folder that holds one.
DOCUMENT = """
import json

from mtjudge.interop.formats import Format
from mtjudge.interop.result_file import Entry, Item


def split(path):
    log = json.loads((path / "log.json" if path.is_dir() else path).read_text())
    return enumerate(({"bot": log["bot"], "id": id_, "n": n} for id_, n in log["stars"].items()), 1)


def read(row, scale):
    return Item(row.get("id"), entries=[Entry(1, row.get("bot"), "stars", score=row.get("n"))])


FORMAT = Format(
    owns=lambda path: path.suffix == ".toy" or (path / "log.json").is_file(),
    split=split,
    recognise=lambda row: "grades",
    read={"grades": read},
    bench="toys",
)
"""


@pytest.fixture
def add_format(tmp_path_factory, monkeypatch):
    def add(source, writes):
        folder = tmp_path_factory.mktemp("formats")
        (folder / "toy.py").write_text(source)
        monkeypatch.setattr(formats, "__path__", [*formats.__path__, str(folder)])
        monkeypatch.setitem(formats.FORMATS, "toy", writes)

    yield add
    sys.modules.pop(f"{formats.__name__}.toy", None)


def test_a_new_format_of_rows_is_imported_and_exported(add_format, empty_database):
    shutil.copy(empty_database, ".")
    Path("chat.csv").write_text("id,bot,said\n1,ann,Hello\n")
    with pytest.raises(InputError, match="holds no answers"):
        invoke("import", "chat.csv", "--bench", "new")

    add_format(TABLE, "a toy")
    assert "1 answer, 1 ok, 1 new" in invoke("import", "chat.csv", "--bench", "new").stdout
    assert invoke("export", "out", "--format", "Toy").stdout == "out/toy.jsonl: 1 row\n"
    assert read_jsonl(Path("out/toy.jsonl")) == [{"id": "1", "bot": "ann", "said": "Hello"}]
    with pytest.raises(InputError, match="cannot export as 'votes'"):
        invoke("export", "out", "--format", "votes")


def test_a_new_format_may_be_a_document_or_a_folder_beside_other_files(add_format):
    add_format(DOCUMENT, None)
    Path("logs/run").mkdir(parents=True)
    Path("logs/a.toy").write_text(json.dumps({"bot": "ann", "stars": {"1": 3, "2": 5}}))
    Path("logs/run/log.json").write_text(json.dumps({"bot": "bo", "stars": {"1": 9}}))
    write_jsonl("logs/run/scratch.jsonl", [grade_row(1, 1)])  # It is part of that folder.
    Path("logs/own/model_judgment").mkdir(parents=True)
    write_jsonl("logs/own/model_judgment/j.jsonl", [grade_row(1, 7)])

    db = MemoryDatabase()
    db.import_files("logs")
    assert db.sql("select bench, judge, model, score from grades order by all") == [
        ("own", "j", "m", 7),
        ("toys", "stars", "ann", 3),
        ("toys", "stars", "ann", 5),
        ("toys", "stars", "bo", 9),
    ]
    assert "toy" not in formats.writable()
