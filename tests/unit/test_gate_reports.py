"""The gate's comment and JUnit file, read back by a Markdown renderer and an XML parser."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from mtjudge.analysis.gate.result import Difference, Finding, GateResult, Regression, Rule
from mtjudge.report.gate.comment import comment
from mtjudge.report.gate.github_text import block, prose
from mtjudge.report.gate.junit import junit

GFM = MarkdownIt("commonmark").enable(["table", "strikethrough"])
# What GitHub acts on after rendering, anywhere but in code.
ALIVE = re.compile(r"[@#<&\\]|://|www\.|:[\w+-]+:|\$.*\$|\[|\bGH-\d|\b[0-9a-f]{7,40}\b", re.I)
PIECES = [
    *["@octocat", "&#64;octocat", "#123", "GH-1", "a/b#1", "deadbeef", "1234567", ":tada:", "$x$"],
    *["https://a.example", "www.a.example", "a@b.example", "[a](b)", "![a](b)", "[^1]", "[!NOTE]"],
    *["<img src=a>", "</details>", "<!--", "]]>", "```", "~~~", "`" * 300, "$$", "---", "1.", "2)"],
    *"`|\\*_~-+>=:()\"'.$ \t\n\r\0\x1b\x85\u2028\u202e\ud800\uffff😀",
    *["\n\n", "    ", "word", "7"],
]
TEXTS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join).filter(str.strip)


def finding(text="x", outcome="fail", **changes):
    usual = Finding(
        model=text,
        judge=text,
        against=text,
        outcome=outcome,
        rules=[Rule(text, outcome, text)],
        basis="grades",
        score=6.5,
        overall=Difference(None, 8, 6.75, -1.25, -1.875, -0.625, 16, True),
        categories=[Difference(text, 9, 4, -5, -6, -4, 8, True)],
        regressions=[Regression(text, 2, text, text, 10, 4, text, text, text)],
        changes=[text],
        warnings=[text],
    )
    return replace(usual, **changes)


def result(*findings, text="x", outcome="fail"):
    return GateResult(text, text, outcome, findings, [text], 64, 0.25, 0)


def read(markdown):
    """Return the page's structure, and each run of its text that is not code."""
    structure, texts = [], []
    for token in GFM.parse(markdown):
        structure.append(token.content if token.type == "html_block" else token.type + token.info)
        for child in token.children or ():
            if child.type == "text":
                texts.append(child.content)
            elif child.type != "code_inline":
                structure.append(child.type)
    return structure, texts


@given(TEXTS)
def test_no_text_changes_the_page_or_comes_alive(text):
    structure, texts = read(comment(result(finding(text), text=text)).encode().decode())
    assert structure == read(comment(result(finding())))[0]
    assert [each for each in texts if ALIVE.search(each)] == []
    assert ElementTree.fromstring(junit(result(finding(text), text=text)).encode())[0][0][0].text


def test_text_is_shown_as_it_was_written():
    answer = "Try:\n\n```sh\n  ls | wc  # @you\n```\n</details>"
    assert GFM.parse(block(answer))[0].content == answer + "\n"
    assert GFM.renderInline(prose("It fell by 1.25 (bot@v1). Run `mtjudge accept a_b`.")) == (
        "It fell by 1.25 (<code>bot@v1</code>). Run <code>mtjudge accept a_b</code>."
    )
    assert "<td><code>a|b</code></td>" in GFM.render(comment(result(finding("a|b"))))
    assert block("a" * 5000, 3) == "```text\naaa… (4,997 more characters)\n```"
    # GitHub's parser closes a longer fence at any run of 255.
    assert "`" * 255 not in block("`" * 300)


def test_the_comment_shows_what_a_reviewer_needs():
    worst = Regression("q7", 2, "legal", "May I?", 10, 4, "You may.", "Never.", "It is wrong.")
    rules = [Rule("max_drop in math", "pass", "Steady."), Rule("max_drop in law", "fail", "Fell.")]
    found = finding("bot", rules=rules, regressions=[worst], changes=["prompt differs"])
    text = comment(result(found))
    shown, *folded = text.split("<details>")
    assert shown.startswith("## ❌ The gate fails\n")
    assert "| fail | 8.000 | 6.750 | -1.250 | -1.875 to -0.625 | 16 |" in shown
    assert "64 calls ($0.25)" in shown
    assert "prompt differs" in shown
    assert ("Fell." in shown, "Steady." in shown) == (True, False)
    assert "| **yes** | 9.000 | 4.000 | -5.000 | -6.000 to -4.000 | 8 |" in folded[0]
    fenced = [token.content for token in GFM.parse(folded[1]) if token.type == "fence"]
    assert fenced == ["May I?\n", "You may.\n", "Never.\n", "It is wrong.\n"]
    assert "Left out" not in text


@pytest.mark.parametrize(("models", "cut"), [(12, "lists of regressions"), (999, "rows of the")])
def test_a_long_comment_keeps_the_verdict_and_the_worst_and_says_what_it_cut(models, cut):
    long = finding("😀" * 3000).regressions * 5
    passing = [finding(outcome="pass", regressions=long[: 5 if models < 99 else 0])] * models
    text = comment(result(*passing, finding(model="culprit")))
    assert 40_000 < len(text.encode("utf-16-le")) / 2 < 65_000
    assert text.startswith("## ❌ The gate fails\n")
    assert f"1 fail, {models} pass" in text
    assert "| `culprit` | `x` | fail |" in text
    assert "from 10 to 4" in text.split("### `culprit`")[1].split("\n### ")[0]
    assert cut in text.splitlines()[-1]
    assert text.count("<details>") == text.count("</details>")


@pytest.mark.parametrize(
    ("outcome", "element", "count"),
    [
        ("fail", "failure", "failures"),
        ("missing results", "error", "errors"),
        ("inconclusive", "skipped", "skipped"),
        ("not measured", "skipped", "skipped"),
        ("nothing accepted", "skipped", "skipped"),
    ],
)
def test_only_a_pass_reads_as_passed(outcome, element, count):
    passed = Rule("min_score", "pass", "It is high enough.")
    for findings, cases in [
        ([finding(outcome=outcome, rules=[passed, Rule("max_drop", outcome, "Why.")])], 2),
        ([finding(outcome=outcome, rules=[passed])], 2),
        ([finding(outcome=outcome, rules=[], overall=None)], 1),
        ([], 1),
    ]:
        gated = result(*findings, outcome=outcome)
        root = ElementTree.fromstring(junit(gated))
        assert (root.get("tests"), root.get(count)) == (str(cases), "1")
        assert root.find(f"testsuite/testcase/{element}").get("message").startswith(outcome)
        assert "passes" not in comment(gated)
    root = ElementTree.fromstring(junit(result(finding(outcome="pass"), outcome="pass")))
    assert (root.get("tests"), root.get(count)) == ("1", "0")
