"""The work that is left, and the calls that were billed, against plain sets."""

import random
from collections import Counter
from itertools import permutations

import numpy as np
import pytest

from mtjudge.config.definitions import Question
from mtjudge.planning.lineups import lineups
from mtjudge.planning.result_grid import ResultGrid, State
from mtjudge.planning.work_graph import WorkGraph
from mtjudge.store.billed_calls import BilledCalls
from mtjudge.store.keys import ResultKey

MODELS, JUDGES = [1, 2, 3, 4], [8, 9]


def half_done_sweep(rng):
    """Return its grid, what it wants, and what of that is stored."""
    questions = {
        100 + n: Question(str(n), rng.choice("ab"), ("?",) * rng.randint(1, 3)) for n in range(6)
    }
    all_pairs = rng.random() < 0.5
    modes = ["single", "pairwise-all" if all_pairs else "pairwise-baseline"]
    grid = ResultGrid(questions, lineups(modes, JUDGES, MODELS, {} if all_pairs else {1: ("a",)}))
    wanted, stored = set(), {}
    for key, question in questions.items():
        pairs = [p for p in permutations(MODELS, 2) if all_pairs or 1 in p]
        shown = [(m,) for m in MODELS] + pairs * (all_pairs or question.category == "a")
        reached = {model: rng.randint(0, 3) for model in MODELS}
        for turn in question.asked_turns:
            own = [ResultKey(key, turn, 0, model) for model in MODELS]
            own += [ResultKey(key, turn, judge, *each) for judge in JUDGES for each in shown]
            wanted.update(own)
            for result in (r for r in own if all(turn <= reached[m] for m in r.model_ids)):
                stored[result] = rng.choice(list(State)) if result.judge_id else State.OK
    grid.states[grid.cells(stored)] = list(stored.values())
    return grid, wanted, {key for key, state in stored.items() if state >= State.UNUSABLE}


@pytest.mark.parametrize("seed", range(20))
def test_each_missing_result_is_handed_out_once_and_after_its_answers(seed):
    grid, wanted, stored = half_done_sweep(rng := random.Random(seed))
    graph, handed_out = WorkGraph(grid), []
    assert {c: graph.left(c) for c in MODELS + JUDGES if graph.left(c)} == Counter(
        key.caller_id for key in wanted - stored
    )
    for _ in range(2000):
        for key in graph.take(rng.choice(MODELS + JUDGES), rng.randint(1, 9)):
            turn = key.turn if key.judge_id else key.turn - 1
            shown = {ResultKey(key.question_key, turn, 0, model) for model in key.model_ids}
            assert not turn or shown <= stored.union(handed_out)
            handed_out.append(key)
            if not key.judge_id:
                graph.answered(key)
    assert sorted(handed_out) == sorted(wanted - stored)


@pytest.mark.parametrize("seed", range(10))
def test_a_sample_is_drawn_from_the_judgments_whose_answers_are_in(seed):
    grid, wanted, stored = half_done_sweep(random.Random(seed))
    ready = {
        key
        for key in wanted - stored
        if key.judge_id == 8 and all(ResultKey(*key[:2], 0, m) in stored for m in key.model_ids)
    }
    few, count = WorkGraph(grid).sample(8, 5)
    assert count == len(ready) > 5
    assert len(set(few)) >= 4
    assert set(few) <= ready == set(WorkGraph(grid).sample(8, count)[0])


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
