"""What the report holds, and what it never holds."""

import json
import re
from itertools import count
from pathlib import Path

import pytest

import mtjudge
from mtjudge.report import page
from mtjudge.simulator import Completion
from mtjudge.store.connections import open_to_write
from mtjudge.store.schema import renew_names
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


def prompts_in(data):
    """Join each prompt's pieces, as the page does."""
    answers, opinions = data["transcripts"]["answers"], data["transcripts"]["opinions"]
    texts = [
        piece if isinstance(piece, str) else answers[piece[0]][str(piece[1])]["text"]
        for piece in data["transcripts"]["pieces"]
    ]
    prompts = (each["prompt"] for said in opinions.values() for each in said)
    return {tuple((role, "".join(texts[n] for n in own)) for role, own in p) for p in prompts}


def text_of(report):
    return json.dumps(data_in(report))


def test_a_narrowed_report_holds_nothing_of_the_other_models(lab):
    lab.script("weak", lambda _: Completion("A private reply."))
    models = [{"name": "secret", "model": THREE[0]}, *THREE[1:]]
    lab.run(models=models, modes=["single", "pairwise-all"], prices=PRICES)

    done = invoke("report", "-m", "f*", "-m", "good")

    assert not re.search("secret|weak|private reply", text_of(Path("report.html"))), done.stderr
    figures = data_in(Path("report.html"))["figures"]
    assert figures["narrowed"] == "2 models"
    scores = dict(lab.sql("select model, score from scores where model <> 'secret'"))
    assert {row["model"]: row["score"] for row in figures["results"]} == pytest.approx(scores)
    assert [(row["matches"], row["opponents"]) for row in figures["results"]] == [(8, 1)] * 2
    calls = {row["name"]: row["calls"] for row in figures["costs"]}
    assert calls == {"fair": 8, "good": 8, "judge": 16 + 16}


def test_the_report_of_a_run_has_its_versions_and_questions(lab):
    lab.run(models=THREE[:2], questions={"ids": [1, 3]})
    lab.run(models=THREE, judges=[{"model": "sim-openai/judge", "revision": "b"}])
    lab.run(models=[{"model": THREE[0], "system": "A later prompt."}])
    with pytest.raises(mtjudge.InputError, match="no model of run 1 matches 'good'"):
        lab.db.report(run=1, models="good")

    data = data_in(report := lab.db.report(run=1))

    assert not re.search('later prompt|judge@v2|model": "good', text_of(report))
    assert data["figures"]["narrowed"] == "2 models of run 1"
    fields = ("judge", "model", "score", "graded", "expected", "notes")
    assert [[row[name] for name in fields] for row in data["figures"]["results"]] == [
        [row[name] for name in fields] for row in lab.db.results(run=1)
    ]
    assert {(row["model"], row["question_id"]) for row in listed(data)} == {
        (model, id_) for model in ("weak@v1", "fair") for id_ in "13"
    }


def test_hidden_names_are_nowhere_and_transcripts_are_of_every_sample(lab):
    replies = count()
    lab.script("fair", lambda _: Completion(f"Reply {next(replies)}."))
    lab.run(
        models=[{"name": "secret", "model": THREE[0]}, *THREE[1:]],
        judges=["sim-openai/judge", {"name": "covert", "model": "sim-openai/judge2"}],
        modes=["single", "pairwise-all"],
        questions={"ids": [1]},
        samples=2,
        prices=PRICES,
    )
    with open_to_write(lab.db.path) as connection:
        connection.execute("update _store.definitions set is_hidden = name in ('secret', 'covert')")
        renew_names(connection)

    data = data_in(report := lab.db.report())

    assert not re.search("secret|weak|covert|judge2", text_of(report))
    costs = data["figures"]["costs"]
    assert {row["name"] for row in costs} == {"fair", "good", "judge", None}
    assert sum(row["cost_usd"] for row in costs) == pytest.approx(lab.spent())
    assert {(row["graded"], row["samples"]) for row in data["figures"]["results"]} == {(4, 2)}
    assert sorted(row["kind"] for row in listed(data)) == ["grade"] * 8 + ["match"] * 4
    assert sorted(map(len, data["transcripts"]["opinions"].values())) == [2, 2, 2, 2, 4, 4]
    for sample, whose in enumerate(["small\x1f1\x1ffair", "small\x1f1\x1ffair\x1f2"], 1):
        said = lab.sql(f"select text from answers where model = 'fair' and sample = {sample}")
        shown = data["transcripts"]["answers"][whose].values()
        assert {answer["html"].strip() for answer in shown} == {f"<p>{t}</p>" for (t,) in said}
    sent = {prompt.messages for prompt in lab.sent("judge")}
    assert len(prompts_in(data)) > 8
    assert prompts_in(data) <= sent
    printed = invoke("show", 1, "fair", "--sample", 2).stdout
    assert ("sample 2" in printed, "sample 1" in printed) == (True, False)


@pytest.mark.parametrize("target", [".", "results.duckdb"])
def test_it_is_never_written_over_a_folder_or_a_database(target):
    with pytest.raises(mtjudge.InputError, match="Name a"):
        mtjudge.connect().report(target)
