"""What a gate found, as JUnit XML: a suite for each model and judge, and a case for each rule."""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from mtjudge.analysis.gate.result import Finding, GateResult, Outcome, Rule
from mtjudge.display import inert, well_formed

# A case with none of these elements has passed.
_ELEMENTS: dict[Outcome, str] = {
    "fail": "failure",
    "missing results": "error",
    "inconclusive": "skipped",
    "nothing accepted": "skipped",
    "not measured": "skipped",
}
_COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def junit(result: GateResult) -> str:
    root = Element("testsuites", name=_legal(f"{result.bench}, against {result.standard}"))
    for finding in result.findings:
        _add_suite(root, f"{finding.model}, judged by {finding.judge}", _cases(finding))
    if all(finding.outcome != result.outcome for finding in result.findings):
        _add_suite(root, "gate", [Rule("verdict", result.outcome, " ".join(result.notes))])
    if result.notes:  # The format allows output in a suite, and not beside one.
        SubElement(root[0], "system-out").text = "\n".join(map(_legal, result.notes))
    _count(root)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'


def _cases(finding: Finding) -> Sequence[Rule]:
    """An outcome that no rule has gets a case of its own, or it would go unseen."""
    if any(rule.outcome == finding.outcome for rule in finding.rules):
        return finding.rules
    return [*finding.rules, Rule("verdict", finding.outcome, " ".join(finding.warnings))]


def _add_suite(root: Element, name: str, rules: Sequence[Rule]) -> None:
    suite = SubElement(root, "testsuite", name=_legal(name))
    for rule in rules:
        case = SubElement(suite, "testcase", classname=_legal(name), name=_legal(rule.name))
        if rule.outcome == "pass":
            SubElement(case, "system-out").text = _legal(rule.why)
        else:
            message = _legal(f"{rule.outcome}: {rule.why}")
            SubElement(case, _ELEMENTS[rule.outcome], message=message).text = message
    _count(suite)


def _count(element: Element) -> None:
    for name, tag in _COUNTS.items():
        element.set(name, str(len(element.findall(f".//{tag}"))))


def _legal(text: str) -> str:
    """XML has no way to write these characters, not even as entities."""
    return re.sub("[\ufffe\uffff]", "\ufffd", inert(well_formed(text)))
