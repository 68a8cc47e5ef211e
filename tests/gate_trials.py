"""Seeded trials of the gate's rule. Run this file for the table in docs/methods/statistics.md."""

from collections import Counter, defaultdict

import duckdb
import numpy as np
import pyarrow

from mtjudge.analysis.gate.rules import Limit, Paired, decide, worst
from mtjudge.store.queries import scripts

CATEGORIES = 8
DIFFERENCES = """
with totals as (
    select
        [trial, judge, unnest([-1, category])] as part, '' as stratum, 1 as turns, old, new,
        1 as old_n, 1 as new_n
    from drawn
)
from _store.differences('totals', $span) order by part
"""


def graded(dice, shape, drop, noise=0.7):
    """Questions differ, and each grade is a point or so off. Rounding at random keeps the mean."""
    level = dice.uniform(6.5, 8, (shape[0], 1, shape[2]))
    return [
        np.floor(level - less + noise * dice.normal(size=shape) + dice.random(shape)).clip(1, 10)
        for less in (0, drop)
    ]


def steady(dice, shape, drop):
    """The same grades again, but for the drop."""
    old = dice.integers(6, 11, shape).astype(float)
    return old, old - np.floor(drop + dice.random(shape))


def uneven(dice, shape, drop):
    """One category is three times as noisy as the others."""
    return graded(dice, shape, drop, np.where(np.arange(shape[2]) % CATEGORIES, 0.5, 1.5))


def skewed(dice, shape, drop):
    """Most answers get 9, and one in twenty gets 3. A worse model has more of those."""
    return [9.0 - 6 * (dice.random(shape) < 0.05 + less / 6) for less in (0, drop)]


def pass_fail(dice, shape, drop):
    return [1.0 * (dice.random(shape) < 0.9 - less) for less in (0, drop)]


def differences(old, new, span):
    """Each trial, judge and category is a part of one query."""
    trial, judge, question = (each.ravel() for each in np.indices(old.shape))
    columns = {"trial": trial, "judge": judge, "category": question % CATEGORIES}
    with duckdb.connect() as db:
        db.execute(scripts("macros")["statistics"] + scripts("macros")["scoring"])
        db.execute("create schema _store")
        [macro] = [
            each
            for each in duckdb.extract_statements(scripts("macros")["_store.paired"])
            if "macro _store.differences" in each.query
        ]
        db.execute(macro)
        db.register("drawn", pyarrow.table(columns | {"old": old.ravel(), "new": new.ravel()}))
        return db.sql(DIFFERENCES, params={"span": span}).to_arrow_table().to_pylist()


def verdicts(draw, questions, judges, trials, drop=0.0, first_category_drop=0.0):
    """Return the share of each verdict. `drop` is in units of the usual `max_drop`."""
    limit = Limit(1 / 30, 1, 1) if draw is pass_fail else Limit(0.3, 9, 1)
    in_first = np.arange(questions) % CATEGORIES == 0
    drops = drop * limit.max_drop + first_category_drop * in_first
    grades = draw(np.random.default_rng(0), (trials, judges, questions), drops)
    by_trial = defaultdict(lambda: defaultdict(list))
    for row in differences(*grades, limit.span):
        trial, judge, category = row["part"]
        by_trial[trial][judge].append(row | {"part": str(category)})
    found = Counter()
    for own in by_trial.values():
        decisions = decide([Paired(limit, rows[0], rows[1:]) for rows in own.values()], True)
        found[worst(rule.outcome for each in decisions for rule in each.rules)] += 1
    return {verdict: found[verdict] / trials for verdict in ("pass", "inconclusive", "fail")}


if __name__ == "__main__":
    print("grades, questions, judges; unchanged fails, passes; twice max_drop passes, fails")
    for draw in (graded, uneven, skewed, pass_fail):
        for questions in (10, 16, 24, 80, 400):
            for judges in (1, 3):
                same, worse = (verdicts(draw, questions, judges, 1000, drop) for drop in (0, 2))
                shares = same["fail"], same["pass"], worse["pass"], worse["fail"]
                print(draw.__name__, questions, judges, *(f"{share:.2%}" for share in shares))
    print("a category falls by five: grades, its questions, judges, verdicts")
    for draw in (steady, graded):
        for size in (2, 3, 5, 10):
            for judges in (1, 3):
                found = verdicts(draw, size * CATEGORIES, judges, 400, first_category_drop=5)
                print(draw.__name__, size, judges, found)
