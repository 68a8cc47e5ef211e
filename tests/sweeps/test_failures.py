"""A failure is a status and never a score; it is paid for once, and mended on request."""

import itertools
import json

import pytest
from aiohttp import web

from mtjudge.simulator import Completion, SimulatedModel
from support import APIS, THREE, error


def remedies(run):
    return " ".join(failure["remedy"] for row in run.status for failure in row["failures"])


def test_a_score_rests_on_the_grades_that_came_and_the_next_run_gets_the_rest(lab):
    lab.one_question("First?", "Second?")
    lab.script("judge", lambda p: error(500) if "Second?" in p.text else Completion("[[9]]"))

    assert not lab.run().complete

    assert lab.sql("select score, graded, expected from scores") == [(9, 1, 2)]
    assert lab.sql("select status, score from grades order by turn") == [
        ("ok", 9),
        ("failed", None),
    ]
    lab.unscript()
    assert lab.run().complete
    assert lab.billed == {"judge": 1}


@pytest.mark.parametrize(("api", "body"), [("openai", "<html>Gateway</html>"), ("gemini", "[]")])
def test_a_200_that_is_no_answer_is_retried_and_never_stored(lab, api, body):
    lab.one_question()
    tries = itertools.count()
    lab.script("weak", lambda _: web.Response(text=body) if next(tries) < 2 else Completion("4"))

    assert lab.run(models=[f"sim-{api}/weak"]).complete

    assert lab.sql("select text from answers") == [("4",)]
    assert lab.value("select count(*) from calls where role = 'candidate'") == 1


def test_a_200_whose_error_is_final_is_not_retried(lab):
    lab.one_question()
    lab.script("weak", lambda _: error(200, "maximum context length is 10", code=400))
    lab.run()
    assert len(lab.sent("weak")) == 1
    assert lab.sql("select status, cause, text from answers") == [("failed", "too_long", None)]


@pytest.mark.parametrize(
    ("api", "refusal"),
    [
        *((api, lambda: Completion("Half an ans", "filter")) for api in APIS),
        ("openai", lambda: error(400, "filtered", code="content_filter")),
    ],
)
def test_a_filtered_prompt_is_blocked_and_stays_so_until_asked_again(lab, api, refusal):
    models = [f"sim-{api}/weak"]
    lab.script("weak", lambda p: refusal() if "bakery" in p.text else None)

    assert not lab.run(models=models).complete
    lab.run(models=models)

    assert sum("bakery" in prompt.text for prompt in lab.simulator.received) == 1
    assert lab.sql("select status, text from answers where question_id = '2'") == [
        ("blocked", None)
    ]
    assert lab.sql("select graded, expected from scores") == [(6, 8)]
    lab.unscript()
    assert lab.run(models=models, retry="blocked").complete
    assert lab.billed == {"weak": 2, "judge": 2}


@pytest.mark.parametrize(
    ("api", "reply"),
    [
        ("openai", Completion("<think>5?</think>4")),
        ("gemini", Completion("5?</think>\n\n4")),
        *((api, Completion("4", reasoning="5?")) for api in APIS),
    ],
)
def test_reasoning_is_stored_but_never_shown_to_the_judge_or_the_next_turn(lab, api, reply):
    lab.one_question("Two and two?", "Sure?")
    lab.script("weak", lambda _: reply)

    lab.run(models=[f"sim-{api}/weak"])

    assert lab.sent("weak")[1].messages[1] == ("assistant", "4")
    assert not any("5?" in prompt.text for prompt in lab.simulator.received)
    assert lab.sql("select text from answers") == [("4",), ("4",)]
    assert lab.sql("select distinct content, reasoning from calls where role = 'candidate'") == [
        (reply.text, reply.reasoning)
    ]


