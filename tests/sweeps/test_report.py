"""What the report holds, and what it never holds."""

import json
import re
from pathlib import Path

import pytest

import mtjudge
from mtjudge.report import page
from support import PRICES, THREE, error, invoke
from viewing import data_in, planted


def listed(data):
    columns = data["results"]["columns"]
    values = ([column["values"][n] for n in column["at"]] for column in columns.values())
    return [dict(zip(columns, row, strict=True)) for row in zip(*values, strict=True)]


def test_it_has_the_figures_of_results_and_nothing_of_a_provider(lab, monkeypatch):
    monkeypatch.setenv("PRIVATE_KEY", "sk-private-key")
    providers = lab.simulator.providers()
    providers["sim-openai"] |= {"api_key_env": "PRIVATE_KEY", "headers": {"X-Team": "private-team"}}
    address = providers["sim-openai"]["base_url"]
    lab.script("weak", lambda p: error(400, f"See {address}") if "bakery" in str(p) else None)
    models = [{"model": THREE[0], "params": {"metadata": {"api_key": "private-too"}}}, *THREE[1:]]
    lab.run(models=models, modes=["single", "pairwise-all"], providers=providers, prices=PRICES)

    done = invoke("report")

    assert done.stdout == f"{Path('report.html').absolute()}\n", done.stderr
    data = data_in(Path("report.html"))
    fields = ("model", "graded", "expected", "rank", "matches", "warnings")
    for shown, row in zip(data["figures"]["results"], lab.db.results(), strict=True):
        assert [shown[name] for name in fields] == [row[name] for name in fields]
        assert shown["score"] == pytest.approx(row["score"])
    assert all(data["figures"][name] for name in ("value", "costs", "head_to_head", "turns"))
    failed = [(row["kind"], row["model"]) for row in listed(data) if row["failed"]]
    assert failed == [("answer", "weak")]
    assert not re.search(r"private-|127\.0\.0\.1|X-Team", json.dumps(data))


def test_a_file_that_would_be_too_large_lists_all_and_keeps_the_best_transcripts(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(page, "ROOM_FOR_TEXT", 2500)
    data = data_in(planted(tmp_path).report("deep/er.html"))
    rows, kept = listed(data), data["transcripts"]["opinions"]
    assert len(rows) == 32 + 4
    assert 0 < len(kept) < 16 + 4
    [flipped] = [row for row in rows if row["flipped"]]
    assert "\x1f".join(["small", "4", "1", flipped["model"], flipped["opponent"]]) in kept
    assert {row["model"] for row in rows if row["disputed"]} == {"<b>x"}


@pytest.mark.parametrize("target", [".", "results.duckdb"])
def test_it_is_never_written_over_a_folder_or_a_database(target):
    with pytest.raises(mtjudge.InputError, match="Name a"):
        mtjudge.connect().report(target)
