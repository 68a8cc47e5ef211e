"""Stored results that a sweep replaces, because what they showed or read has changed."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from mtjudge.display import counted
from mtjudge.errors import InputError, some
from mtjudge.planning.bound_sweep import BoundSweep
from mtjudge.planning.result_grid import ResultGrid
from mtjudge.store.keys import ResultKey
from mtjudge.store.reader import Reader


class Outdated(NamedTuple):
    of_other_samples: list[ResultKey]
    """In these verdicts a model reused a sample, where it now has another to show."""
    of_other_columns: list[ResultKey]
    """These read a column that has been edited since, or show an answer that did."""
    of_shorter_conversations: list[ResultKey]
    """These grades are for the whole of a conversation that has gone on since."""
    left_out: list[str]
    """These models lose results to edited columns, and are not in the sweep to get new ones."""
    stale_judges: list[str]
    """These are not in the sweep, so their results stay as the earlier columns made them."""

    @property
    def keys(self) -> list[ResultKey]:
        return [*self.of_other_samples, *self.of_other_columns, *self.of_shorter_conversations]

    @property
    def notices(self) -> Iterator[str]:
        if self.of_other_samples:
            yield (
                "The number of samples has changed, so other samples meet in place of "
                f"{counted(len(self.of_other_samples), 'stored verdict')}. "
                "Those matches are missing until they are played. The replies stay, so the earlier "
                "numbers would bring them back free."
            )
        if self.of_other_columns:
            yield (
                f"Edited columns replace {counted(len(self.of_other_columns), 'stored result')}. "
                "Only a request that has changed is paid for."
            )
        if self.left_out:
            yield (
                f"That leaves gaps in the results of {some(self.left_out)}. To judge those answers "
                f"again, list them under 'models' as in {{name: {self.left_out[0]}}}."
            )
        if self.stale_judges:
            yield (
                f"Columns have been edited since {some(self.stale_judges)} read them. "
                "Those results rest on the earlier values until a sweep runs that judge again."
            )
        if self.of_shorter_conversations:
            yield (
                "A conversation that has gone on is graded anew, in place of "
                f"{counted(len(self.of_shorter_conversations), 'stored grade')}. "
                "The replies stay in `calls`."
            )


def find_outdated(sweep: BoundSweep, reader: Reader, grid: ResultGrid) -> Outdated:
    edited = _of_other_columns(sweep, reader)
    left_out = {id_ for key in edited for id_ in key.model_ids} - {*sweep.model_ids}
    return Outdated(
        list(_of_other_samples(sweep, reader, grid)),
        edited,
        _of_shorter_conversations(sweep, reader),
        [f"{v.name}@v{v.number}" for v in sweep.versions.shown("model") if v.id in left_out],
        list(_stale_judges(sweep, reader)),
    )


def _edited(reader: Reader, caller: int, digests: Mapping[int, int]) -> set[int]:
    """Return the questions whose columns have changed since the caller's results were stored."""
    stored = reader.rows("planning.columns_digests", caller=caller)
    return {key for key, old in stored if digests.get(key, old) != old}


def _stale_judges(sweep: BoundSweep, reader: Reader) -> Iterator[str]:
    in_sweep = {caller.name for caller in sweep.callers.values()}
    for judge in sweep.versions.shown("judge"):
        is_left_out = judge.is_current and judge.name not in in_sweep
        names = getattr(judge.definition, "columns", None)
        if names and is_left_out and _edited(reader, judge.id, sweep.digests_of(names)):
            yield judge.name


def _of_shorter_conversations(sweep: BoundSweep, reader: Reader) -> list[ResultKey]:
    grown = [key for key, conversation in sweep.checked.logged.items() if conversation.has_grown]
    if not grown or sweep.checked.bench.unit == "turn":
        return []
    return [*map(ResultKey._make, reader.rows("planning.judgments_of", questions=grown))]


def _of_other_samples(sweep: BoundSweep, reader: Reader, grid: ResultGrid) -> Iterator[ResultKey]:
    if max(sweep.samples.values()) > 1:
        counts = {"models": [*sweep.samples], "samples": [*sweep.samples.values()]}
        rows = reader.rows("planning.outdated_verdicts", judges=sweep.judge_ids, **counts)
        cells = grid.cells(map(ResultKey._make, rows))
        yield from grid.keys(tuple(each[grid.wanted[cells]] for each in cells))


def _of_other_columns(sweep: BoundSweep, reader: Reader) -> list[ResultKey]:
    found: dict[ResultKey, None] = {}
    for id_, digests in sweep.columns_digests.items():
        if not (edited := _edited(reader, id_, digests)):
            continue
        ids = {"caller": id_, "questions": [*edited]}
        if voted := [question for (question,) in reader.rows("planning.voted_on", **ids)]:
            raise InputError(
                f"{sweep.checked.origin.at('models')}: edited columns would replace answers of "
                f"{sweep.callers[id_].name} that people have voted on (question {some(voted)}). "
                "Set 'revision' to start a new version."
            )
        found |= dict.fromkeys(map(ResultKey._make, reader.rows("planning.resting_on", **ids)))
    return list(found)
