"""Vertex, Bedrock and Azure, held to their vendors' libraries on loopback."""

import asyncio
import json
import time
from pathlib import Path
from types import SimpleNamespace

import anthropic
import openai
import pytest
from botocore.credentials import Credentials
from google import genai
from google.oauth2.credentials import Credentials as GoogleToken
from openai.providers import bedrock

from clouds import REGION, botocores_signature
from mtjudge.config import clouds as cloud_settings
from mtjudge.config.clouds import Credential, Login
from mtjudge.config.endpoints import read_environment
from mtjudge.config.schema import SweepSpec
from mtjudge.engine import logins
from mtjudge.engine.workers import http
from mtjudge.errors import InputError
from mtjudge.planning.endpoints import reach
from mtjudge.providers import wire_for
from mtjudge.providers.values import Message
from mtjudge.simulator import Completion
from mtjudge.timing import Timing
from support import error

KEY = "planted-key-0123456789"
ASKED = [{"role": "user", "content": "Ça va?"}]
CLAUDE, PROFILE = "claude-haiku-4-5@20251001", "global.anthropic.claude-haiku-5-5"
OSS, GEMINI = "openai.gpt-oss-120b-1:0", "gemini-3.8-flash"
FLEX = {"x-vertex-ai-llm-shared-request-type": "flex"}


def send(model, credential=None, cap=99, providers=None, variables=None):
    spec = SweepSpec(models=[model], judges=["openai/j"], providers=providers or {})
    endpoint, lack = reach(
        spec, spec.models[0], read_environment(Path()) | (variables or {}), False
    )
    assert not lack
    wire = wire_for(endpoint.with_credential(credential) if credential else endpoint)

    async def attempt():
        async with http.open_session() as session:
            asked = (Message("user", "Ça va?"),)
            await http.attempt(session, wire, asked, {"max_tokens": cap}, None)

    asyncio.run(attempt())


def essentials(request):
    """Leave out the headers that only describe the client."""
    names = ["authorization", "x-api-key", "x-goog-api-key", "x-goog-user-project", *FLEX]
    names += ["content-type", "anthropic-version"]
    return request.url, json.loads(request.body), {n: request.headers.get(n) for n in names}


def test_requests_are_those_of_the_official_sdks(clouds):
    clouds.accept(KEY)
    token, key = Credential(KEY), {"AWS_BEARER_TOKEN_BEDROCK": KEY}

    def same():
        [ours, theirs], clouds.arrived = clouds.arrived, []
        assert essentials(ours) == essentials(theirs)

    at = {"project_id": "p-1", "region": "us-east5", "base_url": f"{clouds.url}/vertex/v1"}
    claude = anthropic.AnthropicVertex(access_token=KEY, **at).messages
    for cap, more in ((99, {}), (30_000, {"stream": True})):
        send(f"vertex/{CLAUDE}", token, cap)
        claude.create(model=CLAUDE, messages=ASKED, max_tokens=cap, **more)
        same()

    client = genai.Client(
        vertexai=True,
        project="p-1",
        location="us-east5",
        credentials=GoogleToken(KEY, quota_project_id="payer"),
        http_options={"base_url": f"{clouds.url}/vertex", "api_version": "v1", "headers": FLEX},
    )
    flex, paid = (
        {"model": f"vertex/{GEMINI}", "tier": "flex"},
        Credential(KEY, quota_project="payer"),
    )
    question = {"model": GEMINI, "contents": "Ça va?"}
    send(flex, paid)
    assert client.models.generate_content(**question, config={"max_output_tokens": 99}).text
    same()
    send(flex, paid, 40_000)
    list(client.models.generate_content_stream(**question, config={"max_output_tokens": 40_000}))
    same()

    send(f"bedrock/{OSS}", variables=key)
    there = bedrock(api_key=KEY, region=REGION, base_url=f"{clouds.url}/bedrock/openai/v1")
    openai.OpenAI(provider=there).chat.completions.create(model=OSS, messages=ASKED, max_tokens=99)
    same()

    send(f"bedrock/{PROFILE}", variables=key)
    at = {"base_url": f"{clouds.url}/bedrock/anthropic", "aws_region": REGION}
    claude = anthropic.AnthropicBedrockMantle(api_key=KEY, **at).messages
    claude.create(model=PROFILE, messages=ASKED, max_tokens=99)
    same()

    send({"model": "azure/claude-x", "api": "anthropic"}, token)
    at = {"base_url": f"{clouds.url}/azure/anthropic", "azure_ad_token_provider": lambda: KEY}
    anthropic.AnthropicFoundry(**at).messages.create(
        model="claude-x", messages=ASKED, max_tokens=99
    )
    same()
    assert not clouds.refused


