"""What each finish reason means. Gateways pass on any vendor's, so all protocols share a table."""

from mtjudge.providers.values import Ending

ACCOUNT_DISABLED = "pup_limited_disabled"

_REASONS: dict[Ending, str] = {
    "complete": "stop eos eos_token end_turn stop_sequence complete completed",
    "cut_off": """
        length model_length max_tokens max_output_tokens max_messages model_context_window_exceeded
        reasoning_deadline_exceeded pause_turn continuation steered compaction server_timeout
        repetition incomplete""",
    "blocked": """
        content_filter content_filtered refusal sensitive guardrail_intervened error_toxic safety
        recitation language blocklist prohibited_content spii escalation model_armor image_safety
        image_prohibited_content image_recitation image_other""",
    "failed": f"""
        error network_error abort aborted server_interrupted insufficient_system_resource failed
        cancelled other finish_reason_unspecified schema_enforcement_failed malformed_response
        malformed_model_output malformed_tool_use malformed_function_call unexpected_tool_call
        too_many_tool_calls missing_thought_signature no_image {ACCOUNT_DISABLED}""",
    "tool_call": "tool_calls tool_call tool_use function_call",
}
_ENDINGS = {reason: ending for ending, reasons in _REASONS.items() for reason in reasons.split()}


def ending_of(*finish_reasons: str | None, calls_tools: bool = False) -> Ending:
    """Read a reply's own finish reason, and any that a gateway recorded from the model.

    A gateway writes `stop` for a reason that it does not know, so bad news in its record prevails.
    Many a protocol writes `stop` for a reply that calls tools, too.
    """
    own, *upstream = (_ENDINGS.get((each or "").lower(), "unknown") for each in finish_reasons)
    worse = (each for each in upstream if each in ("cut_off", "blocked", "failed"))
    return (
        next(worse, "tool_call" if calls_tools else own) if own in ("complete", "unknown") else own
    )
