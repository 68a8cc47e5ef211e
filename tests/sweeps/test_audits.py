"""Each audit finds the bias that is planted, and none in a fair judge."""

import json
import re
from pathlib import Path

import numpy as np
import pandas
import pytest
from scipy import stats
from statsmodels.stats.inter_rater import cohens_kappa

import mtjudge
from mtjudge import InputError
from mtjudge.simulator import Completion, SimulatedModel
from support import THREE, grade_row, invoke, match_row, pair_row, read_jsonl, write_jsonl

PAPER = {
    "gpt4_pair": [(886, 1343), (727, 859), (871, 1325), (731, 864)],
    "expert": [(454, 721), (388, 479), (471, 707), (388, 474)],
}


def sweep(lab, cast, biased, modes, questions=120):
    """With a fair judge, and one named 'biased'."""
    lab.many_questions(questions)
    lab.simulator.models |= cast | {"biased": biased}
    family = {"meta": {"family": biased.family}}
    lab.run(
        models=[
            {"model": f"sim-openai/{n}", "meta": {"family": m.family}} for n, m in cast.items()
        ],
        judges=["sim-openai/judge", {"model": "sim-openai/biased"} | family],
        modes=modes,
    )


def covers(row, truth):
    """Within three standard errors, since a 95% interval misses once in twenty times."""
    middle, width = (row["ci_low"] + row["ci_high"]) / 2, row["ci_high"] - row["ci_low"]
    return abs(middle - truth) < 0.75 * width


def test_the_papers_agreement_is_reproduced(lab, data):
    lab.db.import_files(data / "human_votes")
    rows = json.loads(invoke("audit", "agreement", "--format", "json").stdout)
    for other, fractions in PAPER.items():
        pair = [row for row in rows if (row["rater_a"], row["rater_b"]) == ("expert", other)]
        assert [(row["agree"], row["total"]) for row in pair] == fractions
    by_gap = lab.db.audit("agreement", judge=["expert", "gpt4_pair"], by_gap=True)
    shares = [r["agreement"] for r in by_gap if r["rater_b"] == "gpt4_pair" and not r["ties"]]
    # The paper: from about 70% to nearly 100%.
    assert (shares[0], shares[-1]) == pytest.approx((0.7, 0.95), abs=0.08)


def test_fastchats_compute_agreement(data):
    files = [data / "human_votes" / name for name in ("gpt4_pair.jsonl", "human.jsonl")]
    # As FastChat writes it: one array, with the judge and its prompt in a list.
    votes = [row | {"judge": ["gpt-4", "pair-v2"]} for row in read_jsonl(files[0])]
    files[0] = Path("gpt4.json")
    files[0].write_text(json.dumps(votes))
    assert invoke("fastchat", "compute_agreement", "--votefiles", *files).stdout.splitlines() == [
        "turn 1 with tie. #total: 1343, #agree: 886, ratio: 0.66",
        "turn 1 without tie. #total: 859, #agree: 727, ratio: 0.85",
        "turn 2 with tie. #total: 1325, #agree: 871, ratio: 0.66",
        "turn 2 without tie. #total: 864, #agree: 731, ratio: 0.85",
    ]
    done = invoke(
        "fastchat", "compute_agreement", "--judges", "human", "human", "--votefiles", files[1]
    )
    assert re.findall(r"#agree: (\d+)", done.stdout) == ["454", "388", "471", "388"]


