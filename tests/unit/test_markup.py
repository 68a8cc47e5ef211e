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


@pytest.mark.parametrize(
    "code",
    [
        "def f(x):\n    if x:\n        return a * b * c\n\n    # Else.\n    return 0\nprint(f(1))",
        "# Start here.\nif __name__ == '__main__':\n\tmain()",
        "int main() {\n  int *a, *b;\n\n}",
        "for f in *.txt; do\n  echo $f $g\ndone",
    ],
)
def test_code_outside_a_fence_keeps_its_shape(code):
    html = to_html(f"Try:\n\n{code}\n\nThat is *all*.")
    assert html == (
        f"<p>Try:</p>\n<pre><code>{code}\n</code></pre>\n<p>That is <em>all</em>.</p>\n"
    )


@pytest.mark.parametrize(
    "text",
    [
        "Steps:\n  - one\n  - two",
        "So:\n  $x^2$",
        "1. First:\n   wait.\n2. Go.",
        "A line\n  goes on.",
    ],
)
def test_indented_prose_is_not_taken_for_code(text):
    assert "<pre>" not in to_html(text)


def test_underscores_are_kept():
    assert to_html("Set __name__ and _x_.") == "<p>Set __name__ and _x_.</p>\n"
