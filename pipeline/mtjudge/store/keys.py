"""The identity of a result: which question and turn, judged by whom, of which models and sample."""

from typing import NamedTuple

NOBODY = 0
"""The version id that stands for no judge, or no opponent."""

Conversation = tuple[int, int, int]
"""A question key, the id of the model that answers, and the sample."""


class Lineup(NamedTuple):
    """The versions behind a result. With no judge it is an answer, and with no opponent a grade.

    In a verdict the model is shown first, so each pair of models has two lineups for
    each sample.
    """

    judge_id: int
    model_id: int
    opponent_id: int = NOBODY
    sample: int = 1


class ResultKey(NamedTuple):
    """The primary key of a result. Its fields are the first columns of each table of results."""

    question_key: int
    turn: int
    judge_id: int
    model_id: int
    opponent_id: int = NOBODY
    sample: int = 1

    @property
    def version_ids(self) -> tuple[int, int, int]:
        return self.judge_id, self.model_id, self.opponent_id

    @property
    def caller_id(self) -> int:
        """The model or judge that is called for this result."""
        return self.judge_id or self.model_id

    @property
    def model_ids(self) -> tuple[int, ...]:
        return (self.model_id, self.opponent_id) if self.opponent_id else (self.model_id,)
