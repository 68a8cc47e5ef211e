"""Costs stored replies again, each by itself, as a run of the sweep would have."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import UTC
from typing import Any

from mtjudge.config.definitions import CallerDefinition, Definition
from mtjudge.config.endpoints import describe_endpoint
from mtjudge.config.schema import SweepSpec
from mtjudge.config.sweep import callers
from mtjudge.config.versions import Version
from mtjudge.errors import InputError, some
from mtjudge.providers import wire_for
from mtjudge.providers.loose_json import parse
from mtjudge.providers.prices import priced
from mtjudge.providers.tiers import asked_tier, with_tier_in
from mtjudge.providers.values import Reply, Usage
from mtjudge.store.reader import Reader
from mtjudge.store.writer import Cost, Writer

_REPLIES_AT_ONCE = 100_000


def reprice(reader: Reader, writer: Writer, spec: SweepSpec) -> list[dict[str, Any]]:
    """Return the old and the new total of each version that called one of the sweep's models."""
    models = {caller.model for _, caller in callers(spec) if caller.model}
    models |= {key for key in spec.prices if "/" in key}
    if not models:
        raise InputError("the sweep has no chat model, and nothing else is priced by its tokens.")
    versions = reader.versions()
    pricers = {
        id_: _Pricer(spec, version.definition)
        for id_, version in versions.by_id.items()
        if isinstance(version.definition, CallerDefinition) and version.definition.model in models
    }
    before = list(reader.dicts("housekeeping.totals", ids=[*pricers]))
    if not before:
        raise InputError(
            f"no call of {some(sorted(models))} is stored, so there is nothing to reprice. "
            "Check the sweep's models, and --db."
        )
    kept: Counter[int] = Counter()
    listed = [id_ for id_, pricer in pricers.items() if pricer.needs_bodies]
    start, last = min(r["first_place"] for r in before), max(r["last_place"] for r in before)
    for first in range(start, last + 1, _REPLIES_AT_ONCE):
        places = {"first": first, "end": first + _REPLIES_AT_ONCE}
        replies = reader.dicts("housekeeping.to_reprice", ids=[*pricers], listed=listed, **places)
        writer.replace_costs(list(_costs(replies, pricers, kept)))
    after = reader.dicts("housekeeping.totals", ids=[*pricers])
    totalled = (versions.by_id[row["latest_id"]] for row in before)
    return [
        _row(version, old, new, sum(kept[each.id] for each in versions.measurements(version)))
        for version, old, new in zip(totalled, before, after, strict=True)
    ]


class _Pricer:
    """Prices the replies of one version."""

    def __init__(self, spec: SweepSpec, definition: CallerDefinition) -> None:
        params = definition.params
        self._endpoint = with_tier_in(params, describe_endpoint(spec, definition.model))
        self._wire, self._tier = wire_for(self._endpoint), asked_tier(self._endpoint)
        # No version holds its `tier`, so the sweep tells whether a reply's was asked for.
        tiers = {each.tier for _, each in callers(spec) if each.model == definition.model}
        self._asking = {tier: replace(self._endpoint, tier=tier) for tier in tiers}
        self.needs_bodies = bool(self._endpoint.price_list and not self._endpoint.price)

    def priced(self, row: Mapping[str, Any]) -> Reply:
        # Only the body has the cache's lifetime, and an old reply's tier. Format 1 kept none.
        asked = Reply("", service_tier=self._tier)
        served = self._wire.reply(parse(row["body"])) if row["body"] else asked
        usage = Usage(*(row[name] for name in Usage._fields[:4]))
        reply = Reply(
            "",
            served_model=row["served_model"],
            usage=usage._replace(cache_write_1h_tokens=served.usage.cache_write_1h_tokens),
            service_tier=row["service_tier"] or served.service_tier,
            batched=row["batched"],
        )
        endpoint = self._asking.get(row["service_tier"], self._endpoint)
        return priced(reply, endpoint, row["received_at"].replace(tzinfo=UTC))


def _costs(
    replies: Iterable[Mapping[str, Any]], pricers: Mapping[int, _Pricer], kept: Counter[int]
) -> Iterator[Cost]:
    """Yield each cost that the sweep gives. Count in `kept` the known ones that it cannot."""
    for row in replies:
        reply = pricers[row["caller_id"]].priced(row)
        if reply.cost_usd is not None:
            savings = reply.cache_saving_usd, reply.tier_saving_usd
            yield Cost(row["place"], reply.cost_usd, reply.price_source, *savings)
        elif row["had_our_price"]:
            kept[row["caller_id"]] += 1


def _row(
    version: Version[Definition], old: Mapping[str, Any], new: Mapping[str, Any], kept: int
) -> dict[str, Any]:
    return {
        "role": "judge" if version.kind == "judge" else "candidate",
        "name": version.label,
        "calls": new["calls"],
        "old_usd": old["cost_usd"],
        "new_usd": new["cost_usd"],
        "old_unpriced_calls": old["unpriced_calls"],
        "new_unpriced_calls": new["unpriced_calls"],
        "reported_calls": new["reported_calls"],
        "kept_calls": kept,
    }
