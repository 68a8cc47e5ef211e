"""What the tests of housekeeping share."""

import hashlib
import re
import shutil
from collections import Counter
from copy import copy

import duckdb

import mtjudge
from mtjudge.simulator.protocols import Completion

_MARK = re.compile(r"<(m\d+)>")


def colleague(lab, name, source):
    """Return another lab on the same simulator, whose database starts as a copy of `source`."""
    other = copy(lab)
    other.db = mtjudge.connect(shutil.copyfile(source, lab.folder / f"{name}.duckdb"))
    return other


def tell_replies_apart(simulator):
    """Give no answer twice, and have each reply list the answers that its request showed."""

    def respond(prompt):
        marks = " ".join(_MARK.findall(prompt.text))
        if prompt.model.startswith("judge"):
            return Completion(f"saw {marks}. {'[[A]]' if '[[A]]' in prompt.text else '[[7]]'}")
        return Completion(f"<m{len(simulator.received)}> saw {marks}.")

    simulator.script = respond


def assert_each_result_saw_the_answers_beside_it(lab):
    rows = lab.db.sql(
        "select results.*, content from _store.results"
        " left join _store.replies using (call_id, attempt) where status = 'ok'"
    )
    answers = {
        (r["question_key"], r["model_id"], r["sample"], r["turn"]): _MARK.match(r["text"])[1]
        for r in rows
        if not r["judge_id"]
    }
    for r in rows:
        sides = (r["model_id"], r["model_sample"]), (r["opponent_id"], r["opponent_sample"])
        turns = range(1, r["turn"] + bool(r["judge_id"]))
        beside = [answers[r["question_key"], *side, n] for side in sides if side[0] for n in turns]
        assert re.search(r"saw ([^.]*)", r["content"])[1].split() == beside
        assert r["judge_id"] or r["text"] == r["content"]


def assert_each_bill_is_held_once(lab):
    held = lab.sql("select served_model, input_tokens, output_tokens from calls")
    paid = [(b.prompt.model, b.input_tokens, b.output_tokens) for b in lab.simulator.bills]
    assert Counter(held) == Counter(paid)
    assert lab.value("select count(distinct (call_id, attempt)) from calls") == len(paid)


def contents(path):
    """Return a digest of each private table, whatever the order of its rows."""
    with duckdb.connect(path, read_only=True) as db:
        tables = db.sql("select table_name from duckdb_tables() where schema_name = '_store'")
        rows = {t: db.sql(f"from _store.{t} order by all").fetchall() for (t,) in tables.fetchall()}
    return {table: hashlib.md5(repr(each).encode()).hexdigest() for table, each in rows.items()}
