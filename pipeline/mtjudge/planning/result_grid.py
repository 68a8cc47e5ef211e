"""Which of a sweep's results are wanted and which are stored, at a few bytes for each. No I/O.

It has a row for each turn of each question, and a column for each lineup.
"""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping
from enum import IntEnum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mtjudge.config.definitions import Question
from mtjudge.planning.lineups import Lineups
from mtjudge.planning.samples import Samples
from mtjudge.store.keys import NOBODY, ResultKey

Mask = NDArray[np.bool_]
Cells = tuple[NDArray[np.intp], ...]
"""The rows and the columns of some results."""


class State(IntEnum):
    ABSENT = 0
    TO_REDO = 1
    UNUSABLE = 2
    OK = 3


class ResultGrid:
    def __init__(
        self, questions: Mapping[int, Question], lineups: Lineups, samples: Samples
    ) -> None:
        self.questions, self.lineups, self.samples = questions, list(lineups), samples
        self.lineups_to_store = dict(lineups)
        self.turns = [(key, turn) for key, q in questions.items() for turn in q.asked_turns]
        self.row_of = {turn: row for row, turn in enumerate(self.turns)}
        self.column_of: dict[tuple[int, ...], int] = {each: n for n, each in enumerate(lineups)}
        self.callers = np.array([each.judge_id or each.model_id for each in lineups], int)
        self.is_answer = np.array([not each.judge_id for each in lineups], bool)
        self.states = np.zeros((len(self.turns), len(lineups)), np.uint8)
        self.wanted = np.zeros(self.states.shape, bool)
        self.wanted[:] = [where is None for where in lineups.values()]
        categories = np.array([questions[key].category for key, _ in self.turns], object)
        for where in {where for where in lineups.values() if where}:
            columns = np.array([own == where for own in lineups.values()])
            self.wanted[np.ix_(np.isin(categories, where), columns)] = True
        self.picked = np.zeros(self.states.shape, bool)
        """These were chosen one by one."""
        self.ordered = np.zeros(self.states.shape, bool)
        """Where a match is played in one order, an earlier run or round chose this one."""

    @cached_property
    def answer_columns(self) -> NDArray[np.intp]:
        """For each column, the columns of the first and the last answer that it shows."""
        shown = map(self.samples.shown, self.lineups)
        ends = (answer for own in shown for answer in (own[0], own[-1]))
        columns = [self.column_of[NOBODY, model, NOBODY, sample] for model, sample in ends]
        return np.array(columns, np.intp).reshape(-1, 2)

    def pick(self, cells: Cells | Mask) -> None:
        self.picked[cells] = self.wanted[cells] = True

    def limit(self, version_id: int, question_keys: Container[int]) -> None:
        """Want a model's or a judge's results on these questions only. They are then picks."""
        columns = np.array([version_id in each[:3] for each in self.lineups])
        rows = np.array([key in question_keys for key, _ in self.turns])
        self.wanted[np.ix_(~rows, columns)] = False
        self.as_picks(columns.nonzero()[0].tolist())

    def as_picks(self, columns: list[int]) -> None:
        """Record what these columns want one by one, since no list of categories can say it."""
        self.picked[:, columns] = self.wanted[:, columns]
        self.lineups_to_store |= {self.lineups[column]: () for column in columns}

    @property
    def picks(self) -> Iterator[ResultKey]:
        return self.keys(self.picked.nonzero())

    @property
    def left(self) -> Mask:
        return self.wanted & (self.states <= State.TO_REDO)

    def cells(self, keys: Iterable[ResultKey]) -> Cells:
        """Return where these results are. Those that are no part of the sweep are left out."""
        found = ((self.row_of.get(key[:2]), self.column_of.get(key[2:])) for key in keys)
        return tuple(np.fromiter((c for c in found if None not in c), (np.intp, 2)).T)

    def keys(self, cells: Cells) -> Iterator[ResultKey]:
        for row, column in zip(*cells, strict=True):
            yield ResultKey(*self.turns[row], *self.lineups[column])

    def count(self, state: State | None = None) -> Counter[int]:
        """Count each caller's wanted results, or those of them that are in this state."""
        chosen = self.wanted if state is None else self.wanted & (self.states == state)
        counts: Counter[int] = Counter()
        for caller, number in zip(self.callers.tolist(), chosen.sum(0).tolist(), strict=True):
            counts[caller] += number
        return counts
