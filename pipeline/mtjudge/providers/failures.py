"""The error table: what a provider's refusal means. The body counts for more than the status."""

import json
import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import NamedTuple

from mtjudge.config.endpoints import Endpoint
from mtjudge.providers.loose_json import Json, parse
from mtjudge.providers.parameters import LOGPROBS
from mtjudge.providers.refusals import refused_feature
from mtjudge.providers.values import Cause, Failure

MAX_MESSAGE_CHARACTERS = 500
MAX_WAIT_SECONDS = 3600


class _Rule(NamedTuple):
    cause: Cause
    statuses: tuple[int, ...]
    pattern: str = ""
    """It is searched for in the whole error object, in lower case."""


_INVALID = (400, 422)
# The first rule that fits decides.
_RULES = (
    _Rule("no_credit", (400, 429), r"insufficient_quota|credit_balance_exhausted"),
    _Rule("no_credit", (400, 429), r"billing_hard_limit_reached|blocked_api_access"),
    _Rule("no_credit", (429,), r"prepayment credits"),
    _Rule("no_credit", (429,), r"_(spend|usage)_limit_(exceeded|reached)"),
    _Rule("daily_quota", (429,), r'"quotaid": "[^"]*perday|per day \([rt]pd\)|tokens per day'),
    _Rule("too_large", (413, 429), r'"request too large'),
    _Rule("throttled", (429, 498)),  # Groq's 498 says that flex has no capacity.
    _Rule("throttled", (400,), r"throttlingexception|servicequotaexceededexception"),
    _Rule("throttled", (503,), r"resource_exhausted"),
    _Rule("throttled", (402,), r"openrouter_in_flight_budget"),
    _Rule("no_credit", (402,)),
    _Rule("no_credit", (400,), r"credit balance is too low|reached your specified"),
    _Rule("no_credit", (400,), r"organization_on_hold"),
    _Rule("denied", (400,), r"api_key_invalid|incorrect api key|failed_precondition"),
    _Rule("too_long", (*_INVALID, 403), r"context[ _](length|size|window)|prompt is too long"),
    _Rule("too_long", (*_INVALID, 403), r"exceeds the maximum number of tokens|input token count"),
    _Rule("too_long", _INVALID, r"input is too long"),
    _Rule("content_filter", _INVALID, r"content[ _]filter|content_policy_violation|invalid_prompt"),
    _Rule("content_filter", _INVALID, r"responsibleaipolicyviolation|bio_policy|cyber_policy"),
    _Rule("content_filter", (403,), r"moderation|guardrail|flagged"),
    _Rule("denied", (401, 403, 407)),
    _Rule("not_found", (404, 405, 410, *range(300, 400))),
    _Rule("not_found", _INVALID, r"model_not_found|(invalid|not a valid) model|model not exist"),
    _Rule("not_found", _INVALID, r"model identifier is invalid|with on-demand throughput"),
    _Rule("too_large", (413,)),
    _Rule("timeout", (408, 504, 524, 598, 599)),
    _Rule("timeout", (500, 502, 503), r"timeout_error|deadline_exceeded|request timed out"),
    _Rule("unavailable", (409, 424, 499, *range(500, 600))),
    _Rule("rejected", tuple(range(400, 500))),
)
# An error may arrive inside a 200, with a type but no status of its own.
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    **dict.fromkeys(["insufficient_quota", "rate_limit_error", "rate_limit_exceeded"], 429),
    **dict.fromkeys(["resource_unavailable", "flex_unavailable"], 429),
}
_PARAMETER_CODES = ("unsupported_parameter", "unsupported_value", "unknown_parameter")
_PARAMETER = re.compile(
    r"\b(temperature|top_[pk]|max_(?:completion_|output_)?tokens|maxOutputTokens"
    r"|prompt_cache_\w+|cache_control|service_?tier)\b",
    re.IGNORECASE,
)
# A cap is also named where one prompt leaves too little room, which says nothing of other calls.
_CAP_REFUSED = re.compile(
    r"unsupported|not (supported|allowed|permitted)|deprecated|unknown|unrecognized|unexpected"
    r"|extra_forbidden|maximum allowed|at most|range|less than|does not (support|accept)|instead",
    re.IGNORECASE,
)


