"""One tiny call to each model and judge of a sweep, and a row on how it went."""

import platform
from collections.abc import Callable, Collection, Sequence
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version

import pyarrow

from mtjudge.api.launching import PathLike, part_for, wait_for, with_budget
from mtjudge.api.progress import Progress
from mtjudge.api.rows import Row, Rows
from mtjudge.config.disclosure import Redactor, key_source
from mtjudge.config.endpoints import read_environment
from mtjudge.config.sweep import Sweep, unpack
from mtjudge.display import bill, counted, dollars
from mtjudge.engine.doctor import Examined, examine, worst_case
from mtjudge.errors import InputError
from mtjudge.judging import read_reply
from mtjudge.judging.logprobs import NO_LOGPROBS, REMEDY
from mtjudge.planning.checked_sweep import CheckedSweep, check
from mtjudge.planning.doctor import Checkup, checkups
from mtjudge.planning.part import judges_skipped
from mtjudge.providers.loose_json import parse
from mtjudge.providers.parameters import LOGPROBS, STATED, describe
from mtjudge.providers.prices import cost_of, priced
from mtjudge.providers.tiers import STANDARD, asked_tier
from mtjudge.providers.values import Failure, Reply, Usage
from mtjudge.store.connections import database_path
from mtjudge.store.reader import stored_bench

_TEXT, _NUMBER = pyarrow.string(), pyarrow.float64()
_LIMITS = "requests", "tokens", "input_tokens", "output_tokens"
_COLUMNS = {
    **dict.fromkeys(("role", "name", "model", "api"), _TEXT),
    "works": pyarrow.bool_(),
    **dict.fromkeys(("key", "key_status", "served_model", "tier"), _TEXT),
    **{f"{unit}_per_minute": _NUMBER for unit in _LIMITS},
    **dict.fromkeys(("input_price", "output_price", "cost_usd", "seconds"), _NUMBER),
    "refused": pyarrow.list_(_TEXT),
    **dict.fromkeys(("cause", "problem"), _TEXT),
    "notes": pyarrow.list_(_TEXT),
    **dict.fromkeys(("mtjudge_version", "python_version"), _TEXT),
}
# A provider has looked at the key before it gives one of these.
_PAST_THE_KEY = "parameter", "throttled", "no_credit", "daily_quota", "too_long", "content_filter"
# A million tokens in one call would be priced as a long context.
_TOKENS_PRICED = 1000


def doctor(
    sweep: Sweep | PathLike,
    db: PathLike | None = None,
    *,
    only: str | Collection[str] = (),
    skip: str | Collection[str] = (),
    budget_usd: float | None = None,
    quiet: bool = False,
) -> Rows:
    """Make one tiny call to each model and judge, and return a row for each.

    The rows hold no secret. Nothing is stored: `db` is read only if it holds the sweep's bench.
    """
    try:
        spec, origin = unpack(sweep)
        environment = read_environment(origin.folder)
        find_bench, part = partial(stored_bench, database_path(db)), part_for(only, skip, None)
        spec = with_budget(spec, budget_usd)
        judging = not spec.judges or len(judges_skipped(part, spec)) < len(spec.judges)
        checked = check(spec, origin, find_bench, will_call=True, judging=judging, part=part)
    except InputError as problem:
        raise InputError(Redactor((), {})(str(problem))) from None
    if not (wanted := list(checkups(checked))):
        raise InputError("this sweep calls no model or judge, so there is nothing to try.")
    first = {checkup.key: checkup for checkup in reversed(wanted)}
    distinct = [checkup for checkup in wanted if first[checkup.key] is checkup]
    progress = Progress(quiet)
    progress.notice(_announcement(checked, [each for each in distinct if not each.unreachable]))
    with progress.step("Waiting for replies"):
        found = wait_for(examine(checked, distinct))
    examined = {checkup.key: each for checkup, each in zip(distinct, found, strict=True)}
    redact = Redactor((each.endpoint for each in checked.entries if each.endpoint), environment)
    rows = []
    for checkup in wanted:
        caller, asked = checkup.caller, first[checkup.key]
        key = key_source(spec, caller.spec, caller.endpoint, environment)
        row = _about(checkup) | _findings(asked, examined[checkup.key], key, environment)
        if asked is not checkup:
            row |= {"cost_usd": 0, "notes": [f"It shares the call of {asked.caller.name}."]}
        row["notes"] += ["Its batches were not tried."] * caller.spec.batch
        rows.append({name: _redacted(value, redact) for name, value in row.items()})
    return Rows(pyarrow.Table.from_pylist(rows, pyarrow.schema(_COLUMNS.items())))


