"""What was stored with a release still opens, and what was written against it still works."""

import gzip
import json
from collections import Counter
from functools import reduce

import pytest
from aiohttp import web

import mtjudge
from releases import surface
from support import RELEASE

PUBLIC = json.loads((RELEASE / "surface.json").read_text())
ROWS = json.loads(gzip.decompress((RELEASE / "rows.json.gz").read_bytes()))
FINISHED = ["first", "second", "rubrics", "adaptive"]


def rows_of(db, views):
    return {view: surface.rows(db, view, PUBLIC["views"][view]) for view in views}


def test_every_row_is_found_before_and_after_the_file_is_migrated(old):
    assert rows_of(old, ["calls", "scores"]) == {v: ROWS[v] for v in ("calls", "scores")}
    old.import_files("votes.jsonl", bench="desk.jsonl")  # It writes, and has nothing new.
    assert rows_of(old, ROWS) == ROWS
    assert {row["cause"] or row["outcome"] for row in old.verify()} <= {
        "same",
        "no_value",
        "no_text",
    }


def test_its_sweeps_run_with_no_call_and_start_no_version(old, simulator):
    for name in FINISHED:
        mtjudge.run(f"{name}.yaml", old.path, workers=0)
    assert not simulator.received
    kept = ["models", "judges", "benches", "questions", "answers", "grades", "verdicts", "calls"]
    assert rows_of(old, kept) == {view: ROWS[view] for view in kept}


def test_what_failed_is_asked_again_and_nothing_else(old, simulator):
    assert mtjudge.run("failed.yaml", old.path, workers=0).complete
    assert Counter(prompt.model for prompt in simulator.received) == {"extra": 1, "judge": 1}


def test_its_open_batch_is_fetched_and_not_sent_again(old, simulator):
    ended, results = json.loads((RELEASE / "batch.json").read_text()).values()
    simulator.batches.intercept = lambda step: web.Response(
        text={"poll": ended, "results": results}[step]
    )
    run = mtjudge.run("batch.yaml", old.path, workers=0)
    assert [row["graded"] for row in run.results] == [len(results.splitlines())] == [6]
    assert (run.complete, simulator.received, simulator.batches.all) == (True, [], [])


def test_every_view_begins_with_the_columns_that_it_had(old):
    today = surface.views(old)
    for view, columns in PUBLIC["views"].items():
        assert [*today[view].items()][: len(columns)] == [*columns.items()], view


def test_every_method_gives_the_columns_that_it_gave(old):
    for name, columns in PUBLIC["readings"].items():
        assert set(columns) <= set(surface.READINGS[name](old).columns), name


def test_every_command_takes_what_it_took():
    today = surface.commands()
    for name, parameters in PUBLIC["commands"].items():
        for word, then in parameters.items():
            now, where = today[name][word], (name, word)
            assert now["takes_a_value"] == then["takes_a_value"], where
            assert now["default"] == then["default"], where
            assert now["required"] <= then["required"], where
            assert now["repeats"] >= then["repeats"], where
            assert not now["choices"] or set() < set(then["choices"]) <= set(now["choices"]), where
        assert not any(today[name][new]["required"] for new in today[name].keys() - parameters)


def test_every_python_name_takes_the_arguments_that_it_took():
    today = surface.python()
    for name, then in PUBLIC["python"].items():
        now = today[name]
        assert (now is None) == (then is None), name
        by_name = {each["name"]: each for each in now or ()}
        for position, each in enumerate(then or ()):
            same = by_name.pop(each["name"])
            assert each.items() <= same.items(), name
            assert "POSITIONAL" not in each["kind"] or now[position] is same, name
        assert all("default" in new or "VAR" in new["kind"] for new in by_name.values()), name


@pytest.mark.parametrize("path", PUBLIC["sweep_keys"], ids=lambda path: ".".join(map(str, path)))
def test_every_sweep_key_is_known(path):
    def complaints(last):
        steps = reversed([*path[:-1], last])
        keys = reduce(lambda inner, key: [inner] if key == 0 else {key: inner}, steps, None)
        try:
            mtjudge.Sweep(**{"models": ["ollama/a"], "judges": ["ollama/j"]} | keys)
        except mtjudge.InputError as error:
            return str(error)
        return ""

    assert "unknown key" not in complaints(path[-1])
    assert "unknown key" in complaints("nonsense")
