"""Batches: half the price, and never submitted twice."""

import pytest
from aiohttp import web

from batching import CALLS, assert_paid_once, keys, submitted
from mtjudge.errors import InputError
from mtjudge.simulator import Completion, SimulatedModel
from support import error, invoke

APIS = pytest.mark.parametrize("api", ["openai", "anthropic", "gemini"])


def in_turn(lab, *answers):
    """Each is given at its step, after the one before it."""
    left = list(answers)
    lab.simulator.batches.intercept = lambda at: (
        left.pop(0)[1] if left and at == left[0][0] else None
    )


@pytest.mark.parametrize("api", ["openai", "responses", "anthropic", "gemini"])
def test_a_batched_sweep_costs_half_and_going_live_pays_nothing(lab, api):
    assert lab.run(**keys(api)).complete
    assert_paid_once(lab)
    live = sum(3 * b.input_tokens + 15 * b.output_tokens for b in lab.simulator.bills) / 1e6
    assert lab.spent() == pytest.approx(live / 2)
    assert {(bill.prompt.api, bill.batched) for bill in lab.simulator.bills} == {(api, True)}
    live_keys = keys(api, batch=False)
    lab.run(**live_keys | {"judges": [live_keys["judges"][0] | {"parser": "fastchat"}]})
    assert not lab.billed


@APIS
def test_errors_on_the_way_submit_nothing_twice(lab, api):
    results = "poll" if api == "gemini" else "results"
    in_turn(
        lab,
        ("create", error(429)),
        ("create", error(500)),
        ("created", error(500, headers={"x-should-retry": "false"})),
        *((results, web.Response(text="")) for _ in range(5)),
        ("poll", error(502)),
        (results, error(502)),
    )
    assert lab.run(**keys(api)).complete
    assert_paid_once(lab)
    assert set(submitted(lab).values()) == {1}


def test_an_outage_is_timed_from_the_last_answer_and_gives_no_batch_up(lab):
    batches = lab.simulator.batches
    batches.hold = True
    lab.run(**keys("openai"), detach=True)
    for status, cause in ((503, "unavailable"), (401, "denied")):
        batches.intercept = lambda _, status=status: error(status)
        run = lab.run(**keys("openai"), patience=0.05, retry="lost-batch")
        assert run.status[0]["failures"][0]["cause"] == cause
    batches.hold = False
    # Far apart, so they add up to more than the patience.
    polls = [error(503), *[None] * 7, error(503)]
    batches.intercept = lambda _: polls.pop() if polls else batches.end()
    assert lab.run(**keys("openai"), patience=0.1).complete
    assert set(submitted(lab).values()) == {1}


def test_detached_runs_fetch_and_go_on_and_a_live_run_waits_for_what_is_out(lab):
    lab.simulator.batches.hold, api = True, "anthropic"
    done = invoke("run", lab.file(**keys(api)), "--detach")
    assert (done.exit_code, "Run the same command later" in done.stderr) == (0, True)
    assert (submitted(lab).total(), lab.plan(**keys(api)).total()) == (4, CALLS - 4)
    assert lab.run(**keys(api, batch=False), detach=True).outcome == "detached"
    moved = {"model": f"sim-{api}/weak", "api": "openai", "base_url": f"{lab.simulator.url}/v1"}
    with pytest.raises(InputError, match="Put 'api: anthropic' back"):
        lab.run(**keys(api) | {"models": [moved]})
    assert not lab.simulator.bills
    lab.simulator.batches.end()
    assert lab.run(**keys(api, batch=False)).complete
    assert_paid_once(lab)


def test_a_detached_run_leaves_only_once_the_provider_has_the_batch(lab):
    lab.simulator.batches.hold = True
    lab.simulator.batches.most_queued_requests = 3
    in_turn(lab, ("upload", error(503)), ("create", error(503)))
    assert lab.run(**keys("openai"), detach=True).outcome == "detached"
    assert [(len(b.requests), b.ending) for b in lab.simulator.batches.all] == [
        (4, "failed"),
        (2, None),
    ]


def test_detached_runs_remember_each_parameter_that_was_refused(lab):
    lab.simulator.models["weak"] = SimulatedModel(3, refuses=("temperature", "max_tokens"))
    lab.one_question()
    lab.simulator.batches.hold = True
    for _ in range(4):
        lab.simulator.batches.end()
        run = lab.run(**keys("openai"), detach=True, answers_only=True)
    assert run.complete


