"""Parts of the engine that can be checked without a run."""

import asyncio
import math

import pytest

from mtjudge.api.progress import reason_to_ask
from mtjudge.config.definitions import JudgeDefinition, ModelDefinition
from mtjudge.config.endpoints import Endpoint
from mtjudge.config.schema import Price
from mtjudge.engine.batch.buffer import MOST_REQUESTS, Buffer, Line
from mtjudge.engine.budget import Budget, WorstCase
from mtjudge.engine.coverage import Coverage, Pace
from mtjudge.judging.requests import CallIds, Request
from mtjudge.planning.estimate import Estimate
from mtjudge.providers import wire_for
from mtjudge.providers.batches import BatchApi
from mtjudge.providers.values import Message
from mtjudge.store.earlier_runs import LargestBills


def test_call_ids_never_change():
    # Worked out apart from the code, with sha256sum. If these move, every user pays again.
    model = ModelDefinition(model="openai/x", revision="r1")
    asked = Request(
        (Message("system", "S"), Message("user", "é")), {"temperature": 0.0, "max_tokens": 1024}
    )
    assert CallIds("x", model).of(asked) == "27c1617d434d5f44cebeb596efc0ef0f"
    assert (
        CallIds("j", JudgeDefinition(model="a/j")).of(Request((Message("user", ""),), {}))
        == "2b772d285191a9cf8f6cf42fea10b6ed"
    )


def test_a_batch_that_only_live_calls_kept_out_gets_its_turn_but_does_not_spin():
    budget = Budget(1)
    assert asyncio.run(budget.reserve(lambda: 0.9))
    assert not budget.reserve_now(0.5)
    budget.release(0.9, 0.1, live=True)
    assert [budget.has_room_again(), budget.has_room_again()] == [True, False]


@pytest.mark.parametrize(
    ("url", "calls"), [("https://api.openai.com/v1", math.inf), ("http://127.0.0.1:1/v1", 2)]
)
def test_only_a_provider_that_documents_its_cap_starts_with_a_full_batch(url, calls):
    endpoint = Endpoint("openai", "m", "openai", url, price=Price(input=1, output=10))
    assert (
        WorstCase(wire_for(endpoint), {}, 0.5, LargestBills(), print).calls_at_once(batched=True)
        == calls
    )


@pytest.mark.parametrize(
    ("batched", "usd_for_a_result", "goes_on"),
    [(True, 1, False), (True, 0.1, True), (False, 1, True)],
)
def test_the_last_tenth_of_a_budget_goes_into_batches_only_to_finish(
    batched, usd_for_a_result, goes_on
):
    coverage, paces = Coverage([1] * 50, 100, batched), {1: Pace(50, 0, usd_for_a_result)}
    assert coverage.open_when_idle(paces, left_usd=9) == goes_on
    assert coverage.open_more(paces, left_usd=9) == goes_on


def test_a_batch_keeps_to_our_own_limits_and_grows_again_once_the_queue_has_room():
    buffer = Buffer(BatchApi.most_bytes)
    for n in range(MOST_REQUESTS + 1):
        buffer.add(str(n), Line(b"12345", None, 0))
    assert len(buffer.next_batch()) == MOST_REQUESTS
    buffer.queue_is_short = True
    buffer.was_too_many(2)
    buffer.went_through(1)
    assert len(buffer.next_batch()) == 2

    buffer, large = Buffer(BatchApi.most_bytes), Line(bytes(BatchApi.most_bytes // 2), None, 0)
    for n in range(3):
        buffer.add(str(n), large)
    assert len(buffer.next_batch()) == 2


@pytest.mark.parametrize(
    ("calls", "cost", "budget", "asks"),
    [
        (9, 11, None, True),
        (9, 11, 5, False),
        (9, 9, None, False),
        (9, None, None, False),
        (200_000, None, None, True),
    ],
)
def test_which_runs_are_costly_enough_to_ask_first(calls, cost, budget, asks):
    estimates = [Estimate("judge", "j", calls, 0, 0, cost, cost, cost)]
    assert bool(reason_to_ask(estimates, budget, limit=10)) == asks
