"""The wire protocols: addresses, usage, prices and errors."""

import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mtjudge.config.endpoints import Endpoint, find_endpoint
from mtjudge.config.schema import Price, SweepSpec
from mtjudge.engine.live.retries import LOST
from mtjudge.providers import wire_for
from mtjudge.providers.known_models import defaults_for, family_of
from mtjudge.providers.prices import priced
from mtjudge.providers.tokens import was_shortened
from mtjudge.providers.values import Failure, Message, Reply, Usage
from mtjudge.providers.wire import marked

MESSAGES = (
    Message("system", "S"),
    Message("user", "U1"),
    Message("assistant", "A1"),
    Message("user", "U2"),
)
TODAY = datetime(2026, 12, 1, tzinfo=UTC)


def endpoint(api="openai", provider="own", model="m", **more):
    return Endpoint(provider, model, api, "http://127.0.0.1:1", "key", **more)


def read(body, api="openai", status=200, headers=None, **more):
    return wire_for(endpoint(api, **more)).read(status, headers or {}, json.dumps(body).encode())


@pytest.mark.parametrize(
    ("provider", "variable", "url", "header"),
    [
        ("openai", "OPENAI", "https://api.openai.com/v1", "authorization"),
        ("azure", "AZURE_OPENAI", "https://r.openai.azure.com/openai/v1", "authorization"),
        ("anthropic", "ANTHROPIC", "https://api.anthropic.com/v1/messages", "x-api-key"),
        (
            "gemini",
            "GOOGLE",
            "https://generativelanguage.googleapis.com/v1/models/m:generateContent",
            "x-goog-api-key",
        ),
        ("openrouter", "OPENROUTER", "https://openrouter.ai/api/v1", "authorization"),
        ("together", "TOGETHER", "https://api-inference.together.ai/v1", "authorization"),
        ("groq", "GROQ", "https://api.groq.com/openai/v1", "authorization"),
        ("deepseek", "DEEPSEEK", "https://api.deepseek.com", "authorization"),
        ("mistral", "MISTRAL", "https://api.mistral.ai/v1", "authorization"),
        ("xai", "XAI", "https://api.x.ai/v1", "authorization"),
        ("vllm", "VLLM", "http://localhost:8000/v1", "authorization"),
        ("ollama", "OPENAI", "http://localhost:11434/v1", None),
        ("llamacpp", "OPENAI", "http://localhost:8080/v1", None),
    ],
)
def test_built_in_providers(provider, variable, url, header):
    spec = SweepSpec(models=["a/b"], judges=["a/b"])
    environment = {
        f"{variable}_API_KEY": "k3y",
        "AZURE_OPENAI_ENDPOINT": "https://r.openai.azure.com/",
    }
    request = wire_for(find_endpoint(spec, f"{provider}/m", None, environment)).write(MESSAGES, {})
    assert str(request.url).removesuffix("/chat/completions") == url
    assert [name for name, value in request.headers.items() if "k3y" in value] == [header] * bool(
        header
    )


CHOICES = {"choices": [{"message": {"content": "4"}, "finish_reason": "stop"}]}


def test_deepseeks_cache_and_xais_reasoning_cost_the_same_as_anybodys():
    usage = {"prompt_tokens": 2006, "prompt_cache_hit_tokens": 1920, "completion_tokens": 100}
    usage |= {"total_tokens": 2306, "completion_tokens_details": {"reasoning_tokens": 200}}
    price = Price(input=2, output=10, cached_input=0.5)
    reply = priced(read(CHOICES | {"usage": usage}), endpoint(price=price), TODAY)
    assert reply.usage[:3] == (2006, 300, 1920)
    assert reply.cost_usd == pytest.approx((86 * 2 + 1920 * 0.5 + 300 * 10) / 1e6)


