"""Adaptive pairing without the engine, on a database that the test fills."""

from collections import Counter
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from benchmarks.tournaments import simulated

from mtjudge.analysis.ratings.fit import fit_ratings
from mtjudge.planning.adaptive.tournament import Tournament, matches_left, next_round
from mtjudge.store.instances import open_empty
from mtjudge.store.keys import ResultKey
from mtjudge.store.reader import Reader
from mtjudge.store.records import Rater, ResultRecord
from mtjudge.store.schema import renew_names
from mtjudge.store.writer import Writer

BENCH, JUDGE, MODELS, QUESTIONS = 90, 91, range(1, 7), range(-10, 20)
OUTCOMES = simulated(np.linspace(0, 2, 7), len(QUESTIONS), 0)
FIFTH = Tournament(BENCH, JUDGE, MODELS[:5], QUESTIONS, share=0.2, width=None, seed=0)


@pytest.fixture(scope="module")
def connection():
    with open_empty() as db:
        db.execute(
            "insert into _store.definitions (id, kind, name, version, created_at, definition,"
            " is_current) select n, if(n = 90, 'bench', 'model'), 'm' || n, 1,"
            """ now(), '{"defaults": {"weighted": false}}', true from range(92) t(n);"""
            "insert into _store.questions"
            " select n, n, '', ['?'], [], null, [], [], 1, null, null, null, null, null"
            " from range(-10, 20) t(n);"
            "insert into _store.bench_questions select 90, n, n, [], null, null"
            " from range(-10, 20) t(n)"
        )
        renew_names(db)
        yield db


class Store:
    def __init__(self, connection):
        self.db, self.reader, self.writer = connection, Reader(connection), Writer(connection)
        self.clear()

    def clear(self):
        self.db.execute("delete from _store.results; delete from _store.run_picks")
        answers = [
            ResultRecord(ResultKey(q, 1, 0, m), "ok", text="!") for q in QUESTIONS for m in MODELS
        ]
        self.writer.add_results(answers)

    def pick(self, matches):
        self.writer.add_picks(1, [ResultKey(*key) for match in matches for key in orders(match)])

    def play(self, matches):
        def verdict(key):
            choice = {1: "first", 0.5: "tie", 0: "second"}[OUTCOMES[key[0], key[3], key[4]]]
            return ResultRecord(ResultKey(*key), "ok", choice=choice, weight=1)

        self.writer.add_results([verdict(key) for match in matches for key in orders(match)])

    def run(self, tournament):
        tried = set()
        while matches := next_round(self.reader, tournament, tried):
            assert len(tried | {*matches}) == len(tried) + len(matches)
            tried |= {*matches}
            self.pick(matches)
            self.play(matches[::-1])
        return tried


def orders(match):
    key, turn, one, other = match
    return (key, turn, JUDGE, one, other), (key, turn, JUDGE, other, one)


@pytest.fixture
def store(connection):
    return Store(connection)


def test_a_share_is_spent_exactly_and_a_killed_run_ends_the_same(store):
    assert matches_left(store.reader, FIFTH) == len(unbroken := store.run(FIFTH)) == 60
    assert (matches_left(store.reader, FIFTH), store.run(FIFTH)) == (0, set())
    store.clear()
    first = next_round(store.reader, FIFTH, set())
    assert first != next_round(store.reader, replace(FIFTH, seed=-1), set())
    store.pick(first)
    store.play(first[:3])
    assert matches_left(store.reader, FIFTH) == 57
    assert {*first[:3]} | store.run(FIFTH) == unbroken


def test_only_failed_and_absent_orders_are_played_again(store):
    failed, half, unparsed = ((key, 1, 1, 2) for key in range(3))
    store.writer.add_results(
        [
            ResultRecord(ResultKey(*orders(failed)[0]), "failed"),
            ResultRecord(ResultKey(*orders(half)[1]), "ok", choice="tie"),
            ResultRecord(ResultKey(*orders(unparsed)[0]), "unparsed"),
        ]
    )
    assert matches_left(store.reader, FIFTH) == 59
    assert next_round(store.reader, FIFTH, set()) == [failed, half]
    assert not {failed, half, unparsed} & {*next_round(store.reader, FIFTH, {failed, half})}


def test_a_match_needs_both_answers_and_a_model_without_any_keeps_its_part(store):
    store.db.execute("delete from _store.results where model_id = 2 or question_key < 0")
    played = store.run(FIFTH)
    assert all(key >= 0 and 2 not in pair for key, _, *pair in played)
    assert (len(played), matches_left(store.reader, FIFTH)) == (48, 12)


def test_after_all_pairs_only_a_new_model_plays(store):
    store.play([(key, 1, *pair) for key in QUESTIONS for pair in combinations(MODELS[1:], 2)])
    assert store.run(replace(FIFTH, model_ids=MODELS[1:])) == set()
    more = replace(FIFTH, model_ids=MODELS)
    assert matches_left(store.reader, more) == 15
    assert Counter(match[2] for match in store.run(more)) == {1: 15}


def test_a_width_is_reached_as_results_would_show_it(store):
    tournament = replace(FIFTH, share=None, width=350)
    assert matches_left(store.reader, tournament) == 300
    assert len(store.run(tournament)) < 150
    ratings = fit_ratings(store.reader, Rater(BENCH, JUDGE, "", False, 0))
    assert max(each.rating_high - each.rating_low for each in ratings) <= 350
    assert matches_left(store.reader, tournament) == 0


def test_a_plan_needs_nothing_stored(store):
    unknown = Tournament(70, 71, [72, 73, 74], [500, 501], 0.5, None, 0, {500: [1, 2], 501: [2]})
    assert (matches_left(store.reader, unknown), store.run(unknown)) == (4, set())
    assert matches_left(store.reader, replace(unknown, model_ids=[72], turns={})) == 0
