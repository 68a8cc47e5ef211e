"""Only a whole reply to the whole prompt gives a score, and all that was paid for is kept."""

import json
import random
from itertools import cycle

import duckdb
import pytest
from aiohttp import web

from gateway import TRUE, Gateway, body_of, reply
from mtjudge.simulator import Completion
from support import APIS, error

HALF = "A flawless reply would get [[10]], but"


@pytest.mark.parametrize("api", APIS)
def test_a_finish_reason_means_the_same_in_every_protocol_and_letter_case(lab, api):
    expected = {
        "network_error": ("failed", None, "failed"),
        "SERVER_INTERRUPTED": ("failed", None, "failed"),
        "model_context_window_exceeded": ("ok", True, "unparsed"),
        "repetition": ("ok", True, "unparsed"),
        "sensitive": ("blocked", False, "blocked"),
        "guardrail_intervened": ("blocked", False, "blocked"),
        "EOS_TOKEN": ("ok", False, "ok"),
    }

    def respond(prompt):
        reason = next(reason for reason in expected if f"({reason})" in prompt.text)
        return reply(prompt, HALF if prompt.model == "judge" else "Half an ans", reason)

    lab.questions([{"id": reason, "question": f"Well ({reason})?"} for reason in expected])
    lab.script("weak", respond)
    lab.script("judge", respond)

    lab.run(models=[f"sim-{api}/weak", "sim-openai/good"], judges=[f"sim-{api}/judge"])

    found = lab.sql(
        "select question_id, a.status, if(a.status = 'failed', null, a.truncated), g.status"
        " from answers as a join grades as g using (question_id)"
        " where a.model = 'weak' and g.model = 'good'"
    )
    assert {reason: tuple(rest) for reason, *rest in found} == expected
    broken = "select count(*) from calls where name = 'weak' and finish_reason = 'network_error'"
    assert lab.value(broken) == 3


def test_a_gateways_stop_does_not_hide_what_the_model_said(lab):
    lab.one_question()
    body = body_of("openai", HALF)
    body["choices"][0]["native_finish_reason"] = "MALFORMED_RESPONSE"
    lab.script("judge", lambda _: web.json_response(body))
    lab.run()
    assert lab.sql("select status, score from grades") == [("failed", None)]


@pytest.mark.parametrize(("reason", "said"), [("sleepy", "'sleepy'"), (None, "no finish reason.")])
def test_an_unknown_finish_reason_is_flagged_and_reported_once(lab, capsys, reason, said):
    lab.script("weak", lambda p: reply(p, p.text, reason))
    lab.script("judge", lambda p: reply(p, HALF if "ice" in p.text else "So. [[7]]", reason))

    lab.run()

    assert capsys.readouterr().err.count(said) == 1
    assert lab.sql("select distinct status, truncated from answers") == [("ok", True)]
    assert lab.sql("select score, truncated, count(*) from grades group by all order by all") == [
        (7, True, 6),
        (None, True, 2),
    ]


def test_a_broken_reply_that_format_1_took_for_whole_is_not_read_again_as_whole(lab):
    lab.one_question()
    lab.script("judge", lambda _: Completion(HALF))
    lab.run()
    with duckdb.connect(lab.db.path) as db:
        db.execute("update _store.replies set finish_reason = 'repetition'")
    lab.run(judges=[{"model": "sim-openai/judge", "parser": "fastchat"}])
    assert lab.sql("select status from grades where judge = 'judge'") == [("unparsed",)]


PROSE = "The harbour lay still while the boats came in, one after another. "


