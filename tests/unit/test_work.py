"""The work that is left, and the calls that were billed, against plain sets."""

import random
from collections import Counter
from itertools import permutations, product

import numpy as np
import pytest

from mtjudge.config.definitions import Question
from mtjudge.planning.lineups import lineups
from mtjudge.planning.result_grid import ResultGrid, State
from mtjudge.planning.samples import Samples
from mtjudge.planning.work_graph import WorkGraph
from mtjudge.store.billed_calls import BilledCalls
from mtjudge.store.keys import ResultKey

MODELS, JUDGES = [1, 2, 3, 4], [8, 9]


def answers(key, counts):
    """The answers of its own turn that a result is about."""
    in_turn = {m: [*range(1, counts[m] + 1)] * 3 for m in key.model_ids}
    return {ResultKey(*key[:2], 0, m, 0, own[key.sample - 1]) for m, own in in_turn.items()}


def half_done_sweep(rng):
    """Return its grid, what it wants, and what of that is stored."""
    questions = {
        100 + n: Question(str(n), rng.choice("ab"), ("?",) * rng.randint(1, 3)) for n in range(6)
    }
    all_pairs = rng.random() < 0.5
    modes = ["single", "pairwise-all" if all_pairs else "pairwise-baseline"]
    counts = {model: rng.randint(1, 3) for model in MODELS}
    baselines, samples = {} if all_pairs else {1: ("a",)}, Samples(counts)
    grid = ResultGrid(questions, lineups(modes, JUDGES, MODELS, baselines, samples), samples)
    wanted, stored = set(), {}
    for key, question in questions.items():
        pairs = [p for p in permutations(MODELS, 2) if all_pairs or 1 in p]
        shown = [(m, 0) for m in MODELS] + pairs * (all_pairs or question.category == "a")
        reached = {(model, n): rng.randint(0, 3) for model in MODELS for n in (1, 2, 3)}
        lineups_ = [(0, m, 0) for m in MODELS] + [(j, *each) for j in JUDGES for each in shown]
        for turn, (judge, model, opponent) in product(question.asked_turns, lineups_):
            for sample in range(1, max(counts[model], counts.get(opponent, 0)) + 1):
                wanted.add(result := ResultKey(key, turn, judge, model, opponent, sample))
                if all(turn <= reached[a.model_id, a.sample] for a in answers(result, counts)):
                    stored[result] = rng.choice(list(State)) if judge else State.OK
    grid.states[grid.cells(stored)] = list(stored.values())
    return grid, wanted, {key for key, state in stored.items() if state >= State.UNUSABLE}


@pytest.mark.parametrize("seed", range(20))
def test_each_missing_result_is_handed_out_once_and_after_its_answers(seed):
    grid, wanted, stored = half_done_sweep(rng := random.Random(seed))
    graph, handed_out = WorkGraph(grid), []
    assert {c: graph.left(c) for c in MODELS + JUDGES if graph.left(c)} == Counter(
        key.caller_id for key in wanted - stored
    )
    for _ in range(3000):
        for key in graph.take(rng.choice(MODELS + JUDGES), rng.randint(1, 9)):
            turn = key.turn if key.judge_id else key.turn - 1
            shown = answers(key._replace(turn=turn), grid.samples)
            assert not turn or shown <= stored.union(handed_out)
            handed_out.append(key)
            if not key.judge_id:
                graph.answered(key)
    assert sorted(handed_out) == sorted(wanted - stored)


@pytest.mark.parametrize("seed", range(10))
def test_a_sample_is_drawn_from_the_judgments_whose_answers_are_in(seed):
    grid, wanted, stored = half_done_sweep(random.Random(seed))
    ready = {
        key for key in wanted - stored if key.judge_id == 8 and answers(key, grid.samples) <= stored
    }
    few, count = WorkGraph(grid).sample(8, 5)
    assert count == len(ready) > 5
    assert len(set(few)) >= 4
    assert set(few) <= ready == set(WorkGraph(grid).sample(8, count)[0])


def test_what_waits_for_an_unusable_answer_is_not_ready():
    samples = Samples({1: 1})
    wanted = lineups(["single"], [8], [1], {}, samples)
    grid = ResultGrid({100: Question("1", "a", ("?", "?"))}, wanted, samples)
    ready = {}
    for state in (State.ABSENT, State.UNUSABLE, State.OK):
        grid.states[grid.cells([ResultKey(100, 1, 0, 1)])] = state
        ready[state] = [WorkGraph(grid).has_ready(caller) for caller in (1, 8)]
    assert list(ready.values()) == [[True, False], [False, False], [True, True]]


def test_every_billed_call_is_found_with_its_runs_and_no_other_is():
    rng = random.Random(0)
    ids = [f"{rng.getrandbits(128):032x}" for _ in range(30_000)]
    old, new, never = ids[:2000], ids[1000:26_000], ids[26_000:]
    billed = BilledCalls(np.array([int(id_[:10], 16) * 2**24 + 7 for id_ in old], np.uint64))
    for id_ in new:
        billed.add(id_, 9)

    found = {id_: sorted(runs) for id_, runs in billed.find(ids).items()}

    runs = {7: set(old), 9: set(new)}
    assert found == {id_: [n for n in runs if id_ in runs[n]] for id_ in {*old, *new}}
    assert billed.find(never) == billed.find([]) == {}