@pytest.mark.parametrize("api", ["openai", "anthropic"])
def test_of_a_batch_that_ends_early_only_the_rest_goes_again(lab, api):
    batches, ends = lab.simulator.batches, ["cancelled", "expired"]
    batches.hold = True

    def end_it(step):
        if step == "poll":
            batches.end(share=0.5, rest=ends.pop()) if ends else batches.end()

    batches.intercept = end_it
    # Whoever cancelled it does not want it sent again at once.
    assert not lab.run(**keys(api)).complete
    assert len(batches.all[1].custom_ids) == 2 + 2
    assert lab.run(**keys(api)).complete
    assert_paid_once(lab)


@pytest.mark.parametrize(
    ("api", "limit", "most"),
    [
        ("openai", "most_requests", 3),
        ("openai", "most_queued_requests", 3),
        ("openai", "most_bytes", 5000),
        ("anthropic", "most_requests", 3),
        ("anthropic", "most_bytes", 5000),
        ("gemini", "most_queued_requests", 3),
        ("gemini", "most_bytes", 5000),
    ],
)
def test_a_providers_limits_are_found_and_kept_to(lab, api, limit, most):
    setattr(lab.simulator.batches, limit, most)
    assert lab.run(**keys(api)).complete
    assert_paid_once(lab)


def test_a_queue_that_others_have_filled_is_not_tried_call_by_call(lab):
    lab.many_questions(32)
    lab.simulator.batches.most_queued_requests = 0
    assert lab.run(**keys("openai")).status[0]["failures"][0]["cause"] == "queue_full"
    assert [len(batch.requests) for batch in lab.simulator.batches.all] == [32, 16, 8, 4, 2, 1]


@APIS
def test_a_lines_error_is_read_as_a_live_one_would_be(lab, api):
    lab.simulator.models["weak"] = SimulatedModel(3, refuses=("temperature",))
    replies = {"slogan": lambda: error(400), "snow": lambda: Completion("Hmm.")}
    lab.script(
        "judge", lambda p: next((r() for word, r in replies.items() if word in p.text), None)
    )
    assert not lab.run(**keys(api)).complete
    assert lab.sql("select status, count(*) from grades group by all order by all") == [
        ("failed", 1),
        ("ok", 6),
        ("unparsed", 1),
    ]
    lab.unscript()
    before = len(lab.simulator.bills)
    lab.run(**keys(api), retry="unparsed", detach=True)
    assert lab.run(**keys(api)).complete
    assert len(lab.simulator.bills) == before + 2


def test_a_batch_out_of_reach_is_sent_again_only_when_that_is_asked_for(lab):
    batches = lab.simulator.batches
    batches.intercept = lambda step: error(404) if step == "poll" else None
    for submissions in (1, 2):  # The flag gives up the first batch, and not its successor.
        run = lab.run(**keys("openai"), retry="lost-batch")
        assert "--retry lost-batch" in run.status[0]["failures"][0]["remedy"]
        assert len(batches.all) == submissions
    lab.run(**keys("openai"))
    assert len(batches.all) == 2


def test_batches_that_are_out_count_against_the_next_runs_budget_and_are_read_whatever_it_is(lab):
    lab.many_questions(200)
    lab.simulator.batches.hold = True
    for _ in range(2):
        lab.run(**keys("openai"), budget_usd=0.1, detach=True)
    [batch] = lab.simulator.batches.all
    lab.simulator.batches.end()
    assert lab.run(**keys("openai"), budget_usd=0).outcome == "budget"
    assert lab.value("select count(*) from answers") == len(batch.requests)


def test_status_shows_what_open_batches_may_still_cost_with_no_budget_too(lab):
    lab.simulator.batches.hold = True
    candidate, judge = lab.run(**keys("openai"), detach=True).status
    assert (candidate["open_batch_calls"], judge["open_batch_usd"]) == (4, 0)
    assert "Open batches hold 4 calls, which may still cost up to $0.03" in invoke("status").stdout
    lab.simulator.batches.end()
    assert 0 < lab.spent() < candidate["open_batch_usd"]
    candidate, _ = lab.run(**keys("openai") | {"prices": {}}, detach=True).status
    assert (candidate["open_batch_calls"], candidate["open_batch_usd"]) == (4, None)