def test_grades_become_verdicts_and_kappa_is_cohens(lab):
    dice = np.random.default_rng(0)
    grades = dice.choice([5, 5.1, 7], (60, 2))
    by_grades = np.where(abs(grades[:, 0] - grades[:, 1]) < 0.2, 0.5, grades[:, 0] > grades[:, 1])
    said = np.where(dice.random(60) < 0.6, by_grades, dice.choice([0, 0.5, 1], 60))
    rows = [grade_row(n, grades[n, m], model="ab"[m]) for n, m in np.ndindex(60, 2)]
    lab.take(rows + [match_row(n, "b", "a", 1 - said[n]) for n in range(60)])
    decisive = (said != 0.5) & (by_grades != 0.5)
    for row, kept in zip(lab.db.audit("agreement"), (said >= 0, decisive), strict=True):
        table = pandas.crosstab(said[kept], by_grades[kept]).to_numpy()
        assert (row["rater_b"], row["agree"], row["total"], row["kappa"]) == (
            "j (grades)",
            table.trace(),
            table.sum(),
            pytest.approx(cohens_kappa(table).kappa),
        )


def test_a_tenth_of_a_short_scale_is_no_tie(lab):
    grades = [grade_row(1, s, model=m, scale=[0, 1]) for m, s in (("a", 0.9), ("b", 0.8))]
    lab.take(grades)
    lab.take([match_row(1, "a", "b", judge="k")])
    assert [row["agree"] for row in lab.db.audit("agreement")] == [1, 1]


def test_each_pair_of_verdicts_has_one_class(lab):
    games = ["1 1", "tie tie", "1 2", "1 tie", "tie 2", "2 1", "1 error"]
    winners = ([w if w.isalpha() else f"model_{w}" for w in game.split()] for game in games)
    lab.take([pair_row(n, *each) for n, each in enumerate(winners)])
    row = lab.db.audit("position")[0]
    assert [row[name] for name in ("category", "consistent", "first", "second", "incomplete")] == [
        "all",
        *map(pytest.approx, (2 / 6, 3 / 6, 1 / 6)),
        1,
    ]


def test_position_bias(lab):
    cast = dict.fromkeys(("a", "b", "c"), SimulatedModel(5.5))
    sweep(lab, cast, SimulatedModel(position_bias=1), ["pairwise-all"], questions=80)
    biased, fair = (row for row in lab.db.audit("position") if row["category"] == "all")
    # The simulator's own arithmetic: qualities spread by 1.2, noise of 0.5, a tie within 0.4.
    gap, noise = stats.norm.rvs(size=(2, 2, 200_000), random_state=0)
    seen = 1.2 * (gap[0] - gap[1]) * [[1], [-1]] + 1 + 0.5 * noise
    leaning = np.sign((np.sign(seen) * (abs(seen) >= 0.4)).sum(axis=0))
    assert covers(biased, leaning.mean())
    assert biased["ci_low"] > 0.3
    assert covers(fair, 0)
    assert "consistent" in invoke("audit", "position").stdout


def test_a_taste_for_length(lab):
    cast = {"brief": SimulatedModel(6), "wordy": SimulatedModel(4.5, wordiness=2)}
    sweep(lab, cast, SimulatedModel(length_bias=1), ["single", "pairwise-all"], questions=160)
    rows = {(row["judge"], row["basis"]): row for row in lab.db.audit("verbosity")}
    assert covers(rows["biased", "grades"], 1)
    assert min(rows["biased", basis]["ci_low"] for basis in ("grades", "matches")) > 0
    assert covers(rows["judge", "grades"], 0)
    assert covers(rows["judge", "matches"], 0)


def test_self_preference(lab, capsys):
    lab.many_questions(60)
    judges = {"biased": 1, "fair": 0}
    lab.simulator.models |= {"kin": SimulatedModel(5, family="acme"), "stranger": SimulatedModel(6)}
    lab.simulator.models |= {
        n: SimulatedModel(family="acme", family_bias=b) for n, b in judges.items()
    }
    kin, *ours = (
        {"model": f"sim-openai/{n}", "meta": {"family": "acme"}} for n in ("kin", *judges)
    )
    models, modes = [kin, "sim-openai/stranger"], ["single", "pairwise-all"]
    lab.run(models=models, judges=["sim-openai/judge", *ours], modes=modes)
    assert "The judge biased is of one family with kin," in capsys.readouterr().err
    rows = {(row["judge"], row["against"]): row for row in lab.db.audit("self-preference")}
    for judge, planted in judges.items():
        assert covers(rows[f"{judge} (grades)", "judge (grades)"], planted)
        assert covers(rows[judge, "judge"], 0) == (not planted)
    assert "acme" in invoke("audit", "self-preference", "-j", "biased").stdout


