"""How far a run got, what it cost, and what to do about each failure."""

from typing import Any

import pyarrow

from mtjudge.store.reader import Reader

_AGAIN = "Run the sweep again; it asks only for what is missing."
_REMEDIES = {
    "unavailable": f"The provider kept failing. {_AGAIN}",
    "connection": "Check that the server is up and that 'base_url' is right, then run again.",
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
    "budget": "Run again to spend as much again, or raise --budget.",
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
    "tool_call": "Tools are not run. Take 'tools' out of params, and run again.",
    "no_text": "To ask again: {run} --retry empty",
    "no_verdict": (
        "Read one with `mtjudge show`. A judge that often gives none is too weak for the task: "
        "use another. To ask again: {run} --retry unparsed"
    ),
    "cut_off": "To ask again with more room: {run} --retry {status} --max-tokens {larger_cap}",
}
_NOT_ASKED = (
    "Not asked for yet: they need an answer that is missing, or the run has not got to them."
)

_QUERY = """
select
    run_id,
    if(runs.status = 'running' and not $alive, 'interrupted', runs.status) as run_status,
    role, name, wanted, ok, wanted - ok as missing,
    coalesce(calls, 0) as calls, input_tokens, output_tokens, cost_usd,
    coalesce(unpriced_calls, 0) as unpriced_calls,
    coalesce(failures, []) as failures,
    coalesce(unanswered_calls, 0) as unanswered_calls
from (from progress where run_id = $run)
join runs using (run_id)
left join (from costs where run_id = $run) using (run_id, role, name)
left join (
    select role, name, count(*) as unanswered_calls
    from unanswered_calls where run_id = $run group by role, name
) using (role, name)
left join (
    select role, name, list(
        {status: status, cause: cause, results: results, question_id: question_id, message: message}
        order by results desc, status, cause
    ) as failures
    from failures where run_id = $run group by role, name
) using (role, name)
order by role, name
"""
_LARGEST_CUT = """
select role, label, max(output_tokens)
from _store.replies join _store.labels on id = caller_id
where ending = 'cut_off' group by role, label
"""


def status(reader: Reader, run: int | None, alive: bool = False) -> pyarrow.Table:
    table = reader.sql_table(_QUERY, {"run": run, "alive": alive})
    command = next(
        reader.sql_rows("select command from _store.runs where run_id = ?", [run]), [""]
    )[0]
    cut_at = {(role, name): tokens for role, name, tokens in reader.sql_rows(_LARGEST_CUT)}
    failures = [
        [
            failure | {"remedy": _remedy(failure, command, cut_at.get((row["role"], row["name"])))}
            for failure in row["failures"]
        ]
        for row in table.to_pylist()
    ]
    return table.set_column(
        table.column_names.index("failures"), "failures", pyarrow.array(failures)
    )


def _remedy(failure: dict[str, Any], command: str, cut_at: int | None) -> str:
    larger_cap = max(8192, 2 * (cut_at or 0))
    remedy = _REMEDIES.get(failure["cause"], _NOT_ASKED)
    return remedy.format(
        run=command or "run it again with", status=failure["status"], larger_cap=larger_cap
    )
