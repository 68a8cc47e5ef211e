"""Whether a new judge is as good as the old one, by the command and by the workflow."""

import csv
import io
import json
import random
import re
import runpy
import shutil

import numpy as np
import pytest
import statsmodels.api as sm

import mtjudge
from mtjudge import InputError
from mtjudge.simulator import Completion, SimulatedModel, Simulator
from mtjudge.timing import TIMING
from support import PRICES, QUICK, ROOT, THREE, Lab, error, invoke, match_row, pair_row, write_jsonl

QUALITIES = {"weak": 5, "fair": 6, "good": 7}
PLANTED = {
    "same": SimulatedModel(noise=0.5),
    "sharp": SimulatedModel(noise=0),
    "wordy": SimulatedModel(noise=0.5, length_bias=2),
    "silent": SimulatedModel(noise=0, silent_below=4),
}
MODELS = {name: SimulatedModel(q) for name, q in QUALITIES.items()} | {"judge": SimulatedModel()}
workflow = runpy.run_path(ROOT / "dags/rejudge.py")["rejudge"]


def vote(id_, winner, a="m", b="x", voter="ada_1"):
    return {"question_id": id_, "model_a": a, "model_b": b, "winner": winner, "judge": voter}


def fill_ballots(lab, count, seed=0):
    """Vote as people would who see each answer's true quality, with some noise."""
    lab.db.ballots(file := lab.folder / "ballots.csv", n=count)
    rows = list(csv.DictReader(io.StringIO(file.read_text("utf-8-sig"))))
    for row in rows:
        a, b = (float(re.search(r"quality ([\d.]+)", row[f"answer_{side}"])[1]) for side in "ab")
        lead = (a - b) + np.sign(a - b) * random.Random(f"{seed} {a + b:.2f}").gauss(0, 0.3)
        row |= {"voter": "ada", "winner": "tie" if abs(lead) < 0.4 else "A" if lead > 0 else "B"}
    with file.open("w", newline="", encoding="utf-8") as sheet:
        writer = csv.DictWriter(sheet, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    lab.db.import_files(file)


@pytest.fixture(scope="module")
def judged(tmp_path_factory, empty_database):
    """Three models on 100 questions, graded by the old judge, and a vote on every pair."""
    folder, token = tmp_path_factory.mktemp("judged"), TIMING.set(QUICK)
    shutil.copyfile(empty_database, folder / "results.duckdb")
    with Simulator(MODELS | PLANTED) as simulator:
        lab = Lab(simulator, folder)
        lab.many_questions(100)
        lab.run(bench=str(folder / "small.jsonl"), models=THREE, prices=PRICES)
        fill_ballots(lab, 300)
        TIMING.reset(token)
        yield lab


def test_of_four_planted_judges_only_the_first_two_are_approved(judged, capsys):
    file, db = judged.file(models=THREE, prices=PRICES), judged.db.path
    # The second takes the same way as the first, so it goes straight to every question.
    samples = zip(PLANTED, (16, 100, 16, 16), strict=True)
    exits = [workflow(file, db, "judge", f"sim-openai/{name}", n, 0.5, 0) for name, n in samples]
    assert exits == [0, 0, 100, 100]
    shown = capsys.readouterr().out
    assert len(judged.sent("silent")) == 48  # The sample was enough to refuse it.

    done = invoke("compare-judges", "judge", "same", "sharp", "--db", db, "--format", "json")
    old, *rows = json.loads(done.stdout)
    assert [row["verdict"] for row in rows] == ["as good", "better"]
    assert {row["votes"] for row in (old, *rows)} == {300}
    bills = [b for b in judged.simulator.bills if b.prompt.model == "same"]
    paid = sum(3 * bill.input_tokens + 15 * bill.output_tokens for bill in bills) / 1e6
    assert rows[0]["cost_per_1000_calls"] == pytest.approx(1000 * paid / len(bills))
    assert "wordy is not approved: it favours long answers more than the voters do" in shown
    assert "silent is not approved: 4 of its 48 replies could not be read." in shown


def qualify(lab, count, **keys):
    said = "(simulated answer {}, quality {}.00)".format
    pairs = [
        {"question": f"P{n}?", "chosen": said(n, 9), "rejected": said(n, 2)} for n in range(count)
    ]
    mtjudge.qualify((), lab.file(**keys), set=write_jsonl("pairs.jsonl", pairs), workers=0)


def test_a_qualification_alone_decides_and_shows_a_judges_faults(lab):
    def on(pattern, reply=None):
        return lambda p: (reply or error(400)) if re.search(rf"P({pattern})\?", p.text) else None

    lab.script("judge2", lambda _: Completion("[[A]]"))  # It is right in one order of two.
    lab.script("extra", lambda _: Completion("[[C]]"))  # It is never right.
    lab.simulator.unlisted = lambda _: SimulatedModel()
    lab.script("slip", on("0", Completion("[[A]]")))
    lab.script("down", on("1|2"))
    lab.script("mute", on("1|2", Completion("Hm.")))
    names = "extra", "judge", "judge2", "slip", "down", "mute"
    qualify(lab, 20, judges=[f"sim-openai/{name}" for name in names])
    rows = lab.db.compare_judges(*names)
    assert [(r["qualification"], r["position_bias"], r["verdict"]) for r in rows] == [
        (0, 0, None),
        (1, 0, "better"),
        (0.5, 1, "biased"),
        (39 / 40, 1 / 20, "better"),
        (1, 0, "too little evidence"),
        (0.9, 0, "often unread"),
    ]
    assert "4 calls got no reply" in rows[4]["reason"]
    # One slip in 20 pairs must not give more certainty than none would.
    shown = invoke("compare-judges", "judge", "extra", "slip").stdout
    assert "extra is worse than judge: -100.0 points" in shown
    assert "too little evidence that slip is within 10 points" in shown
    assert "mtjudge qualify" in invoke("results").stderr


def test_a_qualification_that_rejudge_left_behind_is_not_replaced_by_kappa(lab):
    keys = {"judges": [{"model": "sim-openai/judge", "rubric": "Prefer kindness."}]}
    lab.run(questions={"ids": [1]}, **keys)
    qualify(lab, 1, judges=[*keys["judges"], "sim-openai/judge2"])
    mtjudge.rejudge("sim-openai/judge2", lab.file(**keys), workers=0)
    _, row = lab.db.compare_judges("judge", "judge2")
    assert (row["verdict"], "Qualify them again" in row["reason"]) == ("too little evidence", True)


def test_agreement_is_on_shared_votes_and_silence_agrees_with_none(lab):
    old, new = {"judge": ["old", "pair-v2"]}, {"judge": ["new", "pair-v2"]}
    rows = [match_row(n, "m", "x", int(n < 12), **old) for n in range(21)]
    rows += [match_row(n, "m", "x", int(n > 3), **new) for n in range(18)]
    rows += [pair_row(n, "error", "model_1", **new) for n in (18, 19)]
    votes = [vote(n, "model_b", "x", "m") for n in range(21)] + [vote(0, "tie", voter="bo")]
    lab.take(rows)
    lab.take([*votes, vote(1, "tie", voter="gpt-4_pair")])

    first, second = lab.db.compare_judges("old", "new")
    assert (first["agreement"], second["agreement"]) == pytest.approx((12 / 21, 14 / 21))
    assert (second["votes"], second["stored_votes"], second["unread_replies"]) == (21, 22, 2)
    gains = np.array([-1] * 4 + [0] * 8 + [1] * 6 + [0] * 3)
    fit = sm.OLS(gains, np.ones(21)).fit(cov_type="cluster", cov_kwds={"groups": [*range(20), 0]})
    reach = 2.093024 * np.sqrt(fit.bse[0] ** 2 + 2 / 21**2)
    assert [second[name] for name in ("ci_low", "difference", "ci_high")] == pytest.approx(
        [2 / 21 - reach, 2 / 21, 2 / 21 + reach]
    )
    assert (second["verdict"], second["approved"]) == ("too little evidence", False)
    assert "not a person: gpt-4_pair" in second["warnings"][0]
    assert "22 votes on what old judged, new has 21" in second["warnings"][1]
    assert lab.db.compare_judges("old", "new", against="ada")[1]["agreement"] == 14 / 20
    for judges, options, words in [
        (["old"], {}, "at least two"),
        (["old", "new", "old@v1"], {}, "are one version"),
        (["old", "new"], {"against": "adda"}, "no voter or group of voters 'adda'"),
        (["old", "new"], {"margin": 5}, "give 0.05"),
        (["old", "new"], {"on": "grades"}, "have no grades"),
    ]:
        with pytest.raises(InputError, match=words):
            lab.db.compare_judges(*judges, **options)


def test_a_bias_outweighs_kappa_and_a_failed_call_is_not_unread(lab, capsys):
    lab.many_questions(12)
    keys = {"models": THREE[:2], "modes": ["pairwise-all"]}
    lab.run(**keys)
    lab.script("extra", lambda _: Completion("[[A]]"))
    file = lab.file(**keys)
    assert workflow(file, lab.db.path, "judge", "sim-openai/extra", 12, -1, 0) == 100
    assert "it favours the answer shown first, by 100.0 points" in capsys.readouterr().out

    lab.script("judge2", lambda prompt: error(400) if re.search(r"Q[12]\?", prompt.text) else None)
    assert workflow(file, lab.db.path, "judge", "sim-openai/judge2", 12, -1, 0) == 3
    assert "4 calls got no reply" in capsys.readouterr().out


def test_one_unread_reply_in_the_sample_does_not_stop_the_rest(lab):
    lab.many_questions(3)
    lab.run(models=THREE[:1])
    replies = iter([Completion("Hm.")])
    lab.script("judge2", lambda _: next(replies, None))
    file = lab.file(models=THREE[:1])
    # The exit status still says that a result is missing.
    assert workflow(file, lab.db.path, "judge", "sim-openai/judge2", 2, -1, 0) == 3
    assert len(lab.sent("judge2")) == 3


def test_a_plan_prices_the_voted_work_and_neither_calls_nor_writes(lab):
    keys = {"models": THREE, "modes": ["single", "pairwise-all"], "prices": PRICES}
    lab.run(questions={"ids": [1]}, **keys)
    words = ["rejudge", lab.file(**keys), "-j", "sim-openai/judge2", "--workers", 0]

    def planned(*flags):
        before = lab.db.path.read_bytes()
        rows = json.loads(invoke(*words, *flags, "--plan", "--format", "json").stdout)
        assert (lab.db.path.read_bytes(), lab.sent("judge2")) == (before, [])
        return sum(row["calls"] for row in rows)

    assert planned() == 18
    with pytest.raises(InputError, match="has a vote"):
        planned("--voted")
    fill_ballots(lab, 1)
    assert planned("--voted") == 4  # Two grades, and a match in both orders.
    assert (invoke(*words, "--voted").exit_code, len(lab.sent("judge2"))) == (0, 4)
