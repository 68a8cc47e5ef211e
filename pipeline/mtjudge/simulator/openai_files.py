"""The files of an OpenAI batch: what it reads, and what it writes."""

import json

from mtjudge.simulator.batch_routes import write_jsonl
from mtjudge.simulator.batches import Batch, Result
from mtjudge.simulator.dialects import Body, new_id

ENDPOINT = "/v1/chat/completions"
_MOST_REQUESTS, _MOST_BYTES = 50_000, 200 * 10**6


def read_input(
    content: bytes, most_requests: int | None, most_bytes: int | None
) -> tuple[dict[str, Body], list[Body]]:
    """The requests by their custom ids, and the errors for which the whole batch fails."""
    most_requests = _MOST_REQUESTS if most_requests is None else most_requests
    most_bytes = _MOST_BYTES if most_bytes is None else most_bytes
    requests: dict[str, Body] = {}
    errors = []
    lines = content.splitlines()
    for number, line in enumerate(lines, 1):
        try:
            entry = json.loads(line)
        except ValueError:
            entry = None
        if flaw := _flaw(entry, requests):
            errors.append(batch_error(*flaw, line=number))
        else:
            requests[entry["custom_id"]] = entry["body"]
    if not lines:
        errors.append(batch_error("empty_file", "The input file is empty."))
    if len(lines) > most_requests:
        message = f"The input file has more than {most_requests} requests."
        errors.append(batch_error("maximum_requests_exceeded", message))
    if len(content) > most_bytes:
        message = f"The input file is larger than {most_bytes} bytes."
        errors.append(batch_error("maximum_input_file_size_exceeded", message))
    return requests, errors


def batch_error(code: str, message: str, param: str | None = None, line: int | None = None) -> Body:
    return {"code": code, "message": message, "param": param, "line": line}


def _flaw(entry: object, earlier: dict[str, Body]) -> tuple[str, str, str | None] | None:
    if not isinstance(entry, dict):
        return "invalid_json_line", "This line is not a JSON object.", None
    for name, kind in ("custom_id", str), ("method", str), ("url", str), ("body", dict):
        if not entry.get(name) or not isinstance(entry[name], kind):
            return "missing_required_parameter", f"'{name}' is missing or invalid.", name
    if entry["method"] != "POST":
        return "invalid_method", "The method must be POST.", "method"
    if entry["url"] != ENDPOINT:
        return "mismatched_endpoint", "The url must be the batch's endpoint.", "url"
    if entry["custom_id"] in earlier:
        return "duplicate_custom_id", "An earlier line has this custom_id.", "custom_id"
    model = entry["body"].get("model")
    if not isinstance(model, str):
        return "missing_required_parameter", "'body.model' is missing or invalid.", "body.model"
    if model != next(iter(earlier.values()), entry["body"])["model"]:
        return "mismatched_model", "All requests of a batch must be for one model.", "body.model"
    return None


def write_output(batch: Batch, succeeded: bool) -> bytes:
    """The output file, or else the error file."""
    return write_jsonl(_line(r) for r in batch.results if (r.outcome == "succeeded") == succeeded)


def _line(result: Result) -> Body:
    response = error = None
    if result.body is None:
        message = f"The batch was {result.outcome} before this request could run."
        error = {"code": f"batch_{result.outcome}", "message": message}
    else:  # A request that ran and failed has a null `error`: only its status tells.
        response = {"status_code": result.status, "request_id": new_id("req_"), "body": result.body}
    return {
        "id": new_id("batch_req_"),
        "custom_id": result.custom_id,
        "response": response,
        "error": error,
    }