@pytest.mark.parametrize(
    ("api", "spent"),
    [
        ("anthropic", Completion("", "length", None, 2048)),
        ("gemini", Completion("", "length", None, 2048)),
        ("openai", Completion("<think>[[9]]")),
    ],
)
def test_reasoning_that_uses_the_whole_cap_is_mended_by_the_command_shown(lab, api, spent):
    judges = [f"sim-{api}/judge"]
    prices = {f"sim-{api}": {"input": 1, "output": 1}}
    lab.script("judge", lambda p: spent if "ice" in p.text and p.cap == 2048 else None)

    run = lab.run(judges=judges, prices=prices)

    assert (
        lab.sql("select status, score from grades where status <> 'ok'")
        == [("exhausted", None)] * 2
    )
    assert lab.sql("select calls, unpriced_calls from costs where role = 'judge'") == [(8, 0)]
    assert "--retry exhausted --max-tokens 8192" in remedies(run)
    lab.run(judges=judges)
    assert not lab.billed

    assert lab.run(judges=judges, retry="exhausted", max_tokens=8192).complete

    assert lab.billed == {"judge": 2}
    assert lab.value("select count(*) from judges") == 1
    assert (
        lab.sql("select adaptations from calls where attempt = 2")
        == [('{"output_cap": 8192}',)] * 2
    )
    # The mended replies, not the first ones, are what a new parser reads.
    assert lab.run(judges=[{"model": judges[0], "parser": "fastchat"}]).complete
    assert not lab.billed


def test_retrying_one_status_leaves_the_others_and_asks_once(lab):
    lab.script("judge", lambda p: Completion("" if "ice" in p.text else "No idea."))
    lab.run()
    lab.run(retry="empty")
    assert lab.billed == {"judge": 2}
    assert lab.sql("select status, count(*) from grades group by 1 order by 1") == [
        ("empty", 2),
        ("unparsed", 6),
    ]
    assert lab.sql("select score, graded, expected from scores") == [(None, 0, 8)]


def test_a_cut_off_answer_and_a_models_own_refusal_are_flagged_and_judged(lab):
    refusal = {"choices": [{"message": {"content": None, "refusal": "I won't."}}]}
    lab.one_question("First?", "Second?")
    lab.script(
        "weak",
        lambda p: web.json_response(refusal) if "Second?" in p.text else Completion("So", "length"),
    )
    assert lab.run().complete
    assert lab.sql("select text, truncated, refused from answers order by turn") == [
        ("So", True, False),
        ("I won't.", False, True),
    ]
    assert lab.value("select truncated from scores") == 1


@pytest.mark.parametrize("api", APIS)
def test_a_refused_default_is_dropped_once_said_and_remembered(lab, api, capsys):
    lab.simulator.models["weak"] = SimulatedModel(3, refuses=("temperature",))

    lab.run(models=[f"sim-{api}/weak"], questions={"limit": 3})
    assert lab.run(models=[f"sim-{api}/weak"]).complete

    assert sum("temperature" in prompt.params for prompt in lab.sent("weak")) == 1
    assert capsys.readouterr().err.count("weak refuses our default 'temperature'") == 1
    assert lab.sql("select distinct adaptations from calls where name = 'weak'") == [
        ('{"temperature": null}',)
    ]


def test_a_refused_default_cap_is_renamed(lab):
    lab.simulator.models["weak"] = SimulatedModel(3, refuses=("max_tokens", "temperature"))
    assert lab.run().complete
    assert len(lab.sent("weak")) == 8 + 2
    assert lab.sent("weak")[-1].params == {"max_completion_tokens": 1024}


@pytest.mark.parametrize("name", ["temperature", "max_tokens", "seed"])
def test_a_refused_value_of_the_users_stops_that_model_with_the_providers_words(lab, name):
    lab.simulator.models["weak"] = SimulatedModel(3, refuses=(name,))

    run = lab.run(models=[{"model": THREE[0], "params": {name: 1}}, THREE[1]])

    assert len(lab.sent("weak")) == 1
    assert f"'{name}' is not supported" in lab.value("select min(message) from failures")
    assert [(row["model"], row["graded"]) for row in run.results] == [("fair", 8), ("weak", 0)]


@pytest.mark.parametrize("name", ["gpt-6.2-sol", "claude-opus-5-6", "gemini-4-argon"])
def test_flagship_models_work_at_the_first_call_with_no_params(lab, name):
    lab.simulator.models[name] = SimulatedModel(8, ("temperature",), 6000, cache="marked")
    assert lab.run(models=[{"name": api, "model": f"sim-{api}/{name}"} for api in APIS]).complete
    assert len(lab.sent(name)) == 8 * len(APIS)


def test_a_billed_reply_that_the_provider_failed_to_finish_is_in_the_bill(lab):
    lab.one_question()
    broken = {
        "choices": [{"message": {"content": "Half"}, "finish_reason": "error"}],
        "usage": {"prompt_tokens": 11, "completion_tokens": 7, "cost": 0.25},
    }
    tries = itertools.count()
    lab.script("weak", lambda _: Completion("Four") if next(tries) else web.json_response(broken))

    assert lab.run().complete

    assert lab.sql("select text, attempt from answers") == [("Four", 2)]
    assert lab.sql(
        "select calls, output_tokens, cost_usd, unpriced_calls from costs where name = 'weak'"
    ) == [(2, 8, 0.25, 1)]


