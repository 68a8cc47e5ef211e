"""Intervals and rankings against a known truth, in many seeded trials. Each takes seconds."""

import math
from itertools import combinations

import numpy as np
import pyarrow
import pytest
from benchmarks import tournaments
from benchmarks.tournaments import adaptive, all_pairs, fit, simulated
from scipy import stats

from mtjudge.analysis.against import Pair, Pairing, decide
from mtjudge.analysis.comparison import Gate
from mtjudge.analysis.ratings import bradley_terry
from mtjudge.analysis.selection import select
from mtjudge.analysis.significance import p_value
from mtjudge.store.connections import open_to_read, open_to_write
from mtjudge.store.reader import reading
from mtjudge.store.schema import renew_names
from support import grade_row

ELO = 400 / math.log(10)
PAIRED = """
with pairs as (
    select
        [trial::varchar, unnest(['', category])] as part, question_key, turn, old, new,
        1 as sample, 1 as old_weight, 1 as new_weight
    from drawn join _store.questions on question_id = id::varchar
),
totals as (from _store.question_totals('pairs', 1, true))
from _store.differences('totals', 9) order by part
"""


def test_intervals_cover_the_truth_with_correlated_turns():
    dice, strengths = np.random.default_rng(0), np.linspace(-1, 1, 6)
    pairs = np.array(list(combinations(range(6), 2)))
    question, pair = (grid.ravel().repeat(2) for grid in np.indices((80, len(pairs))))
    model, opponent = pairs[pair].T
    covered = []
    for _ in range(250):
        # The difference of two Gumbel draws is logistic, so Bradley-Terry holds exactly. A model
        # keeps its draw against every opponent, and mostly for the second turn too.
        luck = dice.gumbel(size=(80, 6, 2))
        luck[..., 1] = np.where(dice.random((80, 1)) < 0.7, luck[..., 0], luck[..., 1])
        shown = (strengths[:, None] + luck)[question, :, np.arange(len(question)) % 2]
        won = np.choose(model, shown.T) > np.choose(opponent, shown.T)
        played = model, opponent, question, 1.0 * won, np.ones(len(won)), np.empty((0, 0))
        found = bradley_terry.fit(bradley_terry.Contests(*played), rounds=400)
        covered += [(found.low < 1000 + ELO * strengths) & (1000 + ELO * strengths < found.high)]
    assert 0.93 <= np.mean(covered) <= 0.97


def test_ratings_keep_the_scale_of_all_pairs_and_their_intervals_cover():
    qualities = np.linspace(0, 2.5, 8)
    truth = fit(many := simulated(qualities, 20_000, 100), all_pairs(many), rounds=1).rating
    fits = []
    for seed in range(70):
        outcomes = simulated(qualities, 60, seed)
        fits.append(fit(outcomes, np.vstack(adaptive(outcomes, 0.25, seed)), rounds=400))
    slope = np.polyfit(truth, np.mean([each.rating for each in fits], axis=0), 1)[0]
    assert slope == pytest.approx(1, abs=0.04)
    assert 0.93 <= np.mean([(each.low < truth) & (truth < each.high) for each in fits]) <= 0.97


def test_real_verdicts_are_ranked_from_30_percent_of_their_matches(data):
    outcomes = tournaments.recorded(data / "dense_pairs/h2o_15x60.csv")
    full = fit(outcomes, all_pairs(outcomes), rounds=1).rating
    ratings = [fit(outcomes, np.vstack(adaptive(outcomes, 0.3, n)), 1).rating for n in range(20)]
    # The mean of 20 seeds is good to about 0.001. The benchmark plays 200.
    assert np.mean([stats.spearmanr(each, full).statistic for each in ratings]) >= 0.988


@pytest.mark.parametrize("lengths", [[2], [1, 1, 2, 3, 6]], ids=["two turns", "mixed turns"])
def test_with_correlated_turns_intervals_cover_and_equal_models_seldom_fail(lab, lengths):
    counts = np.resize(lengths, 80)
    lab.take([grade_row(n, 5, turn=int(counts[n]), category=str(n % 8)) for n in range(80)])
    dice, trials = np.random.default_rng(0), 2000
    shape = (2, trials, 80, max(lengths))
    latent = dice.normal(6, 1.5, (trials, 80, 1)) + dice.normal(0, 1.2, (*shape[:3], 1))
    old, new = np.clip(np.round(latent + dice.normal(0, 0.8, shape)), 1, 10)
    trial, question, turn = np.indices(shape[1:])
    drawn = {"trial": trial, "id": question, "turn": turn + 1, "old": old, "new": new}
    asked = turn < counts[question]
    with open_to_read(lab.db.path) as connection:
        connection.register("drawn", pyarrow.table({k: v[asked] for k, v in drawn.items()}))
        rows = connection.sql(PAIRED).to_arrow_table().to_pylist()
    rows = [row | {"p_value": p_value(row, 9), "expected": row["turns"]} for row in rows]
    assert 0.93 <= np.mean([row["ci_low"] < 0 < row["ci_high"] for row in rows[::9]]) <= 0.97
    for per_category in (False, True):
        gate = Gate(0, per_category, 1)
        outcomes = [
            gate.decide(rows[n], rows[n + 1 : n + 9], 80)[0] for n in range(0, len(rows), 9)
        ]
        assert 0.01 < outcomes.count("fail") / trials <= 0.05