@pytest.mark.parametrize(
    ("usage", "where", "cost", "source"),
    [
        ({"cost": 0.5}, {"price": Price(input=1, output=1)}, 0.5, "provider"),
        ({"cost_in_usd_ticks": 2 * 10**9}, {}, 0.2, "provider"),
        (
            {"cost": 0.1, "is_byok": True, "cost_details": {"upstream_inference_cost": 2}},
            {},
            2.1,
            "provider",
        ),
        ({}, {"price": Price(input=1, output=2), "price_list": "openai"}, 0.003, "sweep"),
        # Listed at $0.10 in and $0.50 out for a million tokens.
        ({}, {"price_list": "openai", "model": "gpt-6-luna"}, 0.0006, "genai-prices"),
        ({}, {"price_list": "openai", "model": "unheard-of"}, None, None),
        ({}, {"price_list": "google", "model": "gemma-3"}, None, None),
        ({}, {"model": "gpt-6-luna"}, None, None),
        ({"prompt_tokens": None}, {"price": Price(input=1, output=1)}, None, None),
    ],
)
def test_the_order_of_prices(usage, where, cost, source):
    reply = read(CHOICES | {"usage": {"prompt_tokens": 1000, "completion_tokens": 1000} | usage})
    reply = priced(reply, endpoint(**where), TODAY)
    assert (reply.cost_usd, reply.price_source) == (pytest.approx(cost), source)


def gemini_usage(**counts):
    return {"candidates": [{"content": {"parts": [{"text": "4"}]}}], "usageMetadata": counts}


@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        ({"prompt_tokens": 20, "completion_tokens": 200, "total_tokens": 620}, 0.00602),
        ({"prompt_tokens": 20, "total_tokens": 620}, 0.00602),
        ({"prompt_tokens": 20, "completion_tokens": 200, "total_tokens": 0}, 0.00202),
        (
            {
                "prompt_tokens": 20,
                "completion_tokens": 200,
                "completion_tokens_details": {"reasoning_tokens": 400},
            },
            0.00602,
        ),
        (  # Here the total's excess is the cache's share, which is input.
            {
                "prompt_tokens": 500,
                "completion_tokens": 200,
                "total_tokens": 1100,
                "cache_read_input_tokens": 400,
            },
            0.0029,
        ),
        ({"promptTokenCount": 20, "candidatesTokenCount": 200, "totalTokenCount": 620}, 0.00602),
        ({"prompt_tokens": 20, "completion_tokens": 200, "cost": 0}, 0.00202),
        ({"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}, None),
        ({"prompt_tokens": 0, "completion_tokens": 0, "cost": 0}, None),
        ({"prompt_tokens": 0, "completion_tokens": 200}, None),
        ({"prompt_tokens": 20, "completion_tokens": 0}, None),
        ({"promptTokenCount": 20}, None),
    ],
)
def test_hidden_tokens_are_billed_and_a_false_zero_is_no_bill(usage, cost):
    if "promptTokenCount" in usage:
        reply = read(gemini_usage(**usage), "gemini")
    else:
        reply = read(CHOICES | {"usage": usage})
    reply = priced(reply, endpoint(price=Price(input=1, output=10)), TODAY)
    assert reply.cost_usd == pytest.approx(cost)


@pytest.mark.parametrize(
    ("api", "params", "cap"),
    [
        ("gemini", {"max_tokens": 1024, "generationConfig": {"maxOutputTokens": 60000}}, 60000),
        ("gemini", {"max_tokens": 1024, "generation_config": {"max_output_tokens": "90"}}, 90),
        ("gemini", {"max_tokens": 1024, "generationConfig": {"maxOutputTokens": None}}, 0),
        ("openai", {"max_tokens": 100, "max_completion_tokens": 8000}, 8000),
        ("openai", {"max_completion_tokens": 100, "max_tokens": 8000}, 8000),
        ("openai", {"max_tokens": 100, "extra_body": {"max_new_tokens": 700}}, 700),
        ("openai", {"max_tokens": 100, "n_predict": -1}, 0),
        ("openai", {"reasoning": {"max_tokens": 100}}, 0),
        ("anthropic", {"maxOutputTokens": 300}, 300),
    ],
)
def test_the_output_cap_is_that_of_the_request_as_it_is_sent(api, params, cap):
    assert wire_for(endpoint(api)).output_cap(params) == cap


