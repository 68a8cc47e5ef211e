"""Running a grid, or part of a sweep; who needs a key; and a run's labels."""

import json
import re
import shlex
from collections import Counter
from pathlib import Path

import pytest

import mtjudge
from mtjudge import InputError, Sweep
from mtjudge.simulator import Completion
from support import PRICES, THREE, error, invoke

JUDGES = ["sim-openai/judge", "sim-openai/judge2"]


def billed(lab, sweep, **options):
    before = len(lab.simulator.bills)
    assert mtjudge.run(sweep, workers=0, **options).complete
    return Counter(bill.prompt.model for bill in lab.simulator.bills[before:])


def planned(sweep, **options):
    return {row["name"]: row["calls"] for row in mtjudge.plan(sweep, **options)}


def test_a_grid_sends_its_values_and_a_part_of_it_is_not_paid_again(lab):
    grid = {"name": "{m}-t{t}", "model": "sim-openai/{m}", "params": {"temperature": "{t}"}}
    file = lab.file(models=[grid | {"matrix": {"m": ["weak", "good"], "t": [0, 0.7]}}])
    part = {"only": "*-t0.7", "skip": ["weak*"], "limit": 1}

    assert planned(file, **part) == {"good-t0.7": 2, "judge": 2}
    assert billed(lab, file, **part) == {"good": 2, "judge": 2}
    assert {prompt.temperature for prompt in lab.sent("good")} == {0.7}
    [(name, meta)] = lab.sql("select name, meta::varchar from models")
    assert (name, json.loads(meta)) == ("good-t0.7", {"m": "good", "t": 0.7})
    rest = billed(lab, file)
    assert (rest["weak"], rest["good"]) == (16, 14)


def test_a_name_of_the_matrix_that_changes_nothing_and_a_missing_key_are_each_told_once(lab):
    grid = {"name": "m{tone}", "model": "groq/m", "system": "Be {toen}."}
    said = invoke("plan", lab.file(models=[grid | {"matrix": {"tone": [1, 2, 3]}}])).stderr
    assert said.count("differ only in name") == said.count("needs a key") == 1


def test_skip_takes_a_judge_only_if_it_names_no_model_and_limit_stays_within_the_file(lab):
    file = lab.file(models=[THREE[0], JUDGES[0]], judges=JUDGES, questions={"limit": 2})
    assert planned(file, skip="judge", limit=3) == {"weak": 4, "judge": 4, "judge2": 4}
    assert planned(file, skip=["judge", "*2"]) == {"weak": 4, "judge": 4}
    with pytest.raises(InputError, match="1 or more"):
        planned(file, limit=0)


def test_the_baseline_is_kept_for_matches_alone(lab):
    file = lab.file(models=THREE, modes="pairwise-baseline", baseline="weak")
    assert planned(file, only="good") == {"weak": 8, "good": 8, "judge": 16}
    assert billed(lab, file, skip="weak", answers_only=True, limit=1) == {"fair": 2, "good": 2}
    with pytest.raises(InputError, match="--skip leaves out the baseline 'weak'"):
        mtjudge.run(file, workers=0, skip="weak")


def test_one_model_of_a_pairwise_sweep_gets_what_needs_no_opponent(lab):
    lab.one_question()
    assert billed(lab, lab.file(models=THREE, modes="pairwise-all"), only="weak") == {"weak": 1}
    file = lab.file(models=THREE, modes=["single", "pairwise-adaptive"])
    assert billed(lab, file, only="good") == {"good": 1, "judge": 1}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--only weak --only goood", "--only 'goood' matches no model of the sweep. Did you mean"),
        ("--skip 'x*'", "--skip 'x*' matches no model"),
        ("--only judge", "To leave judges out, use --skip."),
        ("--only weak --skip 'w*'", "--skip leaves no model"),
        ("--skip judge", "use --answers-only"),
        ("--label nightly", "--label takes KEY=VALUE"),
        ("--label =1", "a label's key must be a word"),
        ("--label a=1 --label a=2", "--label gives 'a' two values"),
        ("--label 'a=1\n2'", "one line of text"),
    ],
)
def test_a_bad_flag_is_refused_before_anything_is_written(lab, flags, message):
    with pytest.raises(InputError, match=re.escape(message)):
        invoke("run", lab.file(models=THREE), "--db", "new.duckdb", *shlex.split(flags))
    assert not Path("new.duckdb").exists()


