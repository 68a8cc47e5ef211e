"""The steps of a model whose tools are run: which call follows a reply, and how many to expect."""

from collections.abc import Iterator, Mapping, Sequence

from mtjudge.config.definitions import ModelDefinition, digest
from mtjudge.errors import some
from mtjudge.judging.reading import Reading
from mtjudge.judging.steps import with_results
from mtjudge.planning.bound_sweep import BoundSweep, Call, Caller
from mtjudge.providers.tokens import json_tokens, rough_tokens
from mtjudge.providers.values import Reply
from mtjudge.store.keys import ResultKey
from mtjudge.store.reader import Reader
from mtjudge.store.records import ToolKey

_USUAL_STEPS, _FEWEST_ANSWERS = 3, 4


def leads_on(caller: Caller, reply: Reply, reading: Reading) -> bool:
    """Say whether the reply calls tools that are to be run. One that was cut off may be partial."""
    is_whole = reading.status == "ok" and reply.ending == "tool_call"
    if caller.environment and caller.environment.final_tool in (c.name for c in reply.tool_calls):
        return False
    return bool(caller.tool_function and reply.tool_calls) and is_whole


def tool_keys(caller: Caller, call: Call, reply: Reply) -> list[ToolKey]:
    assert caller.tool_function
    return [
        ToolKey(call.id, position, caller.tool_function, digest([each.name, each.arguments]))
        for position, each in enumerate(reply.tool_calls, 1)
    ]


def stored_results(reader: Reader, runs_of: Mapping[str, Sequence[int]]) -> dict[ToolKey, str]:
    """Return these steps' tool results, which cannot be older than their replies."""
    since = min(run for runs in runs_of.values() for run in runs)
    rows = reader.rows("steps.tool_results", calls=list(runs_of), since=since)
    return {ToolKey(*key): result for *key, result in rows}


def lacking_their_calls(
    sweep: BoundSweep, checks: Sequence[Call], reader: Reader
) -> set[ResultKey]:
    """Find the checks of answers that were stored as text alone, though their replies call tools.

    When such answers were stored, tools could be offered only in `params`.
    """
    by_answer = {
        (*sweep.samples.conversations(call.key)[0], call.key.turn): call.key
        for call in checks
        if isinstance(model := sweep.versions.by_id[call.key.model_id].definition, ModelDefinition)
        and model.params.get("tools")
    }
    if not by_answer:
        return set()
    questions, models, *_ = map(list, zip(*by_answer, strict=True))
    rows = reader.rows("steps.calls_not_kept", questions=questions, models=models)
    return {by_answer[row] for row in rows if row in by_answer}


def next_step(caller: Caller, call: Call, reply: Reply, results: Sequence[str]) -> Call:
    added = with_results(reply, results)
    request = call.request._replace(messages=call.request.messages + added)
    return call._replace(
        id=caller.call_ids.of(request, call.key.sample),
        request=request,
        rough_tokens=call.rough_tokens + rough_tokens(added) + json_tokens(reply.tool_calls),
        earlier_steps=(*call.earlier_steps, call.id),
    )


def usual_steps(caller: Caller, reader: Reader) -> float:
    """Return how many calls an answer takes: as its stored ones did, or else a guess."""
    for ids in ([caller.version.id], caller.lineage):
        [(answers, steps)] = reader.rows("steps.usual", ids=list(ids))
        if answers >= _FEWEST_ANSWERS:
            return min(float(steps), caller.max_steps)
    return min(_USUAL_STEPS, caller.max_steps)


def step_notices(sweep: BoundSweep, assumed: Mapping[int, float]) -> Iterator[str]:
    names: dict[tuple[str, int], list[str]] = {}
    for id_, steps in assumed.items():
        caller = sweep.callers[id_]
        names.setdefault((f"{steps:.3g}", caller.max_steps), []).append(caller.name)
    for (usual, most), alike in names.items():
        yield (
            f"The steps of {some(alike)} cannot be foreseen. The estimate assumes {usual} calls "
            f"for an answer, of at most {most}, and leaves out tool results."
        )