def test_mistrals_chunks_and_geminis_blocked_prompt():
    chunks = [{"type": "thinking", "thinking": [{"text": "5?"}]}, {"type": "text", "text": "4"}]
    reply = read({"choices": [{"message": {"content": chunks}}]})
    assert (reply.content, reply.reasoning) == ("4", "5?")
    assert read({"promptFeedback": {"blockReason": "OTHER"}}, "gemini").ending == "blocked"


@pytest.mark.parametrize(
    ("status", "error", "cause", "action"),
    [
        (429, {"type": "insufficient_quota"}, "no_credit", "stop"),
        (429, {"code": "project_spend_limit_exceeded"}, "no_credit", "stop"),
        (429, {"details": {"error_code": "enforced_spend_limit_reached"}}, "no_credit", "stop"),
        (429, {"details": [{"violations": [{"quotaId": "CallsPerDay"}]}]}, "daily_quota", "stop"),
        (429, {"message": "Limit reached on tokens per day (TPD)"}, "daily_quota", "stop"),
        (429, {"message": "You exceeded your current quota, check billing"}, "throttled", "wait"),
        (
            429,
            {"message": "Request too large for m", "code": "rate_limit_exceeded"},
            "too_large",
            "fail",
        ),
        (429, {"code": "slow_down"}, "throttled", "wait"),
        (503, {"status": "RESOURCE_EXHAUSTED"}, "throttled", "wait"),
        (402, {"metadata": {"limit_source": "openrouter_in_flight_budget"}}, "throttled", "wait"),
        (402, {}, "no_credit", "stop"),
        (400, {"message": "Your credit balance is too low"}, "no_credit", "stop"),
        (400, {"details": [{"reason": "API_KEY_INVALID"}]}, "denied", "stop"),
        (400, "Incorrect API key provided", "denied", "stop"),
        (400, {"status": "FAILED_PRECONDITION"}, "denied", "stop"),
        (400, {"param": "temperature", "code": "unsupported_value"}, "parameter", "stop"),
        (400, {"message": "`temperature` is deprecated for this model."}, "parameter", "stop"),
        (400, {"code": "billing_hard_limit_reached"}, "no_credit", "stop"),
        (400, {"code": "blocked_api_access"}, "no_credit", "stop"),
        (498, {"code": "capacity_exceeded"}, "throttled", "wait"),
        (429, {"code": "resource_unavailable"}, "throttled", "wait"),
        (200, {"code": "flex_unavailable"}, "throttled", "wait"),
        (400, {"message": "Invalid service_tier argument"}, "parameter", "stop"),
        (
            400,
            {"message": "max_tokens is too large: maximum context length is 9"},
            "too_long",
            "fail",
        ),
        (400, {"type": "exceed_context_size_error"}, "too_long", "fail"),
        (400, {"code": "invalid_prompt"}, "content_filter", "fail"),
        (400, {"message": "Output blocked by content filtering policy"}, "content_filter", "fail"),
        (403, {"message": "This model requires moderation"}, "content_filter", "fail"),
        (403, {"message": "Input token count + max_tokens is too high"}, "too_long", "fail"),
        (401, {}, "denied", "stop"),
        (403, {}, "denied", "stop"),
        (404, {}, "not_found", "stop"),
        (307, {}, "not_found", "stop"),
        (413, {}, "too_large", "fail"),
        (422, {}, "rejected", "fail"),
        *((status, {}, "unavailable", "retry") for status in (409, 499, 500, 502, 529)),
        *((status, {}, "timeout", "retry") for status in (408, 504, 524)),
        (500, {"type": "timeout_error"}, "timeout", "retry"),
        (200, {"code": 504}, "timeout", "retry"),
        (200, {"code": 429}, "throttled", "wait"),
        (200, {"type": "overloaded_error"}, "unavailable", "retry"),
        (200, {"type": "authentication_error"}, "denied", "stop"),
    ],
)
def test_the_error_table(status, error, cause, action):
    failure = read({"error": error}, status=status)
    assert (failure.cause, failure.action) == (cause, action)