@pytest.mark.parametrize(
    ("sent", "stored"),
    [(rb"a\ud83d b", "a\ufffd b"), (b"a\xff b", "a\ufffd b"), (rb"a\u0000b", "a\0b")],
)
def test_text_that_is_not_valid_unicode_is_stored_and_judged(lab, sent, stored):
    body = b'{"choices": [{"message": {"content": "%s"}}]}' % sent
    lab.script("weak", lambda _: web.Response(body=body))
    assert lab.run().complete
    assert lab.sql("select distinct text from answers") == [(stored,)]
    assert all(stored in prompt.text for prompt in lab.sent("judge"))


def test_a_model_that_changes_under_its_name_stops_until_the_user_decides(lab):
    serial = {"limits": {"sim-openai/weak": {"concurrency": 1}}}
    count = itertools.count()
    lab.script("weak", lambda p: Completion(p.text, served_model="v2" if next(count) > 2 else "v1"))

    run = lab.run(**serial)

    assert lab.sql(
        "select served_model, count(*) from calls where name = 'weak' group by 1 order by 1"
    ) == [("v1", 3), ("v2", 1)]
    assert lab.value("select graded from scores") == 3
    assert "'revision'" in remedies(run)
    assert not lab.run().complete
    assert not lab.billed

    assert lab.run(models=[{"model": THREE[0], "allow_drift": True}]).complete
    assert lab.billed["weak"] == 4
    assert lab.run(models=[{"model": THREE[0], "revision": "2"}]).complete
    assert lab.billed["weak"] == 8


@pytest.mark.parametrize(("allowed", "complete"), [(0, False), (0.12, False), (0.125, True)])
def test_allow_missing_is_a_share_of_any_one_models_results(lab, allowed, complete):
    lab.script("weak", lambda p: Completion(f"Poor: {p.messages[-1][1]}"))
    lab.script("judge", lambda p: Completion("?") if "Poor: And snow?" in p.text else None)
    assert lab.run(models=THREE, allow_missing=allowed).complete == complete


def test_a_key_that_a_provider_echoes_is_written_nowhere(lab, monkeypatch, capsys):
    key = "sk-planted-0123456789"
    monkeypatch.setenv("MY_KEY", key)
    providers = lab.simulator.providers()
    providers["sim-openai"]["api_key_env"] = "MY_KEY"
    lab.script("weak", lambda p: error(401, f"Bad key: {p.headers['authorization']}"))

    run = lab.run(providers=providers)

    assert "Bad key: Bearer [redacted]" in json.dumps(list(run.status))
    assert key not in capsys.readouterr().err
    assert not any(key.encode() in file.read_bytes() for file in lab.folder.iterdir())


def test_the_raised_cap_carries_on_to_the_later_turns_of_a_mended_conversation(lab):
    lab.one_question("One", "Two", "Three")
    lab.simulator.models["weak"] = SimulatedModel(3, reasoning_tokens=2000)
    lab.run()
    assert lab.run(retry="exhausted", max_tokens=8192).complete
    assert lab.billed == {"weak": 3, "judge": 3}


def test_our_room_for_reasoning_gives_way_to_a_small_context(lab):
    lab.simulator.models["qwen3-8b"] = SimulatedModel(6)
    too_large = "'max_tokens' is too large: 8192. This model's maximum context length is 8192"
    lab.script("qwen3-8b", lambda prompt: error(400, too_large) if prompt.cap else None)
    assert lab.run(models=["sim-openai/qwen3-8b"]).complete
    assert len(lab.sent("qwen3-8b")) == 8 + 1


def test_a_mistyped_model_leaves_no_trace_once_it_is_taken_out(lab):
    modes = ["single", "pairwise-all"]
    lab.run(models=[*THREE[:2], "sim-openai/typo"], modes=modes)
    assert [row["graded"] for row in lab.db.results()] == [8, 8, 0]
    lab.run(models=THREE[:2], modes=modes)
    assert [(row["matches"], row["matches_expected"]) for row in lab.db.results()] == [(8, 8)] * 2