def error_of(body: Json) -> Json:
    """Find the error in a body, wherever this provider puts it."""
    if body["object"].text == "error":
        return body
    return body["error"] or body[0]["error"] or body["choices"][0]["error"]


def used_up_its_cap(status: int, body: Json) -> bool:
    """Say whether an error is OpenAI's way of reporting a reply in which no visible token fit."""
    return status == 400 and "model output limit" in (error_of(body)["message"].text or "")


def classify(
    endpoint: Endpoint, status: int, headers: Mapping[str, str], error: Json, text: str
) -> Failure:
    if not error and status != 200 and (bare := parse(text))["message"].text:
        error = bare  # So Bedrock writes it.
    said = endpoint.redact(error["message"].text or error.text or text)
    said = " ".join(said[:MAX_MESSAGE_CHARACTERS].split())
    code = _inner_status(error) if status == 200 and error else status
    try:
        evidence = (json.dumps(error.value) if error.is_object else text).lower()
    except RecursionError:
        evidence = ""
    evidence += headers.get("x-amzn-errortype", "").lower()
    fitting = (r.cause for r in _RULES if code in r.statuses and re.search(r.pattern, evidence))
    cause: Cause = next(fitting, "malformed")
    if cause == "throttled" and headers.get("x-ratelimit-limit-req-minute") == "0":
        cause = "denied"  # So Mistral says that the plan leaves this model out.
    parameter = _refused_parameter(error, said) if cause == "rejected" else None
    feature = refused_feature(code, f"{error['param'].text} {said} {error['metadata']['raw'].text}")
    if parameter and (not feature or _PARAMETER.fullmatch(parameter)):
        cause = "parameter"
    elif feature and cause in ("rejected", "denied", "unavailable"):
        # The other two may be mistaken, and then only this call has failed.
        cause, parameter = "parameter" if parameter or feature == LOGPROBS else "rejected", feature
    elif cause == "too_long" and re.search(r"max_\w*tokens|in the completion", said):
        parameter = "max_tokens"
    return Failure(
        cause,
        f"HTTP {status}: {said or 'an empty body'}",
        wait_seconds=_wait_hint(headers, error),
        parameter=parameter,
        busy=cause == "throttled" or code in (502, 503, 529),
        status=code,
        should_retry={"true": True, "false": False}.get(headers.get("x-should-retry", "")),
    )


def _inner_status(error: Json) -> int:
    code, kind = str(error["code"].count or error["code"].text), error["type"].text or ""
    if re.fullmatch(r"[45]\d\d", code):
        return int(code)
    return _STATUS_OF_TYPE.get(code) or _STATUS_OF_TYPE.get(kind, 500)


def _refused_parameter(error: Json, said: str) -> str | None:
    named = error["param"].text or ""
    if named and error["code"].text in _PARAMETER_CODES:
        return None if named.startswith(("messages", "input")) else named
    if not (found := _PARAMETER.search(named) or _PARAMETER.search(said[:200])):
        return None
    name = found[1].lower().replace("maxoutputtokens", "max_output_tokens")
    return name if not name.startswith("max") or _CAP_REFUSED.search(said) else None


def _wait_hint(headers: Mapping[str, str], error: Json) -> float | None:
    delays = [detail["retryDelay"].text or "" for detail in error["details"]]
    hints = [
        _seconds(headers.get("retry-after-ms", "")) / 1000,
        _seconds(headers.get("x-amz-retry-after", "")) / 1000,
        _seconds(headers.get("retry-after", "")),
        *(_seconds(delay.removesuffix("s")) for delay in delays),
    ]
    return next((min(hint, MAX_WAIT_SECONDS) for hint in hints if 0 <= hint < math.inf), None)


def _seconds(hint: str) -> float:
    """Read a number or an HTTP date. Anything else gives NaN."""
    with suppress(ValueError):
        return float(hint)
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(hint).timestamp() - time.time()
    return math.nan
