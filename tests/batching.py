"""What the tests of batches share."""

from collections import Counter

import pytest

from support import PRICES

CALLS = 8 + 8


def keys(api, batch=True):
    provider, more = ("openai", {"api": api}) if api == "responses" else (api, {})
    models, judges = (
        [{"model": f"sim-{provider}/{name}", "batch": batch, **more}] for name in ("weak", "judge")
    )
    return {"models": models, "judges": judges, "prices": PRICES}


def submitted(lab):
    batches = (batch for batch in lab.simulator.batches.all if not batch.planted)
    return Counter(id_ for batch in batches for id_ in batch.custom_ids)


def assert_paid_once(lab):
    assert (len(lab.simulator.bills), lab.simulator.billing.ledger()["billed_twice"]) == (CALLS, 0)
    assert lab.value("select sum(cost_usd) from calls") == pytest.approx(lab.spent())
    assert lab.value("select graded from scores") == 8


def once_at(lab, step, act):
    pending = [act]
    lab.simulator.batches.intercept = lambda at: pending.pop()() if pending and at == step else None
