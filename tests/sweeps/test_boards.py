"""What a board rests on, and what it says that it leaves out."""

import math
import random
import shutil

import pytest

from mtjudge.cli.options import Format
from mtjudge.cli.render.leaderboard import print_results
from mtjudge.simulator import Completion
from support import THREE, answer_rows, error, grade_row, match_row, pair_row, write_jsonl

BOTH = ["single", "pairwise-all"]
REMARKS = "warnings", "notes"


@pytest.fixture
def printed(capsys):
    def show(rows):
        capsys.readouterr()
        print_results(rows, Format.TABLE)
        return capsys.readouterr().out

    return show


def counts(rows):
    return {(r["graded"], r["expected"], r["matches"], r["matches_expected"]) for r in rows}


@pytest.mark.parametrize("change", [{"models": THREE[1:]}, {"questions": {"limit": 12}}])
def test_a_runs_figures_are_those_that_it_would_have_alone(lab, empty_database, change):
    lab.many_questions(30)
    lab.run(models=THREE, modes=BOTH)
    keys = {"models": THREE, "modes": BOTH} | change
    rows = lab.run(**keys).results
    assert sum(row["rating"] for row in rows) / len(rows) == pytest.approx(1000)
    if len(rows) == 2:
        odds = rows[0]["win_rate"] / rows[1]["win_rate"]
        assert rows[0]["rating"] == pytest.approx(1000 + 200 * math.log10(odds), abs=0.01)
    shutil.copyfile(empty_database, lab.db.path)
    for row, alone in zip(rows, lab.run(**keys).results, strict=True):
        assert [row.pop(n) for n in REMARKS] == [alone.pop(n) for n in REMARKS]
        assert row == pytest.approx(alone)


def test_a_runs_turns_and_categories_are_of_its_questions(lab):
    lab.run(models=THREE[:2], modes=BOTH)
    run = lab.run(models=THREE[:2], modes=BOTH, questions={"ids": [3]})
    grade = "select score from grades where question_id = '3' and model = 'fair' order by turn"
    (first,), (second,) = lab.sql(grade)
    [row] = [row for row in run.results if row["model"] == "fair"]
    assert (row["turn1"], row["turn2"]) == (first, second)
    [_, row] = [row for row in lab.db.results("turn", run=2) if row["model"] == "fair"]
    assert (row["change"], row["paired"]) == (second - first, 1)
    assert {row["category"] for row in lab.db.results("category", run=2)} == {"math"}
    assert counts(lab.db.results()) == {(8, 8, 8, 8)}
    assert lab.sql("select distinct matches, expected from run_win_rates") == [(8, 8)]


def test_a_complete_run_of_some_questions_reads_as_complete(lab, printed):
    lab.questions([{"question_id": n, "turns": [f"Q{n}?", "Why?"]} for n in range(80)])
    run = lab.run(models=THREE[:2], modes=BOTH, questions={"limit": 8})
    for rows in (run.results, lab.db.results(), lab.db.results("category")):
        said = printed(rows)
        assert (said.count("16 of 16"), "of 160" in said) == (4, False)
        assert said.count("For these figures, 8 of the 80 questions were asked for.") == 1
    assert lab.sql("select distinct graded, expected, wanted from scores") == [(16, 160, 16)]
    assert lab.sql("select distinct matches, expected, wanted from win_rates") == [(16, 160, 16)]


def test_what_was_asked_for_and_failed_still_counts(lab):
    lab.script("weak", lambda p: error(400) if "bakery" in p.text else None)
    lab.run(models=THREE[:2], modes=BOTH, questions={"categories": ["writing"]})
    later = lab.run(models=THREE[:2], questions={"categories": ["math"]})
    assert counts(later.results) == {(2, 2, 0, 0)}
    assert counts(rows := lab.db.results()) == {(6, 6, 2, 4), (4, 6, 2, 4)}
    assert rows[0]["notes"] == [
        "For these scores, 3 of the 4 questions were asked for.",
        "For these matches, 2 of the 4 questions were asked for.",
    ]


def test_adaptive_pairing_expects_the_matches_that_it_chose(lab):
    keys = {"models": THREE, "modes": ["pairwise-adaptive"], "adaptive": {"share": 0.5}}
    for rows in (lab.run(**keys).results, lab.run(**keys).results, lab.db.results()):
        assert sum(r["matches"] for r in rows) == sum(r["matches_expected"] for r in rows) == 24


