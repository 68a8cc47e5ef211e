"""Pass counts, slices by a column or a day, the worst grades, and latency."""

import csv
import json
import re
from datetime import date
from math import comb

import duckdb
import pytest
from scipy import stats

import mtjudge
from mtjudge.simulator.protocols import Completion
from support import invoke, write_jsonl
from viewing import data_in

PLANS = ["gold", "gold", "free", "free", "gold", None]
TOPICS = [["tax"], ["tax", "fees"], ["fees"], [], ["fees"], ["tax"]]
SCORES = [9, 7, 3, 8, None, 10]
"""The judge gives these to both models, and no score on question 4."""
MARKED = {"name": "marked", "model": "sim-openai/judge", "pass": 7}
GOLD = {"name": "gold", "model": "sim-openai/judge2", "criteria": ["Is kind", "Is brief"]}
GOLD["where"] = {"customer.plan": "gold"}
THANKS = {"name": "thanks", "check": "contains", "value": "Thanks"}


def number(prompt):
    return int(re.search(r"Q(\d+)\?", prompt.text)[1])


def write(lab, plans):
    lab.questions(
        {"id": n, "question": f"Q{n}?", "Customer": {"plan": plan}, "topics": TOPICS[n]}
        for n, plan in enumerate(plans)
    )


def results(*flags):
    return re.sub(" +", " ", invoke("results", *flags).stdout)


@pytest.fixture
def desk(lab):
    """`weak` forgets its thanks on question 3, and is not brief on question 1."""
    write(lab, PLANS)
    lab.script("weak", lambda p: Completion("No.\x1b[2J" if number(p) == 3 else "Thanks, weak."))
    lab.script("fair", lambda _: Completion("Thanks."))
    lab.script("judge", lambda p: Completion(f"Fine. [[{SCORES[number(p)]}]]"))

    def criteria(prompt):
        is_long = number(prompt) == 1 and "weak" in prompt.text
        second = "It rambles. [[no]]" if is_long else "It is. [[yes]]"
        return Completion(f"1. It is warm. [[yes]]\n2. {second}")

    lab.script("judge2", criteria)
    return {"models": ["sim-openai/weak", "sim-openai/fair"], "judges": [MARKED, GOLD, THANKS]}


def test_passes_are_counted_sliced_and_explained(lab, desk):
    ran = invoke("run", lab.file(**desk), "--workers", 0)
    closing = re.sub(" +", " ", ran.stdout)
    # Question 2 scores too low, 4 has no score, and weak fails another judge on 1 and on 3.
    for line in (
        "weak marked 4 of 5 passed 80.0% 24.5% to 100.0% 1 7.40",
        "weak gold 2 of 3 passed 66.7%",
        "weak (all judges) 2 of 5 passed 40.0%",
        "fair (all judges) 4 of 5 passed 80.0% 24.5% to 100.0% 1",
        "gold: This judge is only for the rows where customer.plan is gold, here 3 of the 6.",
    ):
        assert line in closing
    assert closing.count("95% interval") == 2

    passes = [1, 1, 0, 1, 1]
    low, _ = stats.t.interval(0.95, 4, 0.8, stats.sem(passes))
    assert lab.sql(
        "select judge, passed, graded, expected, ci_low from pass_rates where model = 'weak'"
        " and judge <> 'thanks' order by judge"
    ) == [("gold", 2, 3, 3, 0), ("marked", 4, 5, 6, pytest.approx(low))]

    rows = lab.db.results("question.TOPICS", models="weak")
    fields = "value", "score", "passed", "graded", "expected", "all_passed"
    assert [tuple(map(row.get, fields)) for row in rows if row["judge"] == "marked"] == [
        ("fees", 5, 1, 2, 3, 0),
        ("tax", pytest.approx(26 / 3), 3, 3, 3, 2),
        (None, 8, 1, 1, 1, 0),
    ]
    [tax] = (row for row in rows if (row["judge"], row["value"]) == ("marked", "tax"))
    assert tax["ci_low"] == pytest.approx(
        stats.t.interval(0.95, 2, 26 / 3, stats.sem([9, 7, 10]))[0]
    )
    assert [row["value"] for row in rows if row["judge"] == "gold"] == ["fees", "tax"]
    assert "fair (none) 1 of 1 passed" in results(
        "--by", "Question.customer.plan", "--judge", "marked"
    )
    with pytest.raises(mtjudge.InputError, match=r"Did you mean 'customer.plan'"):
        lab.db.results("question.customer.plna")

    worst = results("--worst", 2, "-m", "weak")
    assert re.findall(r"question (\d), turn 1: score ([\d.]+)", worst) == [
        *[("1", "0.5"), ("2", "3"), ("1", "7"), ("3", "0")]
    ]
    assert (
        "user:\n Q1?\nassistant:\n Thanks, weak.\nreason:\n Not met: Is brief\n It rambles."
        in worst
    )
    assert "Is kind" not in worst
    assert "No.\\x1b[2J" in worst
    assert "Missing, and so not listed: 1 grade." in worst
    reason = lab.value("select text from grades where judge = 'thanks' and not passed")
    assert "Thanks" in reason
    assert reason in worst