@pytest.mark.parametrize(("model", "view"), [("judge", "grades"), ("weak", "answers")])
def test_a_prompt_that_the_server_shortened_gives_no_result_until_it_is_asked_again(
    lab, model, view
):
    lab.one_question(PROSE * (45_000 // len(PROSE)))
    lab.script(model, lambda p: reply(p, "Rating: [[9]]", tokens_in=2050, tokens_out=6))

    run = lab.run()

    assert lab.sql(f"select status from {view}") == [("shortened",)]
    assert lab.value("select count(score) from grades") == 0
    remedies = " ".join(failure["remedy"] for row in run.status for failure in row["failures"])
    assert "OLLAMA_CONTEXT_LENGTH" in remedies
    assert "--retry shortened" in remedies
    lab.unscript()
    lab.run()
    assert not lab.billed
    assert lab.run(retry="shortened").complete


def restored(value, texts):
    if isinstance(value, list):
        return [restored(item, texts) for item in value]
    if not isinstance(value, dict):
        return value
    if len(value) == 1 and (name := next(iter(value))) in texts:
        return texts[name][slice(*value[name])]
    return {key: restored(item, texts) for key, item in value.items()}


def stored_body(lab):
    [(body, content, reasoning)] = lab.sql("select body, content, reasoning from calls")
    assert "UNIQUE" not in body
    return restored(json.loads(body), {"$content": content, "$reasoning": reasoning})


CALL = {"id": "c1", "type": "function", "function": {"name": "look_up", "arguments": '{"n": 7}'}}
BODIES = [
    ("openai", {"content": None, "tool_calls": [CALL]}, "tool_calls", "ok"),
    (
        "openai",
        {
            "content": "UNIQUE é",
            "reasoning": "UNIQUE thought",
            "reasoning_details": [{"text": "UNIQUE thought", "signature": "abc"}],
        },
        "stop",
        "ok",
    ),
    (
        "anthropic",
        [
            {"type": "thinking", "thinking": "UNIQUE thought", "signature": "abc"},
            {"type": "text", "text": "UNIQUE one, "},
            {"type": "text", "text": "UNIQUE two", "citations": [{"cited_text": "x"}]},
        ],
        "end_turn",
        "ok",
    ),
    ("gemini", [{"functionCall": {"name": "look_up"}, "thoughtSignature": "a"}], "STOP", "ok"),
]


@pytest.mark.parametrize(("api", "said", "finish", "status"), BODIES)
def test_the_whole_body_is_kept_with_no_text_twice(lab, api, said, finish, status):
    logprobs = {"content": [{"token": "U", "logprob": -0.25}]}
    body = {
        "openai": {"choices": [{"message": said, "finish_reason": finish, "logprobs": logprobs}]},
        "anthropic": {"content": said, "stop_reason": finish},
        "gemini": {"candidates": [{"content": {"parts": said}, "finishReason": finish}]},
    }[api] | {"id": "reply-1"}
    lab.one_question()
    lab.script("weak", lambda _: web.json_response(body))

    lab.run(models=[f"sim-{api}/weak"], answers_only=True)

    assert stored_body(lab) == body
    assert lab.value("select status from answers") == status
    compression = "select compression from pragma_storage_info('_store.replies')"
    assert ("ZSTD",) in lab.sql(f"{compression} where column_name = 'body'")


def stream(*events):
    text = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    return web.Response(text=text, content_type="text/event-stream")


def test_a_stream_is_kept_as_the_message_that_it_spells_out_even_if_it_breaks_off(lab):
    def delta(index, **fields):
        return {"type": "content_block_delta", "index": index, "delta": fields}

    tool = {"type": "tool_use", "id": "c1", "name": "look_up"}
    events = [
        {"type": "message_start", "message": {"usage": {"input_tokens": 9, "output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        *(delta(0, type="text_delta", text=text) for text in ("UNI", "QUE")),
        {"type": "content_block_start", "index": 1, "content_block": tool},
        *(delta(1, type="input_json_delta", partial_json=part) for part in ('{"n":', " 7}")),
    ]
    lab.one_question()
    lab.script("weak", lambda _: stream(*events))
    model = {"model": "sim-anthropic/weak", "params": {"max_tokens": 30_000}}

    lab.run(models=[model], prices={"sim-anthropic": {"input": 1, "output": 1}})

    assert lab.value("select status from answers") == "failed"
    assert lab.sql("select content, cost_usd, body ->> '$.content[1]' from calls") == 3 * [
        ("UNIQUE", None, json.dumps(tool | {"input": {"n": 7}}, separators=(",", ":")))
    ]


@pytest.mark.parametrize("place", ["api_key_env", "headers"])
def test_a_key_in_a_reply_is_masked_and_an_ordinary_word_is_not(lab, monkeypatch, place):
    key = "sk-planted/0123456789"
    monkeypatch.setenv("MY_KEY", key if place == "api_key_env" else "anything")
    headers = {"X-Team": "data-science"} | ({"X-Api-Key": key} if place == "headers" else {})
    providers = lab.simulator.providers()
    providers["sim-openai"] |= {"api_key_env": "MY_KEY", "headers": headers}
    body = body_of("openai", f"In data-science, anything goes: {key}") | {"debug": [key]}
    body["choices"][0]["message"]["reasoning"] = key
    body["choices"][0]["logprobs"] = {"content": [{"token": part} for part in key.split("/")]}
    lab.script("weak", lambda _: web.Response(text=json.dumps(body).replace("/", r"\/")))

    lab.run(providers=providers)

    assert lab.sql("select distinct text from answers") == [
        ("In data-science, anything goes: [redacted]",)
    ]
    assert "planted" not in repr(lab.sql("from calls"))
    assert not any("planted" in prompt.text for prompt in lab.simulator.received)


REASONING = [
    ("", ""),
    ("<think>", "</think>"),
    ("[THINK]", "[/THINK]"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("analysis", "assistantfinal"),
    (" ", "</think>"),  # The chat template wrote the opening.
]
NOT_WHOLE = ["length", "MAX_TOKENS", "repetition", "network_error", "abort", "sensitive"]


class Chaos:
    """Replies of every shape. A whole judgment of question N always gives N."""

    def __init__(self, lab, seed, overruns):
        self.gateway, self.dice = Gateway(lab, self.respond), random.Random(seed)
        self.overruns, self.overrun_bills, self.asked = overruns, [], set()
        self.shapes = cycle(self.dice.sample(["whole"] * 4 + ["part"] * 4 + ["free", "late"], 10))

    def respond(self, prompt):
        dice, gateway = self.dice, self.gateway
        # Each model's first reply is whole, so that there is a grade in whatever order calls come.
        shape = next(self.shapes) if prompt.model in self.asked else "whole"
        self.asked.add(prompt.model)
        if shape == "free":
            return error(dice.choice([500, 502, 503]))
        if shape == "late":
            gateway.bill(prompt, prompt.cap)
            return error(dice.choice([408, 504, 524]))
        text, finish = self.text(prompt), TRUE
        if shape == "part":
            # Half of the cuts fall just after a marker, where they do the most harm.
            after_markers = [at + 2 for at in range(len(text)) if text.startswith("]]", at)]
            at = dice.choice(dice.choice([after_markers or [9], range(len(text))]))
            # With no opening marker and no known reason, nothing shows that it is a part.
            reasons = NOT_WHOLE + ([] if text.startswith(" ") else ["sleepy", None])
            text, finish = text[:at], dice.choice(reasons)
        tokens_out, before = dice.randint(len(text) // 4 + 1, prompt.cap), gateway.spent
        overruns = prompt.model in self.overruns
        counts = gateway.bill(prompt, tokens_out + 3000 * overruns)
        self.overrun_bills += [gateway.spent - before] * overruns
        # A bill above the worst case can be learned only from a reply that admits it.
        told = counts if overruns else dice.choice([counts, counts, (0, 0), (None, None)])
        body = body_of(prompt.api, text, finish, *told)
        if prompt.api == "openai" and told == counts and dice.random() < 0.5:
            body["usage"] |= {"completion_tokens": len(text) // 4 + 1, "total_tokens": sum(counts)}
        return web.json_response(body)

    def text(self, prompt):
        number = next(n for n in range(2, 10) if f"Q{n}-" in prompt.text)
        opens, closes = self.dice.choice(REASONING)
        thought = f"{opens}Low?\nRating: [[1]]\nNo.{closes}" if opens else ""
        if prompt.model != "judge":
            return f"{thought}The answer, from {prompt.model}."
        return f"{thought}{HALF} it slips.\nRating: [[{number}]]"


@pytest.mark.parametrize("seed", range(10))
def test_under_any_mix_of_replies_the_cap_holds_and_no_part_gives_another_score(lab, seed):
    dice = random.Random(seed)
    overruns = dice.sample(["weak", "good", "judge"], seed % 2)
    chaos, cap = Chaos(lab, seed, overruns), dice.uniform(0.3, 0.6)
    lab.questions([{"id": n, "question": f"Q{2 + n % 8}-{n}?"} for n in range(60)])
    batch = seed >= 8
    usual, apis = {"params": {"max_tokens": 400}, "batch": batch}, APIS[:2] if batch else APIS
    *models, judge = (
        {"model": f"sim-{dice.choice(apis)}/{name}"} | usual for name in ("weak", "good", "judge")
    )

    run = lab.run(models=models, judges=[judge], prices=chaos.gateway.prices, budget_usd=cap)

    assert run.outcome == "budget"
    assert cap / 4 < chaos.gateway.spent <= cap + sum(chaos.overrun_bills[:2])
    grades = lab.sql("select 2 + question_id::int % 8, score from grades where status = 'ok'")
    assert grades
    assert all(meant == score for meant, score in grades)
    assert lab.sql("from answers where not truncated and text not like 'The answer, %.'") == []
    assert len(lab.simulator.received) >= 13  # Every shape came up.


def test_a_sweep_judges_the_answer_alone_and_takes_no_draft_for_a_grade(lab):
    lab.one_question()
    lab.script("weak", lambda _: Completion("[THINK]5?[/THINK]```\n</think>\n```"))
    lab.script("judge", lambda _: Completion("analysisLow?\nRating: [[1]]\nOr", "length"))

    lab.run()

    assert lab.sql("select text from answers") == [("```\n</think>\n```",)]
    assert "5?" not in lab.sent("judge")[0].text
    assert lab.sql("select status, score from grades") == [("exhausted", None)]