@pytest.mark.parametrize(
    ("status", "kind", "message", "cause"),
    [
        (429, "ThrottlingException", "Too many tokens, please wait.", "throttled"),
        (429, "ThrottlingException", "Too many tokens per day, please wait.", "daily_quota"),
        (429, "ModelNotReadyException", "Not ready.", "throttled"),
        (400, "ServiceQuotaExceededException", "Too many requests.", "throttled"),
        (408, "ModelTimeoutException", "Too slow.", "timeout"),
        (424, "ModelErrorException", "The model failed.", "unavailable"),
        (400, "ValidationException", "The provided model identifier is invalid.", "not_found"),
        (400, "ValidationException", "Input is too long for requested model.", "too_long"),
        (400, "ValidationException", "Malformed input request.", "rejected"),
    ],
)
def test_bedrocks_errors(status, kind, message, cause):
    headers = {"x-amzn-errortype": f"{kind}:http://internal/", "x-amz-retry-after": "1500"}
    failure = read({"message": message}, "anthropic", status, headers)
    assert (failure.cause, failure.wait_seconds) == (cause, 1.5)
    assert failure.message == f"HTTP {status}: {message}"


def test_an_error_that_no_visible_token_fitted_is_a_reply_that_was_cut_off():
    said = "Could not finish the message because max_tokens or model output limit was reached."
    reply = read({"error": {"message": said}}, status=400)
    assert (reply.content, reply.ending, reply.usage.output_tokens) == ("", "cut_off", None)
    assert said in reply.body


@pytest.mark.parametrize(
    ("on_bedrock", "plain", "family"),
    [
        ("anthropic.claude-haiku-5-5", "claude-haiku-5-5", "anthropic"),
        ("us-gov.anthropic.claude-3-haiku-20240307-v1:0", "claude-3-haiku", "anthropic"),
        ("arn:aws:bedrock:r:1:inference-profile/eu.anthropic.claude-x", "claude-x", "anthropic"),
        ("global.openai.gpt-5.5", "gpt-5.5", "openai"),
        ("openai.gpt-oss-120b-1:0", "gpt-oss-120b", "openai"),
        ("us.deepseek.r1-v1:0", "deepseek-r1", "deepseek"),
    ],
)
def test_a_model_on_bedrock_has_its_usual_defaults_and_family(on_bedrock, plain, family):
    assert defaults_for(f"bedrock/{on_bedrock}") == defaults_for(f"x/{plain}") != {}
    assert family_of(f"bedrock/{on_bedrock}") == family


def test_the_providers_own_word_on_retrying_prevails():
    assert read({}, status=500, headers={"x-should-retry": "false"}).action == "fail"
    assert read({}, status=400, headers={"x-should-retry": "true"}).action == "retry"


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after-ms": "250", "retry-after": "9"}, 0.25),
        ({"retry-after": "1.5"}, 1.5),
        ({"retry-after": "Fri, 01 Jan 2100 00:00:00 GMT"}, 3600),
        *(({"retry-after": bad}, 30) for bad in ("-1", "nan", "inf", "soon")),
    ],
)
def test_wait_hints(headers, seconds):
    body = {"error": {"details": [{"retryDelay": "30s"}]}}
    assert read(body, status=429, headers=headers).wait_seconds == seconds


@pytest.mark.parametrize("name", ["x/llama-3", "azure/gpt-35-turbo", "openai/gpt-4o", "x/olmo-2"])
def test_a_model_not_known_to_reason_gets_the_benchs_sampling(name):
    assert defaults_for(name) == {}


OPENAI_HEADERS = {"x-ratelimit-limit-requests": "500", "x-ratelimit-limit-tokens": "9000"}


