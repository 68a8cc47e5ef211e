"""The status of a run: how far it got, what it cost, and what to do about each failure."""

import re
from pathlib import Path

import pyarrow

from mtjudge.api.rows import Row, Rows
from mtjudge.errors import InputError
from mtjudge.store.liveness import reading_with_liveness
from mtjudge.store.reader import Reader
from mtjudge.store.unlocked import repeated_if_changed

_AGAIN = "Run the sweep again; it asks only for what is missing."
_REMEDIES = {
    "unavailable": f"The provider kept failing. {_AGAIN}",
    "connection": "Start the server (or `mtjudge simulate`), or check 'base_url'; then run again.",
    "timeout": (
        "Raise the provider's 'timeout', or that of a gateway in front of it, or lower "
        "'concurrency' under limits; then run again."
    ),
    "broken_stream": f"The connection kept breaking during a long reply. {_AGAIN}",
    "lost": f"The workers that carried it kept dying. {_AGAIN}",
    "malformed": "Check that 'base_url' and 'api' are right for this server, then run again.",
    "throttled": "The provider kept refusing. Run again later, or raise 'patience'.",
    "too_long": "The conversation does not fit this model. Lower 'max_tokens', or use another.",
    "too_large": "One request is above the provider's limit. Lower 'max_tokens' in params.",
    "oversized": "The server sent far more than any reply. Check that it honours 'max_tokens'.",
    "rejected": "The provider refuses this request. Mend what its message names, then run again.",
    "no_credit": "Add credit or raise the spending limit, then run again.",
    "daily_quota": "Run again when the daily quota has been reset.",
    "denied": "Check the API key, and that it may use this model; then run again.",
    "not_found": "Check the model's id and 'base_url', then run again.",
    "parameter": "Change or remove that parameter in 'params' (or --max-tokens), then run again.",
    "drift": "Set a new 'revision' to start afresh, or 'allow_drift: true' to mix the two.",
    "exception": f"Mend what the function raised. {_AGAIN}",
    "hung": "Mend the function, or raise the model's 'timeout'; then run again.",
    "tool_down": f"Start what the tool connects to. {_AGAIN}",
    "calls_not_kept": "Give the model a new 'revision', which pays for its answers again.",
    "bad_return": (
        "A model's function returns text, or a mapping with 'text' and any of 'context', "
        "'messages' and 'cost_usd'. A check returns True or False, and 'run_tools' text or JSON. "
        "Mend it, then run again."
    ),
    "no_match": "Make 'text' and 'context' under 'http' fit the service's reply, then run again.",
    "no_documents": "Have the model return its 'context', add that column, or use 'where'.",
    "no_reference": "Give the turn a reference, or leave such rows out with 'where'.",
    "no_column": "Add that field to the log's row, or leave such rows out with 'where'.",
    "runaway": "Simplify the check's pattern or function, then run again.",
    "ambiguous": "Ask for the number alone, or use 'check: regex' or a judge for these rows.",
    "budget": "Run again to spend as much again, or raise --budget.",
    "job_budget": "Run again with a larger --job-budget. What the job has used still counts.",
    "detached": "Run again to fetch them.",
    "expired": f"The provider did not get to it within a day. {_AGAIN}",
    "cancelled": _AGAIN,
    "queue_full": "The provider's queue of batches is full. Run again when it has room.",
    "lost_batch": (
        "Run again with the key and URL that sent it. "
        "To give it up, and pay for its calls again: {run} --retry lost-batch"
    ),
    "content_filter": "It stays as it is. To ask again: {run} --retry blocked",
    "prompt_cut": (
        "Raise the server's context: OLLAMA_CONTEXT_LENGTH for Ollama, --ctx-size for llama.cpp, "
        "--max-model-len for vLLM. Then: {run} --retry shortened"
    ),
    "tool_call": "A judge must be offered no tools. To ask a model again: {run} --retry empty",
    "no_text": "To ask again: {run} --retry empty",
    "no_verdict": (
        "Read one with `mtjudge show`. A judge that often gives none is too weak for the task: "
        "use another. To ask again: {run} --retry unparsed"
    ),
    "no_logprobs": (
        "Remove 'output: logprobs', or use a model that gives them. "
        "If its server now does: {run} --retry unparsed"
    ),
    "cut_off": "To ask again with more room: {run} --retry {status} --max-tokens {larger_cap}",
}
# For a model that is a web service, these take the place of the above.
_FOR_A_SERVICE = {
    "unavailable": f"The service kept failing. {_AGAIN}",
    "connection": "Start the service, or check its 'url'; then run again.",
    "timeout": "Raise the model's 'timeout', or lower 'concurrency' under limits; then run again.",
    "rejected": "The service refuses this request. Check 'body' against its message.",
    "denied": "Check the key in 'headers' or 'url', then run again.",
    "not_found": "Check 'url', which must take a POST with no redirect; then run again.",
    **dict.fromkeys(["too_long", "too_large"], "The request is too large for the service."),
    "oversized": "The service sent far more than any answer. Have it send less.",
}
_ABOUT_IMAGES = re.compile(r"image|\bvision|multi-?modal", re.IGNORECASE)
_NO_IMAGES = (
    "It seems to take no images, and a judge is sent those of the question too. "
    "Use a model that takes them, or leave those questions out."
)
_NOT_ASKED = (
    "Not asked for yet: they need an answer that is missing, or the run has not got to them."
)


