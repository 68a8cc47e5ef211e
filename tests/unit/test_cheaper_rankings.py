"""One order for each match, and drawn questions, against recorded verdicts and grades."""

import csv
import os
from collections import Counter
from itertools import permutations
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from mtjudge import InputError, Sweep
from mtjudge.analysis.ratings.bradley_terry import Contests, fit
from mtjudge.benches.bench import select
from mtjudge.config.definitions import Question
from mtjudge.config.schema import Selection
from mtjudge.planning.orders import want_one_order
from mtjudge.planning.result_grid import ResultGrid
from mtjudge.planning.samples import Samples
from mtjudge.store.keys import Lineup
from support import read_jsonl

DATA = Path(os.environ.get("MTJUDGE_DATA", "absent"))
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="MTJUDGE_DATA is not set")
JUDGE = 99


def bench(categories):
    return {n: Question(str(n), category, ("?",)) for n, category in categories.items()}


def drawn(questions, **keys):
    return list(select(questions, Selection(**keys), "here"))


def played(questions, models, seed):
    """Return the question, first and second model of each verdict. Names seed the coins."""
    names = {n: SimpleNamespace(name_in_calls=f"{n}-{seed}", number=1) for n in models}
    sweep = SimpleNamespace(one_order_judges={JUDGE}, versions=SimpleNamespace(by_id=names))
    lineups = dict.fromkeys(Lineup(JUDGE, *pair) for pair in permutations(models, 2))
    want_one_order(sweep, grid := ResultGrid(questions, lineups, Samples()))
    return {(key.question_key, key.model_id, key.opponent_id) for key in grid.picks}


def recorded_verdicts():
    with (DATA / "dense_pairs/qlora_vicuna_8x80.csv").open() as file:
        rows = list(csv.reader(file))[1:]
    ids = {name: n for n, name in enumerate(sorted({row[1] for row in rows}), 1)}
    points = {"first": 1, "tie": 0.5, "second": 0}
    found = {(int(q), ids[one], ids[other]): points[winner] for q, one, other, winner in rows}
    return {(q, a, b): value for (q, a, b), value in found.items() if (q, b, a) in found}


def fitted(verdicts, rounds=1):
    question, first, second = np.array(list(verdicts)).T
    points = np.array(list(verdicts.values()), float)
    question = np.unique(question, return_inverse=True)[1]
    rest = np.ones(len(points)), np.empty((len(points), 0))
    return fit(Contests(first - 1, second - 1, question, points, *rest), rounds)


def draw_errors(size, seeds):
    rows = [r for r in read_jsonl(DATA / "lmsys_judgments/gpt-4_single.jsonl") if r["score"] > 0]
    models = {name: n for n, name in enumerate({row["model"] for row in rows})}
    sums, counts = np.zeros((2, 161, len(models)))
    for row in rows:
        sums[row["question_id"], models[row["model"]]] += row["score"]
        counts[row["question_id"], models[row["model"]]] += 1
    questions = bench({n: str((n - 1) // 10) for n in range(81, 161)})
    draws = (drawn(questions, draw=size, seed=seed) for seed in range(seeds))
    return np.array(
        [sums[d].sum(0) / counts[d].sum(0) - sums.sum(0) / counts.sum(0) for d in draws]
    )


@pytest.mark.parametrize("categories", ["abc", "abcdefgh"])
def test_no_model_goes_first_throughout_a_category_and_a_trial_has_the_same_orders(categories):
    questions = bench(dict(enumerate(categories * 4)))
    whole = played(questions, [1, 2, 3], seed=0)
    assert {*Counter((questions[q].category, a, b) for q, a, b in whole).values()} == {2}
    assert played(dict(list(questions.items())[:5]), [1, 3], seed=0) < whole


@needs_data
def test_one_order_stays_within_nine_elo_of_all_verdicts():
    verdicts, questions = recorded_verdicts(), bench({n: str((n - 1) // 10) for n in range(1, 81)})
    assert len(verdicts) == 2 * 2227
    halves = (played(questions, range(1, 9), seed) & verdicts.keys() for seed in range(30))
    ratings = np.array([fitted({key: verdicts[key] for key in half}).rating for half in halves])
    assert 0 < np.sqrt(np.mean((ratings - fitted(verdicts).rating) ** 2)) < 9


def test_a_draw_is_even_and_kept_by_a_larger_one_and_by_moved_rows():
    questions = bench(dict(enumerate("a" * 30 + "b" * 10 + "c" * 2)))
    few, more = (drawn(questions, draw=size, seed=7) for size in (6, 12))
    assert Counter(questions[key].category for key in more) == {"a": 5, "b": 5, "c": 2}
    assert few == more[:6] == drawn(dict(reversed(questions.items())), draw=6, seed=7)
    assert few == drawn(questions, draw=12, seed=7, limit=6) != drawn(questions, draw=6, seed=8)
    assert few == [12, 41, 31, 16, 40, 34]  # Another draw would pay for other questions.
    assert len(drawn(questions, draw=100)) == 42
    assert {questions[drawn(questions, draw=1, seed=n)[0]].category for n in range(20)} == {*"abc"}


def test_a_seed_without_a_draw_is_refused():
    with pytest.raises(InputError, match="'seed' goes with 'draw'"):
        Sweep(models=["openai/a"], judges=["openai/b"], questions={"limit": 5, "seed": 1})


@needs_data
def test_half_the_questions_give_scores_within_a_quarter_of_a_point():
    assert np.sqrt(np.mean(draw_errors(40, 200) ** 2)) == pytest.approx(0.24, abs=0.025)
