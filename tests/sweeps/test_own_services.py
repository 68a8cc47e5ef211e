"""A web service in place of a chat model."""

import json
import re
from pathlib import Path

import pytest

import mtjudge
from mtjudge.config.endpoints import Endpoint
from mtjudge.providers.service import Service
from services import serving

AWKWARD = 'Say "hi", \\n {session} {{question}} ${HOME} }{\n\tand\n\né \u2028 \U0001f600'
SWEEP = """
bench: small.jsonl
samples: 2
judges: [{name: any, check: regex, value: .}]
models:
  - name: web{k}
    matrix: {k: [1, 2]}
    http:
      url: URL/ask/
      body:
        query: "{question}"
        chat: ["{messages}", "{session}"]
        about: {plan: "{plan}", tags: "{tags}", note: "{ plan } is {{plan}}"}
        settings: [3, 0.5, true, null, "7", "{k}"]
      text: data.answer
      context: data.sources[*].text
"""
ANY = [{"name": "any", "check": "regex", "value": "."}]


def web(url, **keys):
    return {"name": "web", "http": {"url": url, "body": {"q": "{question}"}, "text": "a"} | keys}


def test_values_reach_the_service_as_json_and_no_call_is_made_twice(lab):
    def respond(request):
        if request.body["query"] == "And then?" and is_down:
            return 400, {"error": "not now"}
        if len(requests) == 1:
            return 503, {}
        return 201, {"data": {"answer": "Yes.", "sources": [{"text": "A page"}]}}

    def run():
        requests.clear()
        return mtjudge.run("sweep.yaml", lab.db.path, workers=0)

    rows = [{"id": 1, "turns": [AWKWARD, "And then?"], "plan": "{tags}", "tags": ["a", "b"]}]
    lab.questions([*rows, {"id": 2, "question": "Hello?"}])
    with serving(respond) as (url, requests):
        Path("sweep.yaml").write_text(SWEEP.replace("URL", url))
        is_down = True
        assert "Check 'body'" in run().status[0]["failures"][0]["remedy"]
        assert {request.path for request in requests} == {"/ask/"}
        first = [request.body for request in requests if request.body["query"] == AWKWARD]
        assert len({request.body["chat"][1] for request in requests}) == 8
        assert first[0]["about"] == {
            "plan": "{tags}",
            "tags": ["a", "b"],
            "note": "{ plan } is {tags}",
        }
        assert {json.dumps(body["settings"]) for body in first} == {
            '[3, 0.5, true, null, "7", 1]',
            '[3, 0.5, true, null, "7", 2]',
        }

        is_down = False
        assert run().complete
        assert {each.body["chat"][1] for each in requests} == {body["chat"][1] for body in first}
        assert [m["content"] for m in requests[0].body["chat"][0]] == [AWKWARD, "Yes.", "And then?"]
        assert run().complete
        assert requests == []

        lab.questions([*rows, {"id": 2, "question": "Hello?", "plan": "gold"}])
        assert run().complete
        assert {each.body["query"] for each in requests} == {"Hello?"}
    assert lab.sql("select distinct model, text, context from answers order by 1") == [
        ("web1", "Yes.", ["A page"]),
        ("web2", "Yes.", ["A page"]),
    ]


def test_a_secret_is_stored_nowhere_and_a_failure_says_what_the_reply_held(
    lab, monkeypatch, capsys
):
    secrets = ["supersecretword", "p4th-t0ken-value", "qu3ry/k+y==", "c00kie-value", "fr0m-the-env"]
    monkeypatch.setenv("BOT_PASS", secrets[4])
    headers = {"Authorization": f"Bearer {secrets[0]}", "Cookie": f"a=b; id={secrets[3]}; c=d"}
    headers |= {"X-Bot": "${BOT_PASS}", "X-Team": "marketing", "X-Api-Key": "SECRET7"}
    headers |= {"X-Token": "open"}
    secrets.append("SECRET7")

    def respond(request):
        echo = f"{request.path} {request.headers} {' '.join(secrets)}"
        return {
            "Q0?": (200, {"a": echo, "docs": [{"text": echo}], "debug": echo}),
            "Q1?": (200, {"reply": echo}),
            "Q2?": (400, {"detail": f"Bearer open is wrong. {echo}"}),
            "Q3?": (200, {"a": "Yes.", "docs": [{"txt": "A page"}]}),
            "Q4?": (200, {"a": "Yes.", "docs": []}),
        }[request.body["q"]]

    lab.many_questions(5)
    with serving(respond) as (url, requests):
        url += f"/hooks/{secrets[1]}?x=qu3ry%2Fk%2By%3D%3D"
        model = web(url, headers=headers, context="docs[*].text")
        lab.run(models=[model], judges=ANY, budget_usd=1)
    assert requests[0].headers["x-bot"] == secrets[4]
    rows = lab.sql(
        "select cause, coalesce(message, text), context from answers order by question_id"
    )
    assert [row[0] for row in rows] == [None, "no_match", "rejected", "no_match", None]
    assert "marketing" in rows[0][1]
    assert "'open'" in rows[0][1]
    assert "Bearer [redacted] is wrong." in rows[2][1]
    assert rows[1][1].startswith("""'text: a' finds nothing. The reply was: {"reply": "/hooks/""")
    assert rows[3][1].startswith("'context: docs[*].text' finds nothing")
    assert rows[4][2] == []
    assert lab.value("select count(*) from calls") == 4  # Only the refusal was no work.
    tables = lab.sql("select schema_name || '.' || table_name from duckdb_tables()")
    stored = [str(lab.sql(f"select columns(*)::varchar from {table}")) for (table,) in tables]
    everything = "".join([*stored, Path("results.log.jsonl").read_text(), *capsys.readouterr()])
    assert "[redacted]" in everything
    assert [secret for secret in [*secrets, "qu3ry"] if secret in everything] == []
    assert "The budget does not cover web" in everything


def test_a_body_stays_json_when_a_secret_is_found_in_a_number():
    service = Service(Endpoint("http", "web", "http", "", secrets=("1234",), paths={"text": "a"}))
    reply = service.read(200, {}, b'{"a": "Yes.", "id": 912345}')
    assert json.loads(reply.body) == '{"a":"Yes.","id":9[redacted]5}'


@pytest.mark.parametrize("path", ["a[::0]", "a[?@ > `1`]", "abs(a)", "nothing(a)"])
def test_a_path_that_cannot_be_applied_is_named(path):
    service = Service(Endpoint("http", "web", "http", "", paths={"text": path}))
    failure = service.read(200, {}, b'{"a": ["x"]}')
    assert failure.cause == "no_match"
    assert failure.message.startswith(f"'text: {path}' cannot be applied (")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"body": {"q": "{qestion}"}}, "fill {qestion}. Did you mean 'question'?"),
        ({"body": {"q": {"question": None}}}, "Put quotes around it"),
        ({"body": {"q": "hello"}}, "'body' holds no question"),
        ({"text": "$.data"}, "'text' is not JMESPath"),
        ({"headers": {"X-Chat": "{session}"}}, "only 'body' is filled in"),
        ({"headers": {"X-Key": "${NOT_SET}"}}, "NOT_SET is not set"),
    ],
)
def test_a_faulty_service_is_refused_before_any_call(lab, keys, message):
    with pytest.raises(mtjudge.InputError, match=re.escape(message)):
        lab.run(models=["sim-openai/weak", web(lab.simulator.url, **keys)])
    assert not lab.simulator.received