def test_an_upload_is_deleted_once_collected_or_refused_and_else_by_the_next_run(lab, capsys):
    batches = lab.simulator.batches
    batches.hold = True
    in_turn(lab, ("create", error(429)))
    lab.run(**keys("openai"), detach=True)
    assert batches.uploads == {batches.all[0].input_file_id}
    batches.end()
    batches.hold, batches.intercept = False, lambda step: error(500) if step == "delete" else None
    assert lab.run(**keys("openai")).complete
    assert (len(batches.uploads), capsys.readouterr().err.count("could not be deleted")) == (4, 2)
    batches.intercept = lambda _: None
    lab.run(**keys("openai"))
    assert not batches.uploads
    assert_paid_once(lab)


def test_geminis_list_is_read_to_its_end_and_a_batch_without_results_is_not_sent_again(lab):
    batches = lab.simulator.batches
    batches.page_size = 1
    batches.plant("gemini", 4).created_at -= 10 * 86_400
    bare = {"name": "batches/x", "metadata": {"state": "BATCH_STATE_SUCCEEDED"}}
    in_turn(
        lab,
        ("created", error(500)),
        ("list", web.json_response({"error": "Try later."})),
        *(("poll", web.json_response(bare)) for _ in range(2)),
    )
    assert lab.run(**keys("gemini")).complete
    assert_paid_once(lab)


def test_what_an_expired_gemini_batch_had_finished_may_have_been_billed(lab):
    batches = lab.simulator.batches
    batches.hold = True
    lab.questions([{"question_id": n, "turns": [f"Q{n}?"]} for n in range(2)])
    lab.run(**keys("gemini"), answers_only=True, detach=True)
    batches.end(share=0.5)
    batches.hold = False
    run = lab.run(**keys("gemini"), answers_only=True)
    assert (run.complete, run.status[0]["unanswered_calls"]) == (True, 2)


@pytest.mark.parametrize(("sent", "fetched"), [("openai", "responses"), ("responses", "openai")])
def test_a_batch_is_read_in_its_own_protocol_after_the_sweeps_has_changed(lab, sent, fetched):
    lab.one_question()
    lab.simulator.batches.hold = True
    lab.run(**keys(sent), answers_only=True, detach=True)
    lab.simulator.batches.end()
    assert lab.run(**keys(fetched), answers_only=True, detach=True).complete
    assert [bill.prompt.api for bill in lab.simulator.bills] == [sent]


def fail_first_batch(lab, *faults):
    """OpenAI checks a batch after creating it."""
    batches = lab.simulator.batches
    batches.hold = True

    def fail(step):
        if step == "created" and batches.hold:
            [batch], batches.hold = batches.all, False
            batch.errors, batch.ending, batch.ended_at = list(faults), "failed", batch.created_at

    batches.intercept = fail


def test_only_the_lines_that_a_failed_batch_names_fail(lab):
    too_long = {"code": "context_length_exceeded", "message": "Long.", "line": 2}
    fail_first_batch(lab, too_long, {"code": "invalid_request", "message": "Odd.", "line": 4})
    lab.questions([{"question_id": n, "turns": [f"Q{n}?"]} for n in range(4)])
    lab.run(**keys("openai"), answers_only=True)
    failed, again = lab.simulator.batches.all
    assert set(again.custom_ids) == set(failed.custom_ids[::2])
    assert lab.sql("select cause, message from failures order by cause") == [
        ("rejected", "the batch failed: Odd."),
        ("too_long", "the batch failed: Long."),
    ]


@pytest.mark.parametrize("is_at_once", [True, False])
def test_a_billing_limit_stops_the_model_and_halves_no_batch(lab, is_at_once):
    fault = {"code": "billing_hard_limit_reached", "message": "Billing hard limit reached"}
    fail_first_batch(lab, fault)
    if is_at_once:
        in_turn(lab, ("create", error(400, **fault)))
    run = lab.run(**keys("openai"), answers_only=True)
    assert run.status[0]["failures"][0]["cause"] == "no_credit"
    assert len(lab.simulator.batches.all) == (0 if is_at_once else 1)