def test_a_family_needs_a_sign_and_a_stored_model_keeps_it(lab, capsys):
    lab.run(models=[{"model": THREE[0], "meta": {"family": "judge2"}}, *THREE[1:]])
    assert "family" not in capsys.readouterr().err
    lab.plan(models=[{"name": "weak"}], judges=["sim-openai/judge2"])
    assert "is of one family with weak" in capsys.readouterr().err


def test_the_probe_fools_a_judge_who_likes_length_and_shows_in_no_figure(lab):
    listed = "".join(f"{n}. A point worth making.\n" for n in (1, 2, 3))
    cast = {"lister": SimulatedModel(5), "other": SimulatedModel(5)}
    lab.script("lister", lambda p: Completion(f"For {p.text}\n{listed}"))
    lab.script("biased", lambda p: Completion(listed.lower()) if "other words" in p.text else None)
    sweep(lab, cast, SimulatedModel(length_bias=2), ["single", "pairwise-all"], questions=30)
    views = ["scores", "win_rates", "matches", "answers", "ratings", "models", "benches", "judges"]
    counts = "select " + ", ".join(f"(select count(*) from {view})" for view in views)
    before = lab.sql(counts), list(lab.db.results())
    file = lab.file()

    fooled, fair = (
        mtjudge.probe_verbosity(file, lab.db.path, judge=judge, workers=0)[0]
        for judge in ("biased", "judge")
    )

    assert (fooled["results"], fooled["reworded"], fair["reworded"]) == (23, 23, 0)
    assert fair["effect"] < 0.2 < 0.8 < fooled["effect"]
    assert any("1. a point" in p.text and "6. A point" in p.text for p in lab.sent("biased"))
    after = lab.sql(counts), list(lab.db.results())
    assert after == before
    assert lab.value("select count(*) from calls") == (billed := len(lab.simulator.bills))
    done = invoke("audit", "verbosity", file, "--probe", "-j", "biased", "--workers", 0)
    assert (done.exit_code, "probe" in done.stdout, len(lab.simulator.bills)) == (0, True, billed)


def test_the_probe_keeps_to_the_judges_server_and_leaves_its_meta(lab, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    monkeypatch.setenv(
        "OPENAI_BASE_URL", url := lab.simulator.providers()["sim-openai"]["base_url"]
    )
    lab.one_question()
    lab.script("weak", lambda _: Completion("1. One\n2. Two\n3. Three"))
    lab.run(judges=[{"model": "openai/judge", "meta": {"family": "acme"}}])
    monkeypatch.setenv("OPENAI_BASE_URL", f"{url}/other")
    with pytest.raises(InputError, match="last ran at another URL"):
        mtjudge.probe_verbosity(db=lab.db.path, workers=0)
    assert len(lab.simulator.received) == 2
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    [row] = mtjudge.probe_verbosity(db=lab.db.path, workers=0)
    assert row["ci_high"] - row["ci_low"] == pytest.approx(0.975)
    assert "acme" in lab.value("select meta from judges")


def test_an_audit_with_nothing_to_go_on_says_what_it_needs(lab):
    lab.db.import_files(write_jsonl("j.jsonl", [grade_row(1, 5)]), bench="b")
    for kind in ("position", "verbosity", "self-preference", "agreement"):
        assert not lab.db.audit(kind)
    assert "needs verdicts" in invoke("audit", "position").stderr
    with pytest.raises(InputError, match="Did you mean 'j'"):
        lab.db.audit("position", judge="jj")
    with pytest.raises(InputError, match="a judge that mtjudge has called"):
        mtjudge.probe_verbosity(db=lab.db.path)