def test_a_judge_lacks_nothing_outside_its_rows(lab, desk):
    desk["judges"] = [GOLD]
    lab.run(**desk)
    write(lab, ["free", *PLANS[1:]])
    lab.run(**desk)
    assert lab.sql("select distinct graded, expected, wanted from scores") == [(2, 2, 2)]
    [row] = lab.db.results(against="fair")
    assert (row["graded"], row["expected"], row["delta"], row["warnings"]) == (2, 2, -0.25, [])
    with pytest.raises(mtjudge.InputError, match="no question has a day"):
        lab.db.results("day")
    whole = lab.db.compare("fair", "weak")[0]
    assert (whole["turns"], whole["expected"], whole["largest_possible"]) == (2, 2, 1)


def test_pass_k_of_tau_bench_is_as_published(lab, data):
    rewards = {}
    for row in csv.DictReader((data / "tau_bench/rewards.csv").read_text().splitlines()):
        rewards.setdefault(int(row["task_id"]), []).append(row["reward"])
    lab.many_questions(len(rewards))
    lab.script("weak", lambda prompt: Completion(rewards[number(prompt)].pop()))
    sweep = lab.file(samples=4, judges=[{"name": "reward", "check": "number", "value": 1}])
    printed = invoke("run", sweep, "--workers", 0).stdout
    assert re.findall(r"weak +\d +(0\.\d+) .* 50 of 50", printed) == [
        "0.420",
        "0.273",
        "0.220",
        "0.200",
    ]


def test_a_sample_passes_if_all_its_turns_do_and_counts_if_all_are_graded(lab):
    lab.questions([{"id": n, "turns": [f"Q{n}?", "More."]} for n in range(2)])
    lab.run(samples=3, judges=[THANKS])
    with duckdb.connect(lab.db.path) as db:
        db.execute("update _store.results set score = 1 where judge_id <> 0")
        mine = "judge_id <> 0 and turn = 2 and sample = ? and question_key ="
        mine += " (select question_key from _store.questions where question_id = ?)"
        db.execute(f"update _store.results set score = 0 where {mine}", [1, "0"])
        db.execute(
            f"update _store.results set score = null, status = 'failed' where {mine}", [2, "1"]
        )
        # The model's twelve calls took 1 to 12 seconds, and the last was batched.
        db.execute(
            "update _store.replies as own set seconds = (select count(*) from _store.replies"
            " where caller_id = own.caller_id and call_id <= own.call_id)"
        )
        db.execute("update _store.replies set batched = seconds = 12")
    # Question 0 passes in 2 of 3 samples, and question 1 in 2 of 2.
    assert lab.sql("select k, pass_rate, questions, expected from pass_k order by k") == [
        (1, pytest.approx((2 / 3 + 1) / 2), 2, 2),
        (2, pytest.approx((comb(2, 2) / comb(3, 2) + 1) / 2), 2, 2),
        (3, 0, 1, 2),
    ]
    assert lab.sql("from latency where name = 'weak'") == [("candidate", "weak", 6, 10.5, 11)]
    lab.db.hide("weak")
    assert lab.sql("from latency where name = 'weak'") == []


def test_a_bad_day_shows_and_a_model_of_logs_lacks_nothing(lab):
    call = {"id": "1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    steps = [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "<b>Paid</b>"},
    ]
    said = [(2, "old", "No."), (1, "old", "Thanks."), (2, "old", "Thanks!"), (2, "new", "Thanks.")]
    rows = (
        {"id": n, "model": model, "timestamp": f"2026-03-0{day}T23:30:00Z", "email": "ann@x.test"}
        | {
            "messages": [
                {"role": "user", "content": f"Q{n}?"},
                *steps,
                {"role": "assistant", "content": text},
            ]
        }
        for n, (day, model, text) in enumerate(said)
    )
    write_jsonl(lab.folder / "log.jsonl", rows)
    run = lab.run(conversations="log.jsonl", bench=None, models=None, judges=[THANKS])
    assert [(row["warnings"], row["score_ahead_of_next"]) for row in run.results] == [
        ([], None)
    ] * 2
    assert lab.sql("select graded, expected from scores order by model") == [(1, 1), (3, 3)]
    assert [(r["day"], r["model"], r["passed"], r["expected"]) for r in lab.db.results("day")] == [
        (date(2026, 3, 1), "old", 1, 1),
        (date(2026, 3, 2), "new", 1, 1),
        (date(2026, 3, 2), "old", 1, 2),
    ]

    report = data_in(lab.db.report())
    assert "ann@x.test" not in json.dumps(report)
    answer, *_ = report["transcripts"]["answers"].values()
    assert answer["1"]["trace"] == [["Tool call", "look({})"], ["Tool result", "look: <b>Paid</b>"]]
