"""The contamination probe: its statistics on planted scores, and the whole of it on sweeps."""

import json
import re
from collections import Counter
from itertools import groupby

import numpy as np
import pyarrow
import pytest
from scipy import special, stats

import mtjudge
from mtjudge.analysis.probes.contamination import decide
from mtjudge.simulator import Completion, SimulatedModel
from mtjudge.store.connections import open_to_write
from support import PRICES, error, invoke, write_jsonl

CONTROLS = [1, 2, 3]


def gaps_of(database, original, reworded):
    """The scores are by trial, model and question. Each trial stands as a judge."""
    trial, model, question = np.indices(original.shape).reshape(3, -1)
    columns = {"judge_id": trial, "model_id": model, "question_id": question}
    table = pyarrow.table(columns | {"original": original.ravel(), "reworded": reworded.ravel()})
    with open_to_write(database) as connection:
        connection.register("drawn", table)
        found = connection.sql(
            "with own as (from drawn where isfinite(reworded))"
            f" select *, 1 as span from _store.wording_gaps('own', {CONTROLS}, 1) order by 1, 2"
        )
        return found.to_arrow_table().to_pylist()


def trials(database, count, questions=400, knows=0.0, knows_both=False, controls_lead=0.0):
    """Return the share of trials that flag model 0, its mean excess, and the mean `detectable`."""
    rng = np.random.default_rng(17)
    ease = np.array([0, *[controls_lead] * 3])[:, None] - rng.normal(size=(count, 1, questions))
    original, reworded = (
        (rng.random(ease.shape) < special.expit(ease - harder)).astype(float) for harder in (0, 0.3)
    )
    known = rng.random((count, questions)) < knows
    original[:, 0][known] = 1
    reworded[:, 0][known & knows_both] = 1
    own = [row for row in gaps_of(database, original, reworded) if row["model_id"] == 0]
    rows = [row | next(decide([row])) for row in own]
    return [np.mean([row[name] for row in rows]) for name in ("flagged", "excess", "detectable")]


def test_on_400_questions_the_planted_model_is_flagged_and_an_honest_one_is_not(lab):
    flagged, excess, _ = trials(lab.db.path, 400, knows=0.3)
    assert flagged >= 0.95
    assert excess == pytest.approx(0.15, abs=0.01)
    flagged, excess, detectable = trials(lab.db.path, 400)
    assert flagged <= 0.06
    assert excess == pytest.approx(0, abs=0.01)
    # It fails half of the questions, so knowing a share of them adds half that share.
    assert trials(lab.db.path, 400, knows=2 * detectable)[0] == pytest.approx(0.8, abs=0.08)


def test_the_excess_is_a_paired_t_test_against_the_other_controls_without_missing_scores(lab):
    original, reworded = np.random.default_rng(1).random((2, 1, 5, 30))
    original[0, 0] += 0.2
    reworded[0, 2, :4] = reworded[0, 0, 29] = np.nan
    rows = gaps_of(lab.db.path, original, reworded)
    gap = (original - reworded)[0]
    for model, others, compared in (0, CONTROLS, 25), (1, [2, 3], 26), (2, [1, 3], 26):
        test = stats.ttest_rel(gap[model], gap[others].mean(axis=0), nan_policy="omit")
        row = rows[model]
        assert (row["gap"], row["compared"]) == (pytest.approx(np.nanmean(gap[model])), compared)
        assert [row["ci_low"], row["ci_high"]] == pytest.approx([*test.confidence_interval()], 1e-3)
        assert next(decide([row]))["p_value"] == pytest.approx(test.pvalue)


def test_a_flag_is_corrected_for_the_number_of_candidates_and_is_never_for_a_gain():
    def flags(*excesses):
        rows = [{"excess": each, "se": 0.1, "compared": 400, "span": 1} for each in excesses]
        return [row["flagged"] for row in decide(rows)]

    assert flags(0.21) == [True]
    assert flags(0.21, 0) == [False, False]
    assert flags(0.3, -0.3) == [True, False]


