"""Markdown, code and maths in the report."""

import re

import pytest

from mtjudge.report.markup import to_html
from viewing import hostile


def test_what_a_model_wrote_becomes_only_harmless_tags():
    html = to_html(hostile("http://127.0.0.1:1/"))
    tags = set(re.findall(r"<(\w+)", html))
    assert {"strong", "math", "pre", "span"} <= tags
    assert not tags & {"a", "img", "script", "style"}
    assert set(re.findall(r'<[^>]* (\w+)="', html)) <= {"class", "display"}
    assert "\x1b" not in html


@pytest.mark.parametrize(
    ("text", "is_maths"),
    [
        ("$x^2$", True),
        ("$$\n\\frac{a}{b}\n$$", True),
        ("\\(a_1\\) and \\[b\\]", True),
        ("It costs $5, or $6 with tax; $5-$6.", False),
        ("`$HOME/$x$`", False),
        ("$x^$ and $\\left($", False),
    ],
)
def test_maths_is_told_from_money_and_code(text, is_maths):
    assert ("<math" in to_html(text)) == is_maths


def test_a_product_is_not_read_as_emphasis():
    assert to_html("2*3*4, x**2+y**2, *so*") == "<p>2*3*4, x**2+y**2, <em>so</em></p>\n"
