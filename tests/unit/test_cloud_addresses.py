"""Where a cloud's model is called, and which settings are refused."""

from datetime import UTC, datetime

import anthropic
import pytest

import mtjudge
from mtjudge.config.schema import SweepSpec
from mtjudge.errors import InputError
from mtjudge.planning.endpoints import reach
from mtjudge.providers import wire_for
from mtjudge.providers.prices import priced
from mtjudge.providers.values import Message, Reply, Usage

VARIABLES = {
    "GOOGLE_CLOUD_PROJECT": "p",
    "GOOGLE_CLOUD_LOCATION": "global",
    "CLOUD_ML_REGION": "us-east5",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AZURE_OPENAI_ENDPOINT": "https://r.openai.azure.com/",
    "OPENAI_API_KEY": "key",
    "PLACE": "eu-west-1",
}
GLOBAL = "aiplatform.googleapis.com/v1/projects/p/locations/global"


def reached(model, variables=VARIABLES, **stated):
    name = (model if isinstance(model, str) else model["model"]).partition("/")[0]
    spec = SweepSpec(models=[model], judges=["openai/j"], providers={name: stated})
    return reach(spec, spec.models[0], variables, False)


def url_of(model, **stated):
    request = wire_for(reached(model, **stated)[0]).write((Message("user", "U"),), {})
    return str(request.url).removeprefix("https://")


@pytest.mark.parametrize(
    ("model", "stated", "url"),
    [
        ("vertex/gemini-x", {}, f"{GLOBAL}/publishers/google/models/gemini-x:generateContent"),
        ("vertex/endpoints/12", {}, f"{GLOBAL}/endpoints/12:generateContent"),
        (
            "vertex/claude-x",
            {"base_url": "https://private/v1/"},
            "private/v1/projects/p/locations/us-east5/publishers/anthropic/models/claude-x:rawPredict",
        ),
        (
            "bedrock/qwen.x",
            {},
            "bedrock-runtime.us-east-1.amazonaws.com/openai/v1/chat/completions",
        ),
        (
            {
                "model": "bedrock/arn:aws:bedrock:::application-inference-profile/1",
                "api": "anthropic",
            },
            {"region": "${PLACE}"},
            "bedrock-runtime.eu-west-1.amazonaws.com/anthropic/v1/messages",
        ),
        (
            "bedrock/us.anthropic.claude-x",
            {"base_url": "https://b/openai/v1"},
            "b/anthropic/v1/messages",
        ),
        ("azure/claude-x", {}, "r.services.ai.azure.com/anthropic/v1/messages"),
        ("azure/claude-x", {"base_url": "https://gw/v1"}, "gw/v1/chat/completions"),
        ("azure/claude-x", {"base_url": "https://gw/openai/v1"}, "gw/openai/v1/chat/completions"),
        ("azure/claude-x", {"base_url": "https://gw/anthropic"}, "gw/anthropic/v1/messages"),
        ("azure/claude-x", {"api": "openai"}, "r.openai.azure.com/openai/v1/chat/completions"),
    ],
)
def test_the_url(model, stated, url):
    assert url_of(model, **stated) == url


@pytest.mark.parametrize("location", ["global", "us", "eu", "europe-west1"])
def test_vertexs_host_is_the_sdks(location):
    client = anthropic.AnthropicVertex(region=location, project_id="p", access_token="t")
    assert f"https://{url_of('vertex/claude-x', location=location)}".startswith(
        str(client.base_url)
    )


def test_a_key_or_a_header_takes_the_place_of_a_login_unless_a_scope_is_stated():
    with_key = VARIABLES | {"AZURE_OPENAI_API_KEY": "key"}
    assert reached("azure/m")[0].login
    assert not reached("azure/m", with_key)[0].login
    assert not reached("azure/m", headers={"Authorization": "Bearer x"})[0].login
    endpoint, _ = reached("azure/m", with_key, scope="s")
    assert (endpoint.key, endpoint.login.scope) == (None, "s")


def test_another_protocol_keeps_the_providers_key_prices_and_batches():
    for endpoint, _ in (
        reached("openai/m", api="responses"),
        reached({"model": "openai/m", "api": "responses"}),
    ):
        assert (endpoint.api, endpoint.key, endpoint.price_list) == ("responses", "key", "openai")
        assert wire_for(endpoint).has_batches


def test_on_bedrock_the_prefix_sets_the_price_whatever_name_is_served():
    reply = Reply("", served_model="claude-haiku-5-5", usage=Usage(1000, 1000))
    anywhere, in_the_us = (
        priced(reply, reached(f"bedrock/{place}.anthropic.claude-haiku-5-5")[0], datetime.now(UTC))
        for place in ("global", "us")
    )
    assert in_the_us.cost_usd == pytest.approx(1.1 * anywhere.cost_usd)


@pytest.mark.parametrize("name", ["vertex", "bedrock"])
def test_a_server_of_ones_own_may_have_a_clouds_name(name):
    url, model = "https://gw/v1", f"{name}/claude-x"
    for caller, stated in (model, {"base_url": url}), ({"model": model, "base_url": url}, {}):
        stated |= {"api": "openai"}
        mtjudge.Sweep(models=[caller], judges=["openai/j"], providers={name: stated})
        endpoint, lack = reached(caller, {"AWS_BEARER_TOKEN_BEDROCK": "not-for-it"}, **stated)
        assert (lack, endpoint.key, endpoint.login, endpoint.price_list) == (None,) * 4
        assert wire_for(endpoint).has_batches
        assert url_of(caller, **stated) == "gw/v1/chat/completions"


def test_a_short_key_is_hidden_in_errors_and_in_replies_unless_it_is_a_word():
    headers = {"X-Api-Key": "hunter2", "X-Token": "none", "X-Team": "red1"}
    endpoint, _ = reached("openai/m", headers=headers)
    assert endpoint.redact("hunter2 none red1") == "[redacted] [redacted] red1"
    assert endpoint.mask_keys("hunter2 none red1") == "[redacted] none red1"


def test_a_setting_that_is_missing_or_no_id_is_named():
    assert "Set GOOGLE_CLOUD_PROJECT" in reached("vertex/m", {})[1]
    assert "Set AWS_REGION" in reached("bedrock/m", {})[1]
    assert "an id such as us-east-1" in reached("bedrock/m", region="US East (Ohio)")[1]


@pytest.mark.parametrize(
    ("model", "providers", "said"),
    [
        ("vertex/m", {"vertex": {"region": "us"}}, "Use 'project' and 'location'"),
        ("openai/m", {"openai": {"scope": "s"}}, "'openai' does not take"),
        ("azure/m", {"azure": {"scope": "s", "api_key_env": "K"}}, "Keep one"),
        ("gemini/m", {"gemini": {"api": "responses"}}, "does not speak 'responses'. Use 'gemini'"),
        ({"model": "bedrock/m", "api": "gemini", "base_url": "http://b"}, {}, "does not speak"),
    ],
)
def test_what_a_provider_does_not_have_is_refused(model, providers, said):
    with pytest.raises(InputError, match=said):
        mtjudge.Sweep(models=[model], judges=["openai/j"], providers=providers)


def test_a_built_in_provider_at_another_url_may_speak_another_protocol():
    providers = {"gemini": {"api": "openai", "base_url": "https://g/v1beta/openai"}}
    mtjudge.Sweep(models=["gemini/m"], judges=["openai/j"], providers=providers)
    assert url_of("gemini/m", **providers["gemini"], api_key_env="OPENAI_API_KEY").startswith("g/")
