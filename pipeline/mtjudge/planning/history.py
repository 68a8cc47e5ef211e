"""What earlier runs left in the database for this sweep: results, bills and open batches."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mtjudge.errors import refuse
from mtjudge.planning.bound_sweep import BoundSweep, Caller
from mtjudge.planning.orders import keep_one_order, want_one_order
from mtjudge.planning.outdated import Outdated, find_outdated
from mtjudge.planning.own_references import judged_against_themselves
from mtjudge.planning.result_grid import Mask, ResultGrid, State
from mtjudge.planning.steps import usual_steps
from mtjudge.planning.work_graph import WorkGraph
from mtjudge.providers.parameters import RAISED_CAP, Adaptations
from mtjudge.store.billed_calls import BilledCalls
from mtjudge.store.earlier_runs import (
    LargestBills,
    answers_to_the_same,
    billed_calls,
    largest_bills,
    last_adaptations,
    open_batches,
    result_cells,
    served_models,
)
from mtjudge.store.keys import NOBODY, ResultKey
from mtjudge.store.reader import Reader
from mtjudge.store.records import BatchRecord, ResultRecord

Batches = dict[int, list[BatchRecord]]
"""Open batches, by the caller that can fetch them. Those of other sweeps are under NOBODY."""


@dataclass(frozen=True)
class History:
    grid: ResultGrid
    graph: WorkGraph
    retry: Collection[str]
    """The statuses of the stored results that are to be asked for again."""
    supplied: list[ResultRecord]
    """Answers that cost nothing and are not stored yet."""
    outdated: Outdated
    batches: Batches
    billed: BilledCalls
    """It knows of the calls under the names that have work left."""
    served_models: dict[int, list[str]]
    """For each caller that has work left, the models that its provider has served."""
    adaptations: dict[int, Adaptations]
    largest_bills: dict[int, LargestBills]
    usual_steps: dict[int, float]
    """For each model that has work left and runs tools, the calls that an answer should take."""

    @property
    def has_work(self) -> bool:
        return bool(self.served_models)


def read_history(sweep: BoundSweep, reader: Reader, retry: Collection[str]) -> History:
    refuse(list(judged_against_themselves(sweep, reader)))
    supplied, batches = list(_supplied(sweep, reader)), _open_batches(sweep, reader)
    grid = _stored(sweep, reader, retry, supplied)
    grid.states[grid.cells(_asked_again(reader, batches))] = State.TO_REDO
    grid.pick(grid.cells(_picks(sweep)))
    grid.pick(_played(sweep, grid))
    for id_, questions in sweep.limited_to.items():
        grid.limit(id_, questions)
    if sweep.orders == "one":
        names = {*sweep.bench.definition.defaults.baselines.values()}
        keep_one_order(grid, {id_ for id_, name in sweep.stored_models.items() if name in names})
    if sweep.one_order_judges:
        grid.ordered[grid.cells(_ordered(sweep, reader))] = True
        want_one_order(sweep, grid)
    outdated = find_outdated(sweep, reader, grid)
    grid.states[grid.cells(outdated.keys)] = State.ABSENT
    graph = WorkGraph(grid)
    refuse(
        [
            f"{sweep.checked.origin.at('models')}: '{name}' has no stored answer to any of these "
            "questions. Add 'model: provider/model' to call it, or leave it out."
            for id_, name in sweep.stored_models.items()
            if graph.wanted[id_] and not graph.stored_ok[id_]
        ]
    )
    with_work = {
        id_: caller
        for id_, caller in sweep.callers.items()
        if graph.left(id_) > 0 or id_ in batches or (sweep.tournaments and caller.role == "judge")
    }
    return History(
        grid,
        graph,
        retry,
        supplied,
        outdated,
        batches,
        billed_calls(reader, [caller.version.name_in_calls for caller in with_work.values()]),
        {id_: _served_models(sweep, caller, reader) for id_, caller in with_work.items()},
        {
            id_: _last_adaptations(reader, id_, batches.get(id_, []))
            for id_, caller in with_work.items()
            # Another server may well accept what the last one refused.
            if caller.url_digest == caller.version.url_digest
        },
        {} if sweep.spec.budget_usd is None else largest_bills(reader, list(sweep.callers)),
        {id_: usual_steps(c, reader) for id_, c in with_work.items() if c.tool_function},
    )


def _served_models(sweep: BoundSweep, caller: Caller, reader: Reader) -> list[str]:
    """A new measurement is there to find what is served now, so only its own replies count."""
    own, stored = caller.version.measurement, sweep.versions.by_id
    return served_models(reader, [id_ for id_ in caller.lineage if stored[id_].measurement == own])


def _stored(
    sweep: BoundSweep, reader: Reader, retry: Collection[str], supplied: Sequence[ResultRecord]
) -> ResultGrid:
    grid = ResultGrid(sweep.questions, sweep.lineups, sweep.samples)
    found = result_cells(reader, grid.turns, grid.lineups, ["failed", *retry])
    for rows, columns, is_ok, is_to_redo in found:
        lacking = np.where(is_to_redo, State.TO_REDO, State.UNUSABLE)
        grid.states[rows, columns] = np.where(is_ok, State.OK, lacking)
    grid.states[grid.cells(record.key for record in supplied)] = State.OK
    return grid


def _picks(sweep: BoundSweep) -> Iterator[ResultKey]:
    for judge in sweep.judge_ids:
        for turn, pairs in sweep.picks.items():
            yield from (ResultKey(*turn, judge, *pair) for pair in pairs)


def _ordered(sweep: BoundSweep, reader: Reader) -> Iterator[ResultKey]:
    """A match keeps its order under every judge, so that a new version finds the stored reply."""
    for question, turn, *sides in reader.rows("planning.orders", models=sweep.model_ids):
        yield from (ResultKey(question, turn, judge, *sides) for judge in sweep.one_order_judges)


def _played(sweep: BoundSweep, grid: ResultGrid) -> Mask:
    """A tournament rests on every stored verdict, so a failure among them is this run's too.

    A match that it began is wanted in every sample.
    """
    judges = {tournament.judge_id for tournament in sweep.tournaments}
    picked = [each.judge_id in judges and where == () for each, where in sweep.lineups.items()]
    is_stored: Mask = grid.states != State.ABSENT
    if judges:
        is_stored |= is_stored[
            :, [grid.column_of[each._replace(sample=1)] for each in grid.lineups]
        ]
    is_stored &= picked
    return is_stored


def _open_batches(sweep: BoundSweep, reader: Reader) -> Batches:
    """Another version of a name may ask the very same calls, and may reach the same provider."""
    found: Batches = {}
    for batch in open_batches(reader):
        owners = (id_ for id_, caller in sweep.callers.items() if batch.caller_id in caller.lineage)
        found.setdefault(next(owners, NOBODY), []).append(batch)
    return found


def _asked_again(reader: Reader, batches: Batches) -> set[ResultKey]:
    """Find what `--retry` put in a batch, so that the run that fetches it needs no such flag."""
    ours = [batch for id_, own in batches.items() if id_ != NOBODY for batch in own]
    calls = [call_id for batch in ours for call_id in batch.calls]
    rows = reader.rows("planning.unusable_results", calls=calls) if calls else ()
    return {ResultKey(*row) for row in rows}


def _last_adaptations(reader: Reader, caller: int, batches: list[BatchRecord]) -> Adaptations:
    """A batch that is out is newer than any reply, and each refusal may have cost it a day."""
    last = last_adaptations(reader, caller)
    for batch in batches:
        last |= next(reversed(batch.calls.values())).adaptations
    return {name: change for name, change in last.items() if name != RAISED_CAP}


def _supplied(sweep: BoundSweep, reader: Reader) -> Iterator[ResultRecord]:
    """Yield answers for the models that cannot be called.

    They are the replies in a log, the bench's published answers, and stored answers to a question
    whose reference, category or bench has changed but whose wording has not.
    """
    if sweep.own_questions:
        yield from _logged_answers(sweep)
        return
    for model in sweep.stored_models:
        answered = {key for (key,) in reader.rows("planning.answered", model=model)}
        lacking = {k: q for k, q in sweep.checked.bench_questions.items() if k not in answered}
        if published := sweep.published.get(model):
            for key, asked in lacking.items():
                answer = ResultKey(key, asked.first_turn, NOBODY, model)
                yield ResultRecord(answer, "ok", text=published[asked.id])
        elif lacking:
            yield from answers_to_the_same(reader, lacking, model)


def _logged_answers(sweep: BoundSweep) -> Iterator[ResultRecord]:
    ids = {name: id_ for id_, name in sweep.stored_models.items()}
    for question, conversation in sweep.checked.logged.items():
        for turn, text, details in conversation.new_answers():
            key = ResultKey(question, turn, NOBODY, ids[conversation.model])
            yield ResultRecord(key, "ok", text=text, details=details)
