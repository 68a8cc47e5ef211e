"""What a gate found, as a comment on a pull request."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mtjudge import display
from mtjudge.analysis.gate.result import Difference, Finding, GateResult, Outcome, Regression
from mtjudge.display import bill, counted, number
from mtjudge.report.gate.github_text import block, cell, prose, span

MOST_CHARACTERS = 64_000
"""GitHub takes 65,536. The rest is for saying what was cut, and for what the poster adds."""
_MOST_LINES = 20
"""Of one model's rules, changes, warnings or categories."""

# The worst come first, so that they are the last to be cut.
_HEADINGS: dict[Outcome, str] = {
    "fail": "❌ The gate fails",
    "missing results": "❌ The gate cannot pass: results are missing",
    "nothing accepted": "⚠️ The gate cannot pass: nothing is accepted yet",
    "inconclusive": "⚠️ The gate is inconclusive",
    "pass": "✅ The gate passes",
    "not measured": "⚪ The gate measured nothing",
}
_FIGURES = "old | new | delta | 95% interval | questions"
_KINDS = ["row", "note", "explanation", "list"]
"""The kinds of part, in the order in which they are given room."""


class _Part(NamedTuple):
    kind: str
    text: str
    is_of_the_worst: bool = False
    """The worst finding is given room before all else."""

    def rank(self) -> tuple[bool, int]:
        return not self.is_of_the_worst, _KINDS.index(self.kind)


def comment(result: GateResult) -> str:
    """Return Markdown that fits in a comment on GitHub, with the verdict first."""
    verdict, parts = _verdict(result), list(_parts(result))
    room, kept = MOST_CHARACTERS - _length(verdict), set()
    for place, part in sorted(enumerate(parts), key=lambda each: each[1].rank()):
        room -= _length(part.text)
        if room >= 0:
            kept.add(place)
    shown = "".join(part.text for place, part in enumerate(parts) if place in kept)
    cut = Counter(part.kind for place, part in enumerate(parts) if place not in kept)
    return verdict + shown + _what_was_cut(cut)


def _verdict(result: GateResult) -> str:
    counts = Counter(finding.outcome for finding in result.findings)
    tally = ", ".join(f"{counts[outcome]:,} {outcome}" for outcome in _HEADINGS if counts[outcome])
    cost = bill(result.cost_usd, result.calls, result.unpriced_calls)
    return (
        f"## {_HEADINGS[result.outcome]}\n\n"
        f"On {span(result.bench)}, against {prose(result.standard)}"
        f"{f': {tally}' if len(result.findings) > 1 else ''}. "
        f"This run made {counted(result.calls, 'call')} ({cost}).\n"
    )


def _parts(result: GateResult) -> Iterator[_Part]:
    findings = sorted(result.findings, key=lambda each: list(_HEADINGS).index(each.outcome))
    header = _header("model | judge | verdict")
    for finding in findings:
        names = f"{cell(finding.model)} | {cell(finding.judge)} | {finding.outcome}"
        row = f"{header}| {names} | {_figures(finding.overall, finding.score)} |\n"
        yield _Part("row", row, finding is findings[0])
        header = ""
    for note in result.notes:
        yield _Part("note", f"\n{prose(note)}\n")
    for finding in findings:
        yield _Part("explanation", _explanation(finding), finding is findings[0])
        if finding.regressions:
            worst = "".join(map(_regression, finding.regressions))
            yield _Part("list", _folded("The worst regressions", worst), finding is findings[0])


def _explanation(finding: Finding) -> str:
    against = f" against {span(finding.against)}" if finding.against else ""
    text = f"\n### {span(finding.model)}{against}, judged by {span(finding.judge)}: "
    text += f"{finding.outcome}\n"
    if finding.overall and finding.basis != "grades":
        text += f"\nThe figures are win rates, from {prose(finding.basis)}.\n"
    # A category that passes has its row in the table, and needs no sentence.
    rules = [r for r in finding.rules if r.outcome != "pass" or " in " not in r.name]
    rules.sort(key=lambda rule: list(_HEADINGS).index(rule.outcome))
    text += _bullets([f"**{r.outcome}**, {span(r.name)}: {prose(r.why)}" for r in rules])
    if finding.warnings:
        text += "\nTake care:\n" + _bullets([*map(prose, finding.warnings)])
    if finding.changes:
        text += "\nWhat changed:\n" + _bullets([span(change, 500) for change in finding.changes])
    return text + (_categories(finding.categories) if finding.categories else "")


def _categories(categories: Sequence[Difference]) -> str:
    worst = sorted(categories, key=lambda each: (not each.is_sure_drop, each.delta or 0))
    table = _header("category | sure drop")
    for each in worst[:_MOST_LINES]:
        sure = "**yes**" if each.is_sure_drop else "no"
        table += f"| {cell(each.category or '')} | {sure} | {_figures(each)} |\n"
    return _folded("The categories, worst first", table + _rest(worst))


def _regression(item: Regression) -> str:
    texts = {
        "The question": item.question,
        "The old answer": item.old_answer,
        "The new answer": item.new_answer,
    } | ({"The judge's reason": item.reason} if item.reason else {})
    return (
        f"\n#### Question {span(item.question_id)}, turn {item.turn}, in {span(item.category)}: "
        f"from {item.old_value:.3g} to {item.new_value:.3g}\n"
    ) + "".join(f"\n{title}:\n\n{block(text)}\n" for title, text in texts.items())


def _header(names: str) -> str:
    return f"\n| {names} | {_FIGURES} |\n|{' --- |' * (names.count('|') + 1)}{' --: |' * 5}\n"


def _figures(found: Difference | None, score: float | None = None) -> str:
    if found is None or not found.questions:
        return f"- | {number(score, '.3f')} | - | - | -"
    interval = display.span(found.ci_low, found.ci_high, "+.3f") if found.questions > 1 else "-"
    return (
        f"{number(found.old_value, '.3f')} | {number(found.new_value, '.3f')} | "
        f"{number(found.delta, '+.3f')} | {interval} | {found.questions:,}"
    )


def _bullets(lines: Sequence[str]) -> str:
    return "".join(f"\n- {line}" for line in lines[:_MOST_LINES]) + "\n" + _rest(lines)


def _rest(lines: Sequence[object]) -> str:
    more = len(lines) - _MOST_LINES
    return f"\nThat leaves out {more:,} more.\n" if more > 0 else ""


def _folded(summary: str, body: str) -> str:
    return f"\n<details><summary>{summary}</summary>\n{body}\n</details>\n"


def _what_was_cut(cut: Counter[str]) -> str:
    places = {"row": " of the table", "list": " of regressions"}
    listed = ", ".join(
        counted(cut[kind], kind) + places.get(kind, "") for kind in _KINDS if cut[kind]
    )
    return (
        f"\n**Left out, to fit in a comment:** {listed}. The verdict rests on all of them, and the "
        "output of `mtjudge gate` names every model.\n"
    ) * bool(cut)


def _length(text: str) -> int:
    """An emoji counts as two, which is safe however GitHub counts."""
    return len(text.encode("utf-16-le")) // 2
