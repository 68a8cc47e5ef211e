"""Endpoints that are dead, down for a while, slow or unruly."""

import asyncio
import itertools
import json
import re
import socket
import socketserver
import threading

import pytest
from aiohttp import web

from mtjudge.engine.workers import http
from mtjudge.simulator import SimulatedModel, Simulator
from support import APIS, QUICK, THREE, error, timing

MANY = [{"question_id": n, "turns": [f"Question {n}."]} for n in range(60)]


class Streamed(web.StreamResponse):
    """Sends these chunks, each after a pause."""

    def __init__(self, chunks, pause=0, content_type="text/event-stream"):
        super().__init__(headers={"content-type": content_type})
        self._chunks, self._pause = iter(chunks), pause

    async def write_eof(self, data=b""):
        for chunk in self._chunks:
            await asyncio.sleep(self._pause)
            await self.write(chunk)
        await super().write_eof()


def events(*items):
    return Streamed(f"data: {json.dumps(item)}\r\n\r\n".encode() for item in items)


@pytest.mark.parametrize(
    ("refusal", "cause", "most_calls"),
    [
        (lambda: error(429, type="insufficient_quota"), "no_credit", 1),
        (lambda: error(401), "denied", 1),
        (lambda: error(404), "not_found", 1),
        (lambda: error(400, "We take no requests like this."), "rejected", 12),
    ],
)
def test_a_dead_model_stops_only_itself_within_a_few_calls(lab, refusal, cause, most_calls):
    lab.questions(MANY)
    lab.script("weak", lambda _: refusal())

    run = lab.run(models=THREE[:2])

    assert len(lab.sent("weak")) <= most_calls
    assert lab.sql("select distinct cause from failures where name = 'weak'") == [(cause,)]
    assert [(row["model"], row["graded"]) for row in run.results] == [("fair", 60), ("weak", 0)]


def test_an_endpoint_that_fails_for_ever_is_probed_in_sight_and_then_given_up(lab, capsys):
    lab.questions(MANY)
    lab.script("weak", lambda _: error(500, "Broken"))
    timing(longest_probe=0.1)

    run = lab.run(models=THREE[:2], patience=1)

    assert not run.complete
    assert len(lab.sent("weak")) < 40
    told = capsys.readouterr().err
    assert "weak is paused, and probed for up to 0:00:01: HTTP 500: Broken" in told
    assert "weak is stopped" in told
    assert lab.value("select graded from scores where model = 'fair'") == 60


@pytest.mark.parametrize(("status", "calm_calls"), [(429, 0), (429, 20), (500, 0), (503, 20)])
def test_a_passing_outage_costs_no_result_however_many_probes_it_takes(lab, status, calm_calls):
    lab.questions(MANY[: calm_calls + 12])
    count = itertools.count(-calm_calls)
    hint = {"retry-after": "0.01"}
    lab.script("judge", lambda _: error(status, headers=hint) if 0 <= next(count) < 60 else None)

    assert lab.run().complete

    assert lab.billed["judge"] == calm_calls + 12
    # By its end the outage saw one probe at a time, with a pause before each.
    probes = lab.sent("judge")[calm_calls + 50 : calm_calls + 60]
    assert all(b.at - a.at > 0.9 * QUICK.longest_probe for a, b in itertools.pairwise(probes))


def test_a_server_that_is_not_there_is_given_up_and_a_later_run_finishes(lab):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}/v1"
        assert not lab.run(models=[{"model": THREE[0], "base_url": url}], patience=0.5).complete
    assert lab.sql("select distinct cause, message from failures where name = 'weak'") == [
        ("connection", f"cannot connect to {url.removesuffix('/v1')}: Connection refused")
    ]
    assert lab.run().complete


@pytest.mark.parametrize(
    ("sent", "said"),
    [
        (b"SSH-2.0-OpenSSH\r\n\r\n", "the server's reply is not valid HTTP"),
        (b"", "the connection broke before the reply had ended"),
    ],
)
def test_a_server_that_speaks_no_http_is_described_in_our_words(lab, sent, said):
    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(2**16)
            self.request.sendall(sent)

    lab.one_question()
    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_address[1]}/v1"
        try:
            lab.run(models=[{"model": THREE[0], "base_url": url}], patience=0.5)
        finally:
            server.shutdown()
    assert lab.value("select message from answers") == said


@pytest.mark.parametrize(("poisoned", "status"), [((0,), 500), ((1, 2, 3), 503), ((7,), 503)])
def test_questions_that_always_break_the_judge_are_no_outage(lab, poisoned, status):
    lab.questions(MANY[:8])
    models = [{"name": str(n), "model": THREE[0], "system": str(n)} for n in range(5)]
    marks = [f"Question {n}." for n in poisoned]
    lab.script("judge", lambda p: error(status) if any(mark in p.text for mark in marks) else None)

    lab.run(models=models, modes=["pairwise-all"], patience=20)

    assert dict(lab.sql("select status, count(*) from verdicts group by 1")) == {
        "ok": 20 * (8 - len(poisoned)),
        "failed": 20 * len(poisoned),
    }


def test_every_call_waits_for_as_long_as_a_429_asks(lab):
    count = itertools.count()
    lab.script("weak", lambda _: None if next(count) else error(429, headers={"retry-after": "1"}))
    assert lab.run().complete
    refused, *later = lab.sent("weak")
    assert min(prompt.at for prompt in later) - refused.at >= 1