def _announcement(sweep: CheckedSweep, calls: Sequence[Checkup]) -> str:
    most = sum(worst_case(each).of(*each.request, batched=False) for each in calls)
    unpriced = sum(_price(each, None, Usage(1, 1)) is None for each in calls)
    cost = bill(most, len(calls), unpriced)
    cost = cost if unpriced == len(calls) > 0 else f"at most {cost}"
    budget = sweep.spec.budget_usd
    capped = "" if budget is None else f" The budget is {dollars(budget)}."
    return f"To do: {counted(len(calls), 'tiny call')}, {cost}.{capped}"


def _about(checkup: Checkup) -> Row:
    caller = checkup.caller
    names = {"role": caller.role, "name": caller.name, "model": caller.spec.model}
    versions = {"mtjudge_version": version("mtjudge"), "python_version": platform.python_version()}
    return names | {"api": caller.endpoint.api} | versions


def _findings(
    checkup: Checkup, found: Examined, key: str | None, variables: Collection[str]
) -> Row:
    outcome, limits, seconds = found.response or (None, None, None)
    reply = outcome.billed if isinstance(outcome, Failure) else outcome
    changes = {name: change for name, change in found.adaptations.items() if change is not STATED}
    row: Row = {"refused": [*changes], "seconds": seconds if reply else None}
    row["notes"] = [f"It refuses {describe(*each)}." for each in changes.items()]
    row |= {f"{unit}_per_minute": n for unit, n in (limits.per_minute if limits else {}).items()}
    row["input_price"] = _price(checkup, reply, Usage(_TOKENS_PRICED, 0))
    row["output_price"] = _price(checkup, reply, Usage(0, _TOKENS_PRICED))
    if reply:
        row |= {"served_model": reply.served_model, "cost_usd": reply.cost_usd}
        row["tier"] = _tier(checkup, reply)
    cause, problem = (
        ("unreachable", found.no_login) if found.no_login else _problem(checkup, outcome)
    )
    if cause == "cut_off":
        row["notes"].append("It reached the small cap of this call, so its reply was not checked.")
        cause = problem = None
    if isinstance(outcome, Failure) and outcome.parameter and outcome.parameter not in changes:
        row["refused"].append(outcome.parameter)
    status = "works" if reply or row["refused"] or cause in _PAST_THE_KEY else "unknown"
    names = key.split(", ") if key and not checkup.caller.endpoint.login else ()
    if cause == "denied":
        status = "refused"
    elif found.no_login or any(name not in variables for name in names):
        status = "missing"
    judged = {"works": not cause, "cause": cause, "problem": problem}
    return row | judged | {"key": key, "key_status": key and status}


def _tier(checkup: Checkup, reply: Reply) -> str | None:
    """A reply's `service_tier` may be assumed. Only its body shows what was reported."""
    caller = checkup.caller
    if asked_tier(caller.endpoint) == reply.service_tier == STANDARD or not reply.body:
        return None
    is_reported = caller.wire.reply(parse(reply.body)).service_tier
    return reply.service_tier if is_reported else "not reported"


def _problem(checkup: Checkup, outcome: Reply | Failure | None) -> tuple[str | None, str | None]:
    if checkup.unreachable:
        return "unreachable", checkup.unreachable
    if outcome is None:
        return "budget", "it was not called, since the budget is reached. Raise --budget."
    if isinstance(outcome, Failure):
        is_needed = outcome.parameter == LOGPROBS and checkup.caller.needs_logprobs
        return outcome.cause, outcome.message.rstrip(".") + f". {REMEDY}" * is_needed
    reading = read_reply(checkup.methods, outcome, checkup.request.messages, checkup.shown)
    if reading.cause == "cut_off" and checkup.caller.needs_logprobs and not outcome.tokens:
        return NO_LOGPROBS.cause, f"it used up this call's cap with no log-probabilities. {REMEDY}"
    if reading == NO_LOGPROBS:
        return reading.cause, f"{reading.message}. {REMEDY}"
    return (None, None) if reading.status == "ok" else (reading.cause, reading.message)


def _price(checkup: Checkup, reply: Reply | None, usage: Usage) -> float | None:
    """Return dollars for a million tokens, for the model and the tier that were served."""
    endpoint = checkup.caller.endpoint
    if endpoint.is_own:
        return None
    if reply:
        like = reply._replace(usage=usage, cost_usd=None)
        cost = priced(like, endpoint, datetime.now(UTC)).cost_usd
    else:
        cost = cost_of(usage, endpoint, batched=False)
    return cost and round(cost * 1e6 / _TOKENS_PRICED, 6)


def _redacted(value: object, redact: Callable[[str], str]) -> object:
    if isinstance(value, list):
        return [*map(redact, value)]
    return redact(value) if isinstance(value, str) else value