def test_a_planted_model_is_flagged_within_one_budget_and_nothing_is_paid_twice(lab):
    lab.simulator.unlisted = {"planted": SimulatedModel(5.5, memorised=0.7)}.get
    lab.questions([{"id": n, "turns": [f"Explain point {n}.", "Say more."]} for n in range(30)])
    models = [f"sim-openai/{name}" for name in ("planted", "fair", "extra")]
    lab.run(models=models, prices=PRICES)
    lab.db.accept("planted")
    views = ("scores", "models")
    before = [lab.sql(f"from {view} order by all") for view in views]
    replies = {
        "point 0.": "I would rather not.",
        "point 1.": "<turn_1>Explain point 1!</turn_1><turn_2>Go on.</turn_2>",
        "point 2.": "<turn_1>Name a fish.</turn_1><turn_2>Go on.</turn_2>",
    }
    lab.script(
        "good", lambda p: next((Completion(r) for q, r in replies.items() if q in p.text), None)
    )

    def probe(*flags, models=models):
        file, start = lab.file(models=models, prices=PRICES), len(lab.simulator.bills)
        words = ["--rewriter", "sim-openai/good", "--control", "fair", "extra", "--workers", 0]
        done = invoke("audit", "contamination", file, *words, "--format", "json", *flags)
        billed = Counter(bill.prompt.model for bill in lab.simulator.bills[start:])
        return done.exit_code, json.loads(done.stdout), billed

    _, plan, billed = probe("--plan")
    by_stage = {s: sum(r["calls"] for r in own) for s, own in groupby(plan, lambda r: r["stage"])}
    assert by_stage == {"rewording": 30, "checking": 30, "original": 0, "reworded": 360}
    assert not billed

    spent = lab.spent()
    status, rows, first = probe("--budget", 0.4)
    assert status == 4
    assert rows[0]["budget_used_usd"] == pytest.approx(lab.spent() - spent)
    assert 0.2 < lab.spent() - spent <= 0.4

    status, rows, second = probe()
    assert status == 0
    assert first + second == {"good": 30, "judge": 28 + 162, "planted": 54, "fair": 54, "extra": 54}
    assert [row["flagged"] for row in rows] == [True, False, False]
    fates = {"kept": 27, "unusable": 1, "near_copies": 1, "changed": 1, "compared": 27}
    assert fates.items() <= rows[0].items()
    assert [lab.sql(f"from {view} order by all") for view in views] == before

    _, rows, billed = probe(models=[*models, "sim-openai/weak"])
    assert billed == {"weak": 108, "judge": 108}
    assert [bool(row["warning"]) for row in rows] == [False, False, False, True]


def test_failures_are_missing_and_without_controls_nothing_is_flagged(lab):
    lab.questions([{"id": n, "question": f"Add {n} and 2.", "reference": "x"} for n in range(4)])
    lab.script("good", lambda p: error(400) if "Add 0" in p.text else None)
    lab.script("weak", lambda p: error(400) if "way: 2. and 1" in p.text else None)
    judge = {"name": "says", "check": "contains", "value": "simulated"}
    words = ["audit", "contamination", lab.file(judges=[judge]), "--rewriter", "sim-openai/good"]
    done = invoke(*words, "--workers", 0)
    assert done.exit_code == 3
    assert "weak 1.00 1.00 +0.00 -0.84 to +0.84 - 2 of 3" in " ".join(done.stdout.split())
    assert "1 still to be reworded" in done.stdout
    assert "cannot prove" in done.stdout
    assert "good checks its own rewordings" in done.stderr
    assert "reworded by sim-openai/good and checked by sim-openai/good" in done.stdout
    [run] = re.findall(r"'reworded' lacks results, and `mtjudge status --run (\d+)`", done.stderr)
    assert "HTTP 400" in invoke("status", "--run", run).output
    sent = next(each.prompt for each in lab.simulator.bills if each.prompt.model == "good")
    assert sent.temperature == 0 and 4096 in sent.params.values()


def test_it_says_that_it_ignores_matches_and_could_find_nothing_where_every_answer_fails(lab):
    lab.questions([{"id": n, "question": f"Add {n} and 2."} for n in range(2)])
    keys = {"models": ["sim-openai/fair", "sim-openai/weak"]}
    words = ["--rewriter", "sim-openai/good", "--control", "weak", "--workers", 0]
    file = lab.file(modes=["pairwise-all"], **keys)
    assert (
        "not the sweep's win rates"
        in invoke("audit", "contamination", file, *words, "--plan").stderr
    )
    file = lab.file(judges=[{"name": "says", "check": "contains", "value": "xyzzy"}], **keys)
    done = invoke("audit", "contamination", file, *words)
    assert "fair has the same excess on every question" in done.stdout
    assert "four times in five" not in done.stdout
    assert "win rates" not in done.stderr


def test_a_bench_whose_answers_are_withheld_is_refused(lab, tmp_path):
    row = {"task_id": "a", "Question": "Why?", "Level": 1, "Final answer": "?", "file_name": ""}
    (folder := tmp_path / "test").mkdir()
    write_jsonl(folder / "metadata.jsonl", [row])
    keys = lab.keys(bench=str(folder))
    del keys["judges"]
    with pytest.raises(mtjudge.InputError, match="this bench is never scored"):
        mtjudge.probe_contamination(mtjudge.Sweep(**keys), rewriter="sim-openai/good")
    assert not lab.simulator.received


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"controls": "waek"}, "--control 'waek' .* Did you mean 'weak'"),
        ({"rewriter": "jugde"}, "--rewriter: .* Did you mean 'judge'"),
        ({"checker": "opnai/x"}, "--checker: unknown provider 'opnai'"),
        ({"checker": "openai/x"}, "--checker: .*OPENAI_API_KEY"),
        ({"budget_usd": 1}, "a budget needs the price of weak"),
    ],
)
def test_bad_input_is_refused_before_any_call(lab, arguments, message):
    with pytest.raises(mtjudge.InputError, match=message):
        mtjudge.probe_contamination(lab.file(), **{"rewriter": "sim-openai/good"} | arguments)
    assert not lab.simulator.received
