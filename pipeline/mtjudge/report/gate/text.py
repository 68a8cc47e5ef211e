"""What a gate found, as plain text for a terminal or a log."""

from collections.abc import Iterator

from mtjudge.analysis.gate.result import Finding, GateResult
from mtjudge.display import bill, counted, inert


def text(result: GateResult) -> str:
    """The verdict comes last, where a reader of a log looks first."""
    cost = bill(result.cost_usd, result.calls, result.unpriced_calls)
    verdict = (
        f"Gate: {result.outcome}, on {result.bench} against {result.standard}. "
        f"{counted(result.calls, 'call')}, {cost}."
    )
    paragraphs = [*(list(_lines(each)) for each in result.findings), [*result.notes, verdict]]
    return "\n\n".join("\n".join(map(_one_line, lines)) for lines in paragraphs) + "\n"


def _lines(finding: Finding) -> Iterator[str]:
    against = f" against {finding.against}" if finding.against else ""
    basis = f", on {finding.basis}" if finding.basis != "grades" else ""
    yield f"{finding.model}{against}, judged by {finding.judge}{basis}: {finding.outcome}"
    for rule in finding.rules:
        if rule.outcome != "pass" or not rule.name.startswith("max_drop in "):
            yield f"  {rule.name}: {rule.outcome}. {rule.why}"
    if finding.changes:
        yield f"  What changed: {'; '.join(finding.changes)}."
    if finding.regressions and finding.outcome != "pass":
        falls = (
            f"{each.question_id} turn {each.turn} ({each.old_value:.3g} to {each.new_value:.3g})"
            for each in finding.regressions
        )
        yield f"  The questions that fell furthest: {', '.join(falls)}."
    yield from (f"  {warning}" for warning in finding.warnings)


def _one_line(line: str) -> str:
    """A CI runner takes some lines of its log for commands, so no text may start a line."""
    return inert(line).replace("\n", "\\n")