def test_the_clock_starts_when_a_call_has_its_slot(lab):
    lab.questions(MANY)
    lab.simulator.models["weak"] = SimulatedModel(3, seconds=0.05)
    providers = lab.simulator.providers()
    providers["sim-openai"]["timeout"] = 1
    lab.run(providers=providers, limits={"sim-openai": {"concurrency": 2}}, answers_only=True)
    assert len(lab.sent("weak")) == lab.value("select count(text) from answers") == 60


def test_an_attempt_that_gets_no_reply_times_out_and_goes_again(lab):
    lab.one_question()
    count = itertools.count()
    lab.script("weak", lambda _: None if next(count) else Streamed([b"\n"] * 600, pause=0.1))
    providers = lab.simulator.providers()
    providers["sim-openai"]["timeout"] = 1

    assert lab.run(providers=providers).complete

    assert len(lab.sent("weak")) == 2
    assert "no reply within 1 s" in (lab.folder / "results.log.jsonl").read_text()


def test_an_endless_reply_is_cut_off_and_not_asked_for_again(lab):
    lab.one_question()
    lab.script("weak", lambda _: Streamed(itertools.repeat(b"x" * 2**18, 4000)))
    lab.run()
    assert len(lab.sent("weak")) == 1
    assert lab.sql("select cause, message from answers") == [
        ("oversized", "the reply was cut off at the limit of 16 MB")
    ]


@pytest.mark.parametrize("api", APIS)
def test_a_redirect_is_not_followed(lab, api):
    with Simulator({}) as elsewhere:
        moved = {"location": f"{elsewhere.url}/v1/chat/completions"}
        lab.script("weak", lambda _: web.Response(status=307, headers=moved))
        lab.run(models=[f"sim-{api}/weak"])
    assert (len(lab.sent("weak")), elsewhere.received) == (1, [])


ANTHROPIC_STREAM = [
    {
        "type": "message_start",
        "message": {"model": "m", "content": [], "usage": {"input_tokens": 9}},
    },
    {"type": "ping"},
    {
        "type": "content_block_delta",
        "index": 0,
        "delta": {"type": "thinking_delta", "thinking": "5?"},
    },
    {"type": "content_block_delta", "index": 1, "delta": {"type": "text_delta", "text": "Fo"}},
    {"type": "content_block_delta", "index": 1, "delta": {"type": "text_delta", "text": "ur"}},
    {
        "type": "message_delta",
        "delta": {"stop_reason": "end_turn"},
        "usage": {"input_tokens": None, "output_tokens": 7},
    },
]
GEMINI_STREAM = [
    {
        "candidates": [{"content": {"parts": [{"text": "5?", "thought": True}, {"text": "Fo"}]}}],
        "usageMetadata": {"promptTokenCount": 9},
    },
    {
        "candidates": [{"content": {"parts": [{"text": "ur"}]}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": 9,
            "candidatesTokenCount": 2,
            "thoughtsTokenCount": 5,
        },
    },
]


@pytest.mark.parametrize(
    ("api", "stream"), [("anthropic", ANTHROPIC_STREAM), ("gemini", GEMINI_STREAM)]
)
def test_a_long_reply_is_streamed_and_one_that_breaks_off_is_no_answer(lab, api, stream):
    lab.one_question()
    count = itertools.count()
    lab.script("weak", lambda _: events(*(stream if next(count) else stream[:-1])))

    lab.run(models=[{"model": f"sim-{api}/weak", "params": {"max_tokens": 64_000}}])

    assert lab.sql("select text, attempt from answers") == [("Four", 2)]
    assert lab.sql(
        "select reasoning, input_tokens, output_tokens from calls where attempt = 2"
    ) == [("5?", 9, 7)]


def test_connections_are_kept_alive(simulator):
    async def option():
        simulator.script = lambda _: Streamed([b"."] * 2, pause=0.05)
        body = {"model": "weak", "messages": [{"role": "user", "content": "Hi"}]}
        url = f"{simulator.url}/v1/chat/completions"
        async with http.open_session() as session, session.post(url, json=body) as response:
            made = response.connection.transport.get_extra_info("socket")
            return made.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)

    assert asyncio.run(option())


def test_a_later_run_is_not_stopped_by_the_calls_that_were_rejected_before(lab):
    lab.questions(MANY[:20])
    lab.script("judge", lambda p: error(400) if re.search(r"Question 1\d", p.text) else None)
    lab.run()
    lab.questions([*MANY[10:20], *MANY[:10], *MANY[20:]])
    lab.run()
    assert lab.value("select graded from scores where bench = 'small'") == 50


def test_probes_that_are_billed_are_few(lab):
    lab.questions(MANY)
    broken = {"choices": [{"finish_reason": "error"}], "usage": {"prompt_tokens": 9}}
    lab.script("weak", lambda _: web.json_response(broken))
    lab.run()
    assert lab.value("select count(*) from calls") == len(lab.sent("weak")) < 25


def test_a_paced_model_does_not_sit_on_a_slot_that_others_share(lab):
    lab.questions(MANY[:3])
    limits = {"sim-openai": {"concurrency": 1}, "sim-openai/weak": {"rpm": 60}}
    lab.run(models=["sim-openai/weak", "sim-openai/good"], limits=limits, answers_only=True)
    assert lab.sent("good")[-1].at < lab.sent("weak")[1].at
