"""`Plan`: all that is known of a run before its first call. `plan` prints it, and `run` does it."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from mtjudge.config.definitions import PROBE, JudgeDefinition, ModelDefinition
from mtjudge.display import counted
from mtjudge.errors import refuse
from mtjudge.planning.attachments import shortfalls, unreachable_files
from mtjudge.planning.binding import bind
from mtjudge.planning.bound_sweep import BoundSweep
from mtjudge.planning.checked_sweep import CheckedSweep
from mtjudge.planning.estimate import Estimate, estimate
from mtjudge.planning.history import History, read_history
from mtjudge.planning.names import kind_of
from mtjudge.planning.own_systems import uncheckable, unsent
from mtjudge.planning.samples import repeats_at_temperature_zero
from mtjudge.planning.steps import step_notices
from mtjudge.store.keys import NOBODY
from mtjudge.store.reader import Reader

_BUILT_FOR_A_PLAN, _BUILT_FOR_A_RUN = 20_000, 2_000


@dataclass(frozen=True)
class Plan:
    sweep: BoundSweep
    history: History
    estimates: list[Estimate]
    notices: list[str]

    @property
    def has_nothing_to_do(self) -> bool:
        history, callers = self.history, self.sweep.callers
        lacks = any(history.graph.left(id_) or id_ in history.batches for id_ in callers)
        return not (lacks or history.supplied or any(each.calls for each in self.estimates))


def make_plan(
    checked: CheckedSweep,
    reader: Reader,
    retry: Collection[str] = (),
    closely: bool = False,
    on_live_calls: Callable[[], None] = lambda: None,
) -> Plan:
    """Find the work that is left. A large sweep is estimated from a sample, larger if `closely`.

    Stored results with a status in `retry` count as missing. `on_live_calls` is told ahead of
    the estimate if the run is likely to make any. A missing key is refused if its owner has calls
    to make, or is only a notice if this plan will not be run.
    """
    sweep = bind(checked, reader)
    refuse([*_check_problems(sweep), *unreachable_files(sweep)])
    history = read_history(sweep, reader, retry)
    if accepted := _accepted_and_altered(sweep, history, reader):
        sweep = bind(checked, reader, to_leave=accepted)
        history = read_history(sweep, reader, retry)
    live = filter(history.graph.left, called_by_workers(sweep))
    if any(map(history.graph.has_ready, live)):
        on_live_calls()
    estimates = estimate(sweep, history, reader, _BUILT_FOR_A_PLAN if closely else _BUILT_FOR_A_RUN)
    lacking = _needed_and_unreachable(sweep, history, reader, estimates)
    lacking += _batches_of_another_api(sweep, history)
    refuse(lacking if checked.will_call else [])
    notices = [
        *lacking,
        *sweep.notices,
        *_sample_notices(sweep, history),
        *_own_notices(sweep, estimates),
        *shortfalls(sweep),
        *step_notices(sweep, history.usual_steps),
        *history.outdated.notices,
        *(
            f"The accepted results of {name} stay as they are. This run adds to a copy of them, "
            "which reads their replies again for free."
            for name in accepted.values()
        ),
    ]
    return Plan(sweep, history, estimates, [*notices, *_batch_notices(history, checked.is_whole)])


def _accepted_and_altered(sweep: BoundSweep, history: History, reader: Reader) -> dict[int, str]:
    """Return the names, by id, of the accepted measurements that would get other answers."""
    if sweep.checked.bench.source == PROBE:  # No gate reads an audit's own bench.
        return {}
    return {
        id_: sweep.callers[id_].name
        for (id_,) in reader.rows("measurements.accepted_ids")
        if id_ in sweep.callers and history.graph.left(id_)
    }


def called_by_workers(sweep: BoundSweep) -> list[int]:
    callers = sweep.callers.items()
    return [id_ for id_, c in callers if not c.spec.batch and not c.endpoint.is_in_process]


def _needed_and_unreachable(
    sweep: BoundSweep, history: History, reader: Reader, estimates: list[Estimate]
) -> list[str]:
    """Return what is lacking to reach those that have calls to make, or batches to fetch."""
    lacks = {(kind_of(each), each.spec.label): each.unreachable for each in sweep.checked.entries}
    problems = {
        id_: problem
        for id_, caller in sweep.callers.items()
        if (problem := lacks[caller.version.kind, caller.name])
    }
    rows = dict(zip(sweep.callers, estimates, strict=True))
    # Stored replies may serve all the results that are left, but a sample cannot show that they do.
    unsure = [history.graph.left(id_) for id_ in problems if not rows[id_].calls]
    if any(unsure):
        rows = dict(
            zip(rows, estimate(sweep, history, reader, max(unsure) * len(rows)), strict=True)
        )
    needed = (id_ for id_ in problems if rows[id_].calls or id_ in history.batches)
    return list(dict.fromkeys(problems[id_] for id_ in needed))


def _batches_of_another_api(sweep: BoundSweep, history: History) -> Iterator[str]:
    keys = {(kind_of(each), each.spec.label): each.keys for each in sweep.checked.entries}
    for id_, caller in sweep.callers.items():
        for api in {each.api for each in history.batches.get(id_, ())} - {caller.wire.vendor, None}:
            yield (
                f"{sweep.checked.origin.at(*keys[caller.version.kind, caller.name])}: "
                f"{caller.name} has a batch out that '{caller.endpoint.api}' cannot fetch. Put "
                f"'api: {api}' back, with the URL that it had, until a run has fetched the batch."
            )


def _sample_notices(sweep: BoundSweep, history: History) -> Iterator[str]:
    repeated = {
        caller.name: caller.version.definition
        for id_, caller in sweep.callers.items()
        if isinstance(caller.version.definition, ModelDefinition)
        and sweep.samples[id_] > 1
        and history.graph.left(id_)
    }
    bench, questions = sweep.bench.definition.defaults, sweep.questions.values()
    yield from repeats_at_temperature_zero(bench, repeated, questions)


def _check_problems(sweep: BoundSweep) -> Iterator[str]:
    bench, origin = sweep.bench.definition.defaults, sweep.checked.origin
    for entry in sweep.checked.entries:
        if isinstance(entry.definition, JudgeDefinition):
            for cause in uncheckable(bench, entry.definition, sweep.questions.values()):
                yield f"{origin.at(*entry.keys)}: '{entry.spec.label}' cannot check: {cause}"


def _own_notices(sweep: BoundSweep, estimates: list[Estimate]) -> Iterator[str]:
    for caller, row in zip(sweep.callers.values(), estimates, strict=True):
        model = caller.version.definition
        if not (row.calls and caller.endpoint.is_own and isinstance(model, ModelDefinition)):
            continue
        if lost := " or ".join(unsent(model, sweep.questions.values())):
            yield f"{caller.name} is not sent {lost}, since its body has no {{messages}}."
        if sweep.spec.budget_usd is not None and row.cost_usd is None:
            counts = "does not cover" if model.http else "counts only the 'cost_usd' returned by"
            yield f"The budget {counts} {caller.name}, whose price is unknown."


def _batch_notices(history: History, is_whole: bool) -> Iterator[str]:
    calls = {id_: sum(len(batch.calls) for batch in own) for id_, own in history.batches.items()}
    others = calls.pop(NOBODY, 0)
    if ours := sum(calls.values()):
        yield f"Earlier runs sent {counted(ours, 'call')} in batches. The estimate leaves them out."
    if others:
        out = counted(others, "call")
        whose = "another sweep" if is_whole else "another part or sweep"
        yield f"Batches of {out} are still out for {whose}. Run it to fetch them."