def status(reader: Reader, run: int | None, alive: bool) -> pyarrow.Table:
    """Return a row for each model and judge. `alive` says that a run holds the database."""
    run = find_run(reader, run)
    table = reader.table("status.callers", run=run, alive=alive)
    rows = table.to_pylist()
    if any(row["failures"] for row in rows):
        [(command,)] = reader.rows("status.command", run=run)
        cut_at = {(role, name): n for role, name, n in reader.rows("status.longest_cut_off")}
        models = reader.versions().shown("model")
        services = {("candidate", v.label) for v in models if getattr(v.definition, "http", None)}
        for row in rows:
            remedies = _REMEDIES | (
                _FOR_A_SERVICE if (row["role"], row["name"]) in services else {}
            )
            for failure in row["failures"]:
                remedy = remedies.get(failure["cause"], _NOT_ASKED)
                if failure["cause"] == "rejected" and _ABOUT_IMAGES.search(
                    failure["message"] or ""
                ):
                    remedy = _NO_IMAGES
                failure["remedy"] = remedy.format(
                    run=command or "run it again with",
                    status=failure["status"],
                    larger_cap=max(8192, 2 * (cut_at.get((row["role"], row["name"])) or 0)),
                )
    batches = {(each["role"], each["name"]): each for each in reader.dicts("batches.open")}
    for column, kind in (("open_batch_calls", "int64"), ("open_batch_usd", "double")):
        values = [batches.get((row["role"], row["name"]), {}).get(column, 0) for row in rows]
        table = table.append_column(column, pyarrow.array(values, kind))
    failures = pyarrow.array([row["failures"] for row in rows])
    return table.set_column(table.column_names.index("failures"), "failures", failures)


@repeated_if_changed
def status_and_total(db: Path, run: int | None) -> tuple[Rows, Row]:
    """Read a run's status and the spend of all runs at one moment, so that they agree."""
    with reading_with_liveness(db) as (reader, alive):
        batches = list(reader.dicts("batches.open"))
        total = next(reader.dicts("status.total_spend")) | {"open_batches": batches}
        return Rows(status(reader, run, alive)), total


def find_run(reader: Reader, run: int | None) -> int | None:
    """Return `run` if it exists. For None, return the latest that was not one of `qualify`."""
    [(last, usual)] = reader.rows("status.last_run")
    if run is not None and not 1 <= run <= (last or 0):
        raise InputError(f"there is no run {run}. To list them: mtjudge sql 'from runs'")
    return run or usual or last