def test_a_board_names_a_model_that_a_later_import_hid(lab, printed):
    def take(word, score):
        answers = write_jsonl("ft.jsonl", [r | {"model_id": "ft"} for r in answer_rows(word)])
        grades = write_jsonl("j.jsonl", [grade_row(1, score, j, model="ft") for j in "jk"])
        lab.db.import_files(answers, grades, bench="small.jsonl")
        return printed(lab.db.results())

    assert "hidden" not in take("One", 3)
    line = "Other versions are hidden: ft@v1. See `mtjudge results --all-versions`."
    assert take("Two", 8).count(line) == 1
    said = printed(lab.db.results(all_versions=True))
    assert ("ft@v1" in said, "hidden" in said) == (True, False)


def test_a_board_names_hidden_versions_of_its_judge_and_bench(lab):
    def hidden(**options):
        return " ".join(lab.db.results(**options)[0]["notes"])

    lab.one_question("Q1?")
    lab.run()
    lab.many_questions(2)
    run = lab.run(judges=[{"model": "sim-openai/judge", "revision": "b"}])
    assert run.results[0]["notes"] == []
    assert "hidden: small@v1." in hidden()
    lab.run(judges=[{"model": "sim-openai/judge", "revision": "c"}, "sim-openai/judge2"])
    assert "hidden: judge@v2, small@v1." in hidden()
    assert hidden(judge="judge2") == ""


def planted(is_lost, models="ab", lost=-1):
    """Grades for 60 questions, of which the first are the hardest, in three categories."""
    dice = random.Random(0)
    return [
        grade_row(n, lost if is_lost(model, n) else score, model=model, category="xyz"[n % 3])
        for model in models
        for n in range(60)
        if (score := 2 + n // 10 + dice.randint(0, 2)) and (lost or not is_lost(model, n))
    ]


@pytest.mark.parametrize(
    ("rows", "sign"),
    [
        (
            planted(lambda model, n: model == "b" and n < 20, lost=None),
            "b (the other models do worse on the missing turns).",
        ),
        (
            planted(lambda model, n: model == "b" and n % 4 == 0),
            "b (the judge's reply was unusable on 15 of 60 questions, "
            "and for the other models on 0 of 60).",
        ),
        (
            planted(lambda _, n: n % 6 == 0, models="a"),
            "a (10 of 20 questions in x have a gap, and 0 of 40 elsewhere).",
        ),
    ],
    ids=["hard questions", "one model", "one category"],
)
def test_gaps_that_are_not_at_random_are_the_first_warning(lab, printed, rows, sign):
    lab.take(rows)
    line = f"Grades are missing, and not at random, so scores can mislead: {sign}"
    assert printed(lab.db.results()).split("\n\n")[2] == line
    assert lab.db.results("category")[0]["warnings"] == [line]
    if sign.startswith("b"):
        assert lab.db.compare("a", "b")[0]["warnings"] == [line]


def test_a_judge_that_fails_on_long_answers_is_found_out(lab):
    lab.many_questions(40)
    lab.script("weak", lambda p: Completion("So long. " * 50 if "Q1" in p.text else "No."))
    lab.script("judge", lambda p: error(400) if "So long." in p.text else None)
    lab.run(questions={"ids": [*range(39, -1, -1)]})
    [line] = lab.db.results()[0]["warnings"]
    assert "weak (those answers average 4" in line


def test_matches_that_are_not_missing_at_random_are_warned_of(lab):
    rows = [match_row(n, "a", "b", n % 2, judge="old") for n in range(30)]
    said = ["error", "model_1"] * 15
    lab.take(rows + [pair_row(n, said[n], said[n], model_1="a", model_2="b") for n in range(30)])
    first = lab.db.results(judge="j")[0]["warnings"][0]
    assert first.startswith("Matches are missing, and not at random")
    assert "a (old gave the missing ones 0.00, and the rest 1.00)" in first


def test_gaps_at_random_and_an_outage_are_not_said_to_mislead(lab):
    dice = random.Random(0)
    rows = [r | {"judge": "whole"} for r in planted(lambda *_: False, "abc")]
    rows += [r | {"judge": "outage"} for r in planted(lambda m, n: m == "b" and n % 2, "abc", None)]
    for judge in range(3):
        rows += [r | {"judge": f"j{judge}"} for r in planted(lambda *_: dice.random() < 0.2, "abc")]
    lab.take(rows)
    said = " ".join(line for row in lab.db.results() for line in row["warnings"])
    assert ("uneven" in said, "not at random" in said) == (True, False)