def store(lab, scores):
    """The axes are judge (with ids from 1000), model (from 2000), question, turn and sample."""
    judges, models, questions, turns, _ = scores.shape
    lab.take([grade_row(n, 5, turn=turns) for n in range(questions)])
    places = zip(("judge", "model", "id", "turn", "sample"), np.indices(scores.shape), strict=True)
    drawn = {name: place.ravel() for name, place in places} | {"score": scores.ravel()}
    with open_to_write(lab.db.path) as connection:
        connection.register("drawn", pyarrow.table(drawn))
        connection.execute(f"""
            delete from _store.results;
            insert into _store.definitions select d.* replace (range as id, 'n' || range as name)
            from _store.definitions as d, range(1000, {2000 + models})
            where if(range < 2000, kind = 'judge' and range < {1000 + judges}, kind = 'model');
            insert into _store.results by name select
                question_key, turn + 1 as turn, 1000 + judge as judge_id, 2000 + model as model_id,
                0 as opponent_id, sample + 1 as sample, sample + 1 as model_sample, score,
                'ok' as status, false as truncated
            from drawn join _store.questions on question_id = id::varchar
        """)
        renew_names(connection)


def differences(lab, judges, pairs):
    """Each judge stands for a batch of trials, and one query pairs all its models."""
    with reading(lab.db.path) as reader:
        versions, selection = reader.versions().by_id, select(reader, 1)
        for judge in range(1000, 1000 + judges):
            found = Pairing(reader, versions[1], versions[judge], selection).differences(
                [Pair(n, 2000 + old, 2000 + new) for n, (old, new) in enumerate(pairs)], "grades"
            )
            yield from (found[n] for n in range(len(pairs)))


def drawn_scores(judges, trials, models, questions, turns, samples):
    """Each question has an effect on all of a trial, and one on each model. Samples add noise."""
    dice = np.random.default_rng(0)
    shape = (judges, trials, models, questions, turns, samples)
    scores = 5.5 + dice.normal(0, 0.8, (judges, trials, 1, questions, 1, 1))
    scores = scores + dice.normal(0, 0.4, (*shape[:4], 1, 1)) + dice.normal(0, 0.7, shape)
    return scores.reshape(judges, trials * models, *shape[3:])


@pytest.mark.parametrize(("samples", "turns"), [(1, 2), (3, 2), (10, 1)])
def test_scores_and_differences_from_a_base_cover_the_truth(lab, samples, turns):
    scores = drawn_scores(4, 200, 2, 8, turns, samples)
    scores[:, 1::2] += 0.4
    store(lab, scores)
    truth = "5.5 + 0.4 * (model[2:]::int % 2)"
    [(count, most, covered)] = lab.sql(
        f"select count(*), max(samples), avg(({truth} between ci_low and ci_high)::int) from scores"
    )
    assert (count, most) == (1600, samples)
    assert 0.93 <= covered <= 0.97
    rows = differences(lab, 4, [(n, n + 1) for n in range(0, 400, 2)])
    assert 0.93 <= np.mean([row["ci_low"] < 0.4 < row["ci_high"] for row in rows]) <= 0.97


def test_of_48_models_equal_to_the_base_seldom_is_any_called_better(lab):
    store(lab, drawn_scores(15, 20, 49, 8, 1, 1))
    pairs = [(base, base + n) for base in range(0, 20 * 49, 49) for n in range(1, 49)]
    trials = np.reshape(list(differences(lab, 15, pairs)), (300, 48))
    for rows in trials:
        decide(rows)
    assert 0 < np.mean([any(row["better"] for row in rows) for rows in trials]) <= 0.06
    # Without the correction, most trials would have a winner.
    assert np.mean([any(row["ci_low"] > 0 for row in rows) for rows in trials]) > 0.3
