"""A job's budget holds over all of a sweep's runs, by the provider's books."""

import pytest

import mtjudge
from batching import keys as batched
from gateway import Gateway
from mtjudge import InputError, Sweep
from support import PRICES, THREE, error, invoke


def keys(*models):
    entries = [{"model": model, "params": {"max_tokens": 100}} for model in models or THREE[:1]]
    return {
        "models": entries,
        "prices": PRICES,
        "judges": [entries[0] | {"model": "sim-openai/judge"}],
    }


def run_file(file, *flags):
    return invoke("run", file, "--workers", 0, *flags)


def test_it_spans_runs_and_edits_names_its_flag_and_ends_with_the_sweep(lab):
    lab.many_questions(30)
    file = lab.file(**keys())
    first = run_file(file, "--job-budget", 0.02, "--budget", 0.01)
    assert (first.exit_code, "raise --budget" in first.stderr) == (4, True)
    assert 0 < lab.spent() <= 0.01

    lab.file(**keys(THREE[1]))
    second = run_file(file, "--job-budget", 0.02)
    assert (second.exit_code, 0.01 < lab.spent() <= 0.02) == (4, True)
    assert "The job budget of $0.0200 is reached" in second.stderr
    assert "larger --job-budget" in second.stderr

    assert run_file(file, "--job-budget", 1).exit_code == 0
    lab.file(**keys(THREE[2]))
    before, third = lab.spent(), run_file(file, "--job-budget", 0.02)
    assert "A new job starts" in third.stderr
    assert 0.01 < lab.spent() - before <= 0.02


def test_two_sweeps_in_one_database_have_a_job_each_and_a_moved_file_keeps_its_own(lab):
    lab.many_questions(20)
    one = lab.file(**keys()).rename("one.yaml")
    assert mtjudge.run(one, workers=0, job_budget_usd=0.01).outcome == "budget"
    assert mtjudge.run(lab.file(**keys(THREE[1])), workers=0, job_budget_usd=1).complete
    before = lab.spent()
    mtjudge.run(one.rename("moved.yaml"), workers=0, job_budget_usd=0.01)
    assert lab.spent() == before


@pytest.mark.parametrize("has_files", [True, False])
def test_another_shard_of_the_questions_does_not_end_the_job(lab, has_files):
    lab.many_questions(40)

    def shard(start):
        own = keys() | {"questions": {"ids": [*range(start, start + 19)]}}
        return lab.file(**own).rename(f"{start}.yaml") if has_files else Sweep(**lab.keys(**own))

    assert mtjudge.run(shard(1), workers=0, job_budget_usd=0.01).outcome == "budget"
    assert mtjudge.run(shard(20), workers=0).complete
    before = lab.spent()
    mtjudge.run(shard(1), workers=0, job_budget_usd=0.01)
    assert lab.spent() == before


def test_the_answers_a_run_without_the_flag_and_an_added_model_all_belong_to_the_job(lab, capsys):
    lab.many_questions(20)
    assert lab.run(**keys(), answers_only=True, job=1).complete
    lab.script("judge", lambda p: error(400) if "Q19" in p.text else None)
    assert not lab.run(**keys()).complete
    assert "Without --job-budget" in capsys.readouterr().err
    cap = lab.spent() + 0.005
    assert lab.run(**keys(*THREE[:2]), job=cap).outcome == "budget"
    assert cap - 0.005 < lab.spent() <= cap


def test_attempts_that_may_have_been_billed_count_in_later_runs(lab):
    def worked_in_vain(prompt):
        gateway.bill(prompt, prompt.cap)
        return error(504)

    gateway = Gateway(lab, worked_in_vain)
    lab.one_question()
    sweep = keys() | {"prices": gateway.prices}
    outcomes = [lab.run(**sweep, job=0.008).outcome for _ in range(3)]
    assert (outcomes[0], outcomes[-1]) == ("incomplete", "budget")
    assert 0.003 < gateway.spent <= 0.008


def test_detached_runs_keep_to_it(lab):
    lab.many_questions(100)
    lab.simulator.batches.hold = True
    sweep = keys()
    for entry in (*sweep["models"], *sweep["judges"]):
        entry["batch"] = True
    while lab.run(**sweep, job=0.025, detach=True).outcome == "detached":
        lab.simulator.batches.end()
    assert 0.018 < lab.spent() <= 0.025


def test_a_batch_counts_although_its_model_has_left_the_sweep_or_it_was_given_up(lab):
    lab.simulator.batches.hold = True
    file = lab.file(**batched("openai"))
    run = mtjudge.run(file, workers=0, job_budget_usd=50, detach=True)
    held = run.status[0]["open_batch_usd"]
    lab.file(**keys(THREE[1]))
    assert mtjudge.run(file, workers=0, job_budget_usd=held).outcome == "budget"
    lab.file(**batched("openai"))
    lab.simulator.batches.intercept = lambda step: error(404) if step == "poll" else None
    for _ in range(2):
        run = mtjudge.run(file, workers=0, job_budget_usd=held, retry="lost-batch")
    assert (run.outcome, len(lab.simulator.batches.all), lab.spent()) == ("budget", 1, 0)


def test_rejudging_has_a_job_too(lab):
    lab.many_questions(20)
    new = keys()["judges"][0] | {"name": "new"}
    lab.run(**keys())
    file, before = lab.file(**keys() | {"judges": [new]}), lab.spent()
    for _ in range(2):
        done = invoke("rejudge", file, "-j", "new", "--job-budget", 0.015, "--workers", 0)
    assert (done.exit_code, 0 < lab.spent() - before <= 0.015) == (4, True)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"job": -1}, "job budget is a number"), ({"job": 1, "prices": {}}, "needs the price")],
)
def test_one_that_could_not_be_kept_is_refused_before_any_call(lab, change, message):
    with pytest.raises(InputError, match=message):
        lab.run(**keys() | change)
    assert not lab.simulator.received