def test_a_run_keeps_its_labels_and_its_file_and_its_remedy_repeats_the_part(lab):
    lab.file(models=THREE)
    lab.script("judge", lambda _: Completion("Hm."))
    flags = "--only 'g*' --skip weak --limit 1 --label 'note=a=b c'"
    done = invoke("run", "sweep.yaml", "--workers", 0, *shlex.split(flags))
    assert f"mtjudge run sweep.yaml {flags} --retry unparsed" in done.stderr
    mtjudge.run(Sweep(**lab.keys()), workers=0, limit=1, labels={"step": 5})
    assert lab.sql(
        "select sweep, labels ->> 'note', labels ->> 'step' from runs order by run_id"
    ) == [
        (str(Path("sweep.yaml").resolve()), "a=b c", None),
        (None, None, "5"),
    ]


@pytest.mark.parametrize("part", [{"only": "weak"}, {"limit": 1}, {"skip": "judge2"}])
def test_a_part_spends_from_the_job_of_the_whole_and_does_not_end_it(lab, capsys, part):
    lab.questions([{"question_id": n, "turns": [f"Q{n}?"]} for n in (1, 2)])
    sweep = Sweep(**lab.keys(models=THREE[:2], judges=JUDGES, prices=PRICES))
    lab.script("judge", lambda _: error(400))
    assert not mtjudge.run(sweep, workers=0, job_budget_usd=5).complete
    lab.unscript()
    assert mtjudge.run(sweep, workers=0, job_budget_usd=5, **part).complete
    assert mtjudge.run(sweep, workers=0, job_budget_usd=5).complete
    assert "in 2 runs. Its budget is $5.00." in capsys.readouterr().err


@pytest.fixture
def keyed(lab, monkeypatch):
    """The keys of a sweep in which 'sim-openai' needs the variable KEY, which is set."""
    monkeypatch.setenv("KEY", "anything")
    providers = lab.simulator.providers()
    providers["sim-openai"]["api_key_env"] = "KEY"
    return {"providers": providers}


def test_a_key_is_needed_only_for_calls_that_are_left(lab, keyed, monkeypatch, capsys):
    lab.one_question()
    judges = ["sim-gemini/judge"]
    lab.run(**keyed, judges=judges)
    monkeypatch.delenv("KEY")
    assert lab.run(**keyed, models=THREE[:2], judges=judges).complete
    assert lab.billed == {"fair": 1, "judge": 1}
    lab.plan(**keyed, judges=judges)
    assert "needs a key" not in capsys.readouterr().err

    lab.many_questions(2)
    bills = len(lab.simulator.bills)
    with pytest.raises(InputError, match=r"^models\[0\]: 'sim-openai' needs a key. Set KEY"):
        lab.run(**keyed, models=THREE[:2], judges=judges)
    assert (len(lab.simulator.bills), lab.value("select count(*) from runs")) == (bills, 2)

    monkeypatch.setenv("KEY", "anything")
    keyed["providers"]["sim-openai"]["base_url"] += "/moved"
    lab.plan(**keyed, judges=judges)
    assert "The URL has changed for weak" in capsys.readouterr().err


def test_results_that_stored_replies_give_or_that_can_never_be_asked_need_no_key(
    lab, keyed, monkeypatch
):
    lab.script("weak", lambda p: Completion("") if "ice" in p.text else None)
    lab.run(**keyed)
    monkeypatch.delenv("KEY")
    lab.run(**keyed, judges=[{"model": JUDGES[0], "parser": "fastchat"}])
    assert lab.value("select count(score) from grades where judge = 'judge'") == 6
    with pytest.raises(InputError, match="needs a key"):
        lab.run(**keyed, retry="empty")


def test_an_open_batch_needs_its_key(lab, keyed, monkeypatch):
    lab.one_question()
    lab.simulator.batches.hold = True
    keys = keyed | {"models": [{"model": THREE[0], "batch": True}], "answers_only": True}
    assert lab.run(**keys, detach=True).outcome == "detached"
    monkeypatch.delenv("KEY")
    with pytest.raises(InputError, match="needs a key"):
        lab.run(**keys, detach=True)