@pytest.mark.parametrize("token", [None, "session+/="])
@pytest.mark.parametrize("place", ["", "/a b/ü:1%3A~", "?b=2&a-b=x y&a=%2F+&c="])
def test_a_signature_is_botocores_for_the_request_as_it_arrives(clouds, place, token):
    stated = {"base_url": f"{clouds.url}/bedrock{place}", "headers": {"X-Amzn-Team": "a   b"}}
    credential = Credential(token, key_id="AKID", secret_key="s/+")
    for model in (OSS, PROFILE):
        send(f"bedrock/{model}", credential, providers={"bedrock": stated})
        request = clouds.arrived.pop()
        keys = Credentials("AKID", "s/+", token)
        assert request.headers["authorization"] == botocores_signature(request, keys)


def test_an_issuer_that_is_down_for_a_while_costs_no_result(lab, clouds, capsys):
    clouds.revoke_after = 2
    lab.script("m", lambda _: clouds.failures_to_come.update(vertex=len(lab.sent("m")) == 1))

    assert lab.run(models=["vertex/m"]).complete

    assert (lab.billed["m"], clouds.failures_to_come["vertex"]) == (8, 0)
    assert clouds.times_issued() == {"vertex": 2}
    log = lab.db.path.with_suffix(".log.jsonl").read_text()
    assert "cannot sign in to Vertex" in log and "Not now, [redacted]" in log
    assert clouds.asked_for["vertex"]["assertion"][:30] not in log + capsys.readouterr().err


def test_a_model_is_stopped_once_a_new_token_is_refused_too(lab, clouds):
    lab.script("m", lambda p: error(403, f"No role for {p.headers['x-amz-security-token']}"))
    lab.one_question()
    run = lab.run(models=["bedrock/m"])
    assert [p.headers["x-amz-security-token"] for p in lab.sent("m")] == clouds.issued
    assert len(clouds.issued) == 2
    assert "No role for [redacted]" in json.dumps(list(run.status))


def test_a_batch_outlives_its_token(lab, clouds):
    clouds.revoke_after = 1
    lab.one_question()
    lab.script("m", lambda _: Completion(f"I saw {clouds.issued[0]}"))
    gateway = {"api": "openai", "base_url": f"{clouds.url}/azure/v1", "scope": "api://g/.default"}
    providers = lab.simulator.providers() | {"own": gateway}

    assert lab.run(models=[{"model": "own/m", "batch": True}], providers=providers).complete

    assert (lab.billed["m"], clouds.refused["azure"]) == (1, 1)
    assert clouds.asked_for["azure"]["resource"] == "api://g"
    assert "I saw [redacted]" in lab.sent("judge")[0].text


def test_what_is_missing_is_named_first_and_only_where_there_are_calls(lab, clouds, monkeypatch):
    lab.one_question()
    clouds.accept(KEY)
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", KEY)
    assert lab.run(models=["bedrock/m"]).complete
    monkeypatch.delenv("AWS_BEARER_TOKEN_BEDROCK")
    Path(".env").write_text(f"AWS_REGION={REGION}\nAWS_ENDPOINT_URL_BEDROCK_RUNTIME={clouds.url}")

    assert lab.run(models=["bedrock/m"]).complete
    with pytest.raises(InputError, match=r"Unable to locate credentials\. Run `aws sso login`"):
        lab.run(models=["bedrock/m", "bedrock/new", "sim-openai/weak"])
    monkeypatch.setitem(cloud_settings._LIBRARIES, "bedrock", "not-installed")
    with pytest.raises(InputError, match=r"'mtjudge\[bedrock\]', or set AWS_BEARER_TOKEN_BEDROCK"):
        lab.run(models=["bedrock/m", "bedrock/new"])
    for model in (f"bedrock/{PROFILE}", f"vertex/{GEMINI}"):
        with pytest.raises(InputError, match=r"'batch' needs .* own API"):
            lab.run(models=[{"model": model, "batch": True}])
    assert len(lab.simulator.received) == 2


def test_a_token_is_renewed_before_it_ends_while_calls_go_on(clouds, monkeypatch):
    environment = logins.vendors_environment(Path())
    login = logins.SignedIn(Login("bedrock", region=REGION), environment, Timing())

    async def night():
        first = await login.credential()
        assert first.expires_at == pytest.approx(time.time() + 3600, abs=120)
        now = first.expires_at - 200
        monkeypatch.setattr(logins, "time", SimpleNamespace(time=lambda: now))
        clouds.lifetime = 7200
        assert await login.credential() is first
        while not clouds.issued[1:]:
            await asyncio.sleep(0.01)
        now += 300
        return await asyncio.gather(*(login.credential() for _ in range(50)))

    later = asyncio.run(asyncio.wait_for(night(), 120))
    assert {each.token for each in later} == {*clouds.issued[1:]} and len(clouds.issued) == 2


def test_a_login_that_hangs_is_ended(clouds):
    environment = logins.vendors_environment(Path())
    login = logins.SignedIn(Login("bedrock", region=REGION), environment, Timing(sign_in=0))
    assert asyncio.run(login.credential()).message.endswith("no credential came within 0 s")