@pytest.mark.parametrize(
    ("provider", "api", "headers", "limits", "tokens"),
    [
        ("openai", "openai", OPENAI_HEADERS, {"requests": 500, "tokens": 9000}, 2048),
        ("azure", "openai", OPENAI_HEADERS, {"requests": 500, "tokens": 9000}, 100 + 2048),
        ("groq", "openai", OPENAI_HEADERS, {"tokens": 9000}, 120 + 30),
        ("mistral", "openai", {"x-ratelimit-limit-req-minute": "60"}, {"requests": 60}, 120 + 30),
        ("vllm", "openai", {}, {}, 120 + 30),
        ("own", "openai", dict.fromkeys(OPENAI_HEADERS, "-1"), {}, 2048),
        (
            "anthropic",
            "anthropic",
            {f"anthropic-ratelimit-{n}tokens-limit": "8" for n in ("", "input-", "output-")},
            {"input_tokens": 8, "output_tokens": 8},
            120,
        ),
    ],
)
def test_limits_are_read_and_counted_as_each_provider_does(provider, api, headers, limits, tokens):
    wire = wire_for(endpoint(api, provider))
    assert (wire.limits(headers) or [{}])[0] == limits
    assert wire.charges(rough=100, cap=2048, tokens_in=120, tokens_out=30)["tokens"] == tokens


@pytest.mark.parametrize(
    ("remaining", "reset", "in_use"),
    [
        ("59832", "6m0s", 168),
        ("832", "167ms", 167),
        ("59999.5", "0s", 0.5),
        ("0", "1.5s", 1500),
        ("0", "3", 60_000),
        ("nan", "1s", None),
    ],
)
def test_the_headers_show_how_many_tokens_are_in_use(remaining, reset, in_use):
    values = {"limit": "60000", "remaining": remaining, "reset": reset}
    headers = {f"x-ratelimit-{name}-tokens": value for name, value in values.items()}
    assert wire_for(endpoint("openai")).limits(headers).tokens_in_use == pytest.approx(in_use)


@given(st.text("ab \n", min_size=1, max_size=12), st.lists(st.integers(0, 12), max_size=3))
def test_blocks_join_to_the_same_text_and_none_is_blank(text, offsets):
    found = marked(text, 0, tuple((0, offset) for offset in sorted(offsets)), {})
    if found is not text:
        assert "".join(block["text"] for block in found) == text
        assert all(block["text"].strip() for block in found)


PROSE = "The harbour lay still while the boats came in, one after another. "


@pytest.mark.parametrize(
    ("text", "usage", "expected"),
    [
        (PROSE * 330, Usage(2050), True),  # Just over 4,096 tokens, of which Ollama keeps half.
        ("港は静かで、船が一隻ずつ戻ってきた。" * 2000, Usage(2050), True),
        (PROSE * 330, Usage(4620), False),
        ("Гавань затихла, возвращались рыбацкие суда. " * 500, Usage(4500), False),
        ("| a |" + " " * 40_000 + "|\n" + "-" * 20_000, Usage(700), False),
        (PROSE * 330, Usage(300, cached_tokens=4320), False),
        (PROSE * 330, Usage(20), False),
        (PROSE * 330, Usage(None), False),
    ],
    ids=range(8),
)
def test_only_a_count_that_no_tokenizer_would_give_shows_a_cut(text, usage, expected):
    assert was_shortened((Message("user", text),), usage) == expected


@pytest.mark.parametrize(
    ("failure", "seconds", "expected"),
    [
        (LOST, 0, True),
        (Failure("timeout", ""), 0.1, True),
        (Failure("connection", ""), 9, True),
        (Failure("connection", ""), 0.1, False),
        (Failure("connection", "", busy=True), 9, False),
        (Failure("unavailable", "", busy=True, status=502), 9, True),
        (Failure("unavailable", "", busy=True, status=502), 0.1, False),
        (Failure("unavailable", "", busy=True, status=529), 9, False),
        (Failure("throttled", ""), 9, False),
        (Failure("unavailable", "", billed=Reply("")), 0.1, True),
    ],
)
def test_which_failures_may_have_been_billed(failure, seconds, expected):
    assert failure.may_be_billed(seconds) == expected
