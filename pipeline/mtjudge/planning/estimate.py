"""What is left of a sweep, in calls, tokens, dollars and hours."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from mtjudge.config.schema import Limit
from mtjudge.display import counted, dollars, duration
from mtjudge.planning.binding import USUAL_SHARE
from mtjudge.planning.bound_sweep import Caller, Job
from mtjudge.planning.prompt_sizes import Load, Rehearsal
from mtjudge.planning.reply_lengths import Habits, habits_of
from mtjudge.providers import output_cap
from mtjudge.providers.batches import has_batches
from mtjudge.providers.limits import Amounts, charges, stated_limits
from mtjudge.providers.prices import BATCH_SHARE_OF_PRICE, cost_of
from mtjudge.providers.values import Usage
from mtjudge.store.reader import Reader

# With fewer, a tenth of the matches is too few to rank them.
_FEWEST_MODELS_TO_ADAPT = 8


@dataclass(frozen=True)
class Forecast:
    """For one model or judge. The fields are the columns of `plan`."""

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


def forecast(job: Job, reader: Reader, retry: Collection[str], roughly: bool) -> list[Forecast]:
    rehearsal = Rehearsal(job, reader, retry)
    rehearsal.play(roughly)
    graph, learned = rehearsal.history.graph, reader.limits()
    loads = {id_: load for id_, load in rehearsal.loads.items() if round(load.calls)}
    habits = {
        id_: habits_of(reader, caller, _cap(caller, rehearsal.loads[id_]))
        for id_, caller in job.callers.items()
        if loads
    }
    rows, hours, quotas = {}, Counter[str](), {}
    for id_, caller in job.callers.items():
        row = Forecast(caller.role, caller.name, wanted=graph.wanted[id_], ok=graph.stored_ok[id_])
        rows[id_] = _priced(job, caller, row, loads[id_], habits) if id_ in loads else row
        if id_ in loads and not caller.spec.batch:
            limits = job.sweep.spec.limits, learned.get(caller.version.definition.model, {})
            cap = _cap(caller, loads[id_])
            quotas[id_] = dict(_hours(caller, rows[id_], cap, habits[id_], *limits))
            hours.update(quotas[id_])  # Callers that share a quota wait for each other.
    for id_, own in quotas.items():
        if tightest := max(own, key=hours.__getitem__, default=None):
            rows[id_] = replace(rows[id_], hours=hours[tightest], limited_by=tightest)
    return list(rows.values())


def describe(forecasts: Sequence[Forecast]) -> str:
    """The total, with what it leaves out."""
    calls = counted(sum(each.calls for each in forecasts), "call")
    unpriced = sum(each.calls for each in forecasts if each.cost_usd is None)
    if not (priced := [each for each in forecasts if each.calls and each.cost_usd is not None]):
        text = f"{calls}, price unknown" if unpriced else calls
    else:
        likely, low, high = (
            dollars(sum(getattr(each, field) for each in priced))
            for field in ("cost_usd", "cost_low", "cost_high")
        )
        text = f"{calls}, about {likely}" + f" ({low} to {high})" * (low != high)
        text += f" + {counted(unpriced, 'unpriced call')}" * bool(unpriced)
    slowest = max(forecasts, key=lambda each: each.hours or 0, default=None)
    if slowest and slowest.hours:
        text += f"; at least {duration(slowest.hours)}, set by {slowest.limited_by}"
    return text


def _cap(caller: Caller, load: Load) -> int:
    return output_cap(caller.endpoint, load.example.request.params) if load.example else 0


def _priced(
    job: Job, caller: Caller, row: Forecast, load: Load, habits: Mapping[int, Habits]
) -> Forecast:
    own, params = habits[caller.version.id], load.example.request.params if load.example else {}
    shown = sum(times * habits[model].answer_size for model, times in load.answers_shown.items())
    tokens_in = (load.rough_tokens + shown) * own.tokens_per_rough / load.calls
    # One call of average size is priced, because a provider's tiers go by the size of a call.
    costs = []
    for size, output in zip(tokens_in, own.output_tokens, strict=True):
        cache = (0, 0) if caller.spec.batch else (size * own.cached_share, size * own.written_share)
        usage = Usage(round(size), round(output), int(cache[0]), int(cache[1]))
        cost = cost_of(usage, caller.endpoint, params, caller.spec.batch)
        costs.append(None if cost is None else cost * load.calls)
    low, likely, high = costs
    players = sum(not lineup.judge_id for lineup in job.lineups)
    can_adapt = "pairwise-all" in job.sweep.modes and players >= _FEWEST_MODELS_TO_ADAPT
    can_batch = has_batches(caller.endpoint) and not caller.spec.batch
    spared = (1 - USUAL_SHARE) * load.verdicts / load.calls if can_adapt else 0
    return replace(
        row,
        calls=round(load.calls),
        input_tokens=round(tokens_in[1] * load.calls),
        output_tokens=round(own.output_tokens[1] * load.calls),
        cost_usd=likely,
        cost_low=low,
        cost_high=high,
        learned_from=own.learned_from,
        batch_saving_usd=likely * (1 - BATCH_SHARE_OF_PRICE) if likely and can_batch else None,
        adaptive_saving_usd=likely * spared if likely and spared else None,
    )


def _hours(
    caller: Caller,
    row: Forecast,
    cap: int,
    habits: Habits,
    stated: Mapping[str, Limit],
    learned: Amounts,
) -> Iterator[tuple[str, float]]:
    """What these calls take of each known quota, under its name."""
    model, tokens_in = caller.version.definition.model, row.input_tokens / row.calls
    rough = round(tokens_in / habits.tokens_per_rough[1])
    amounts = charges(caller.endpoint, rough, cap, tokens_in, row.output_tokens / row.calls)
    quotas = [(model, learned)]
    for key in (key for key in (model, caller.endpoint.provider) if key in stated):
        quotas.append((key, stated_limits(stated[key])))
        if (slots := stated[key].concurrency) and habits.seconds:
            yield (
                f"{counted(slots, 'call')} at once for {key}",
                row.calls * habits.seconds / slots / 3600,
            )
    for key, limits in quotas:
        for unit, limit in limits.items():
            name = f"{limit:,.0f} {unit.replace('_', ' ')} a minute for {key}"
            yield name, row.calls * amounts[unit] / limit / 60
