"""`results --across`."""

import pytest

import mtjudge
from mtjudge.api.reading.across import Headline, agreement
from support import invoke, match_row, write_jsonl


def rewards(name, solved):
    """Each model solves its first few of 30 tasks. With None, its rewards are unreadable."""
    rows = (
        {"model": model, "task_id": task, "trial": 0, "reward": count and int(task < count)}
        for model, count in solved.items()
        for task in range(30)
    )
    return write_jsonl(name, rows)


def test_benches_stand_side_by_side_with_their_agreement_and_close_leaders(lab):
    lab.run(models=[f"sim-openai/{name}" for name in ("good", "fair", "weak")])
    db = lab.db
    solved = {"fair": 25, "good": 24, "weak": 3, "new": 12, "broken": None}
    db.import_files(rewards("r.jsonl", solved), bench="agent", quiet=True)
    matches = [match_row(id_, "new", "base", int(id_ < 3)) for id_ in range(4)]
    db.import_files(write_jsonl("m.jsonl", matches), bench="duel", quiet=True)

    rows = {row["model"]: row for row in db.results(across=True)}
    good, agent = rows["good"], "agent/tau-bench"
    [chat] = [name[:-6] for name in good if name.endswith("/judge:value")]
    assert sorted(rows) == ["base", "broken", "fair", "good", "new", "weak"]
    assert [good[f"{agent}:{field}"] for field in ("value", "counted", "expected")] == [0.8, 30, 30]
    assert good[f"{agent}:ci_low"] < 0.8 < good[f"{agent}:ci_high"]
    assert (good[f"{agent}:version"], good[f"{chat}:version"]) == ("good", "good@v1")
    assert "good@v1" in good["notes"][0]
    assert (rows["new"]["duel/j:figure"], rows["new"]["duel/j:value"]) == ("win_rate", 0.75)
    assert rows["new"][f"{chat}:value"] is None
    assert (rows["broken"][f"{agent}:value"], rows["broken"][f"{agent}:counted"]) == (None, 0)
    # Of the three pairs of models, two are in the same order and one is not.
    assert good[f"{agent}:tau:{chat}"] == pytest.approx(1 / 3)
    assert (good[f"{agent}:shared:duel/j"], good[f"{agent}:tau:duel/j"]) == (1, None)
    assert [m for m, row in rows.items() if row[f"{agent}:tied_with_best"]] == ["fair", "good"]
    assert "fair comes first, but cannot be told from good (paired" in good["warnings"][0]

    shown = invoke("results", "--across", "-m", "good", "-m", "br*", "--db", db.path).stdout
    assert all(text in shown for text in ("0.800 (", "no figure, 0 of 30", "fewer than 3 models"))
    assert "weak" not in shown
    with pytest.raises(mtjudge.InputError, match="--across goes only with"):
        db.results("turn", across=True)


def test_tau_allows_for_ties_and_needs_an_order():
    def bench(*values):
        return Headline("b", "j", "score", {str(n): {"value": v} for n, v in enumerate(values)})

    assert agreement(bench(1, 2, 3), bench(0.3, 0.1 + 0.2, 1)).tau == pytest.approx(2 / 6**0.5)
    assert agreement(bench(1, 2, 3), bench(1, 1, 1)).tau is None


def test_all_versions_has_earlier_win_rates_and_a_judge_that_failed_keeps_its_column(lab):
    for won in (3, 1):
        matches = [match_row(id_, "new", "base", int(id_ < won)) for id_ in range(4)]
        text = f"It wins {won}."
        answers = [{"question_id": id_, "choices": [{"turns": [text]}]} for id_ in range(4)]
        files = write_jsonl("new.jsonl", answers), write_jsonl("m.jsonl", matches)
        lab.db.import_files(*files, bench="duel", quiet=True)
    lab.db.import_files(rewards("r.jsonl", {"broken": None}), bench="agent", quiet=True)
    rows = {row["model"]: row for row in lab.db.results(across=True, all_versions=True)}
    assert [rows[model]["duel/j:value"] for model in ("new@v1", "new", "base")] == [0.75, 0.25, 0.5]
    assert rows["broken"]["agent/tau-bench:counted"] == 0
    rows = {row["model"]: row["duel/j:value"] for row in lab.db.results(across=True)}
    assert rows == {"base": 0.75, "broken": None, "new": 0.25}
