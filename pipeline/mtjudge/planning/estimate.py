"""What is left of a sweep, in calls, tokens, dollars and hours."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from mtjudge.config.schema import Limit
from mtjudge.display import counted, dollars, duration
from mtjudge.planning.binding import USUAL_SHARE
from mtjudge.planning.bound_sweep import BoundSweep, Caller
from mtjudge.planning.endpoints import limits_of
from mtjudge.planning.history import History
from mtjudge.planning.prompt_sizes import CallsLeft, DryRun
from mtjudge.planning.reply_lengths import ReplyLengths, reply_lengths
from mtjudge.providers.limits import Amounts, stated_limits
from mtjudge.providers.prices import BATCH_SHARE_OF_PRICE, cost_of
from mtjudge.providers.tiers import STANDARD, asked_tier
from mtjudge.providers.values import Usage
from mtjudge.store import earlier_runs
from mtjudge.store.reader import Reader

# With fewer, a tenth of the matches is too few to rank them.
_FEWEST_MODELS_TO_ADAPT = 8


@dataclass(frozen=True)
class Estimate:
    """What is left for one model or judge. The fields are the columns of `plan`."""

    role: str
    name: str
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0.0
    cost_low: float | None = 0.0
    cost_high: float | None = 0.0
    learned_from: int = 0
    hours: float | None = None
    limited_by: str | None = None
    batch_saving_usd: float | None = None
    adaptive_saving_usd: float | None = None
    wanted: int = 0
    ok: int = 0


def estimate(
    sweep: BoundSweep, history: History, reader: Reader, most_built: int
) -> list[Estimate]:
    graph = history.graph
    rows = {
        id_: Estimate(caller.role, caller.name, wanted=graph.wanted[id_], ok=graph.stored_ok[id_])
        for id_, caller in sweep.callers.items()
    }
    if not history.has_work:
        return list(rows.values())
    left, stored = DryRun(sweep, history, reader).count_calls(most_built), sweep.versions
    caps = {id_: caller.wire.output_cap(left[id_].params) for id_, caller in sweep.callers.items()}
    lengths = {id_: reply_lengths(reader, stored, c, caps[id_]) for id_, c in sweep.callers.items()}
    learned, hours, quotas = earlier_runs.limits(reader), Counter[str](), {}
    for id_ in (id_ for id_ in rows if round(left[id_].calls)):
        caller = sweep.callers[id_]
        rows[id_] = _priced(sweep, caller, rows[id_], left[id_], lengths)
        if not caller.spec.batch:
            limits = limits_of(sweep.spec), learned.get(caller.endpoint.id, {})
            quotas[id_] = dict(_hours(caller, rows[id_], caps[id_], lengths[id_], *limits))
            hours.update(quotas[id_])  # Callers that share a quota wait for each other.
    for id_, own in quotas.items():
        if tightest := max(own, key=hours.__getitem__, default=None):
            rows[id_] = replace(rows[id_], hours=hours[tightest], limited_by=tightest)
    return list(rows.values())


def describe(estimates: Sequence[Estimate]) -> str:
    """Put the total in words, with what it leaves out."""
    calls = counted(sum(each.calls for each in estimates), "call")
    unpriced = sum(each.calls for each in estimates if each.cost_usd is None)
    if not (priced := [each for each in estimates if each.calls and each.cost_usd is not None]):
        text = f"{calls}, price unknown" if unpriced else calls
    else:
        likely, low, high = (
            dollars(sum(getattr(each, field) for each in priced))
            for field in ("cost_usd", "cost_low", "cost_high")
        )
        text = f"{calls}, about {likely}" + f" ({low} to {high})" * (low != high)
        text += f" + {counted(unpriced, 'unpriced call')}" * bool(unpriced)
    slowest = max(estimates, key=lambda each: each.hours or 0, default=None)
    if slowest and slowest.hours:
        text += f"; at least {duration(slowest.hours)}, set by {slowest.limited_by}"
    return text


def _priced(
    sweep: BoundSweep,
    caller: Caller,
    row: Estimate,
    left: CallsLeft,
    lengths: Mapping[int, ReplyLengths],
) -> Estimate:
    own = lengths[caller.version.id]
    shown = sum(times * lengths[model].answer_size for model, times in left.answers_shown.items())
    tokens_in = (left.rough_tokens + shown) * own.tokens_per_rough / left.calls
    # One call of average size is priced, because a provider's tiers go by the size of a call.
    costs = []
    for size, output in zip(tokens_in, own.output_tokens, strict=True):
        cache = (0, 0) if caller.spec.batch else (size * own.cached_share, size * own.written_share)
        usage = Usage(round(size), round(output), int(cache[0]), int(cache[1]))
        cost = cost_of(usage, caller.endpoint, caller.spec.batch)
        costs.append(None if cost is None else cost * left.calls)
    if caller.endpoint.is_own:
        reported = own.reported_usd
        costs = [None] * 3 if reported is None else (reported * left.calls).tolist()
    low, likely, high = costs
    players = len(sweep.model_ids)
    can_adapt = "pairwise-all" in sweep.checked.modes and players >= _FEWEST_MODELS_TO_ADAPT
    is_standard = asked_tier(caller.endpoint) == STANDARD
    can_batch = caller.wire.has_batches and is_standard and not caller.spec.batch
    spared = (1 - USUAL_SHARE) * left.verdicts / left.calls if can_adapt else 0
    return replace(
        row,
        calls=round(left.calls),
        input_tokens=round(tokens_in[1] * left.calls),
        output_tokens=round(own.output_tokens[1] * left.calls),
        cost_usd=likely,
        cost_low=low,
        cost_high=high,
        learned_from=own.learned_from,
        batch_saving_usd=likely * (1 - BATCH_SHARE_OF_PRICE) if likely and can_batch else None,
        adaptive_saving_usd=likely * spared if likely and spared else None,
    )


def _hours(
    caller: Caller,
    row: Estimate,
    cap: int,
    lengths: ReplyLengths,
    stated: Mapping[str, Limit],
    learned: Amounts,
) -> Iterator[tuple[str, float]]:
    """Yield each known quota's name, and the hours that these calls take of it."""
    model, tokens_in = caller.endpoint.id, row.input_tokens / row.calls
    rough = round(tokens_in / (lengths.tokens_per_rough[1] or 1))
    amounts = caller.wire.charges(rough, cap, tokens_in, row.output_tokens / row.calls)
    quotas = [(model, learned)]
    for key in (key for key in (model, caller.endpoint.provider) if key in stated):
        quotas.append((key, stated_limits(stated[key])))
        if (slots := stated[key].concurrency) and lengths.seconds:
            yield (
                f"{counted(slots, 'call')} at once for {key}",
                row.calls * lengths.seconds / slots / 3600,
            )
    for key, limits in quotas:
        for unit, limit in limits.items():
            name = f"{limit:,.0f} {unit.replace('_', ' ')} a minute for {key}"
            yield name, row.calls * amounts[unit] / limit / 60
