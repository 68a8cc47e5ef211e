"""Markdown, code and maths as HTML that can neither run nor load anything."""

import re
from functools import lru_cache
from html import escape, unescape
from typing import Any
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element
from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from mtjudge.display import inert

# Beyond these lengths text stays plain, because parsers can take quadratic time.
_LONGEST_MARKDOWN, _LONGEST_CODE = 50_000, 10_000
# A lone $ opens only before a non-space and closes only after one, so "$5 or $6" is money.
_MATHS = re.compile(
    r"\$\$(?P<block>[^$]{1,2000})\$\$|\\\[(?P<bracketed>.{1,2000}?)\\\]|\\\((.{1,500}?)\\\)"
    r"|\$(?![\s$])([^$\n`]{1,500})(?<![\s(\\])\$(?!\w)",
    re.DOTALL,
)
# Markdown would read 2*3*4 and __name__ as emphasis, and show 234 and name.
_NO_EMPHASIS = re.compile(r"(?<=[A-Za-z0-9)])\*\*?(?=[A-Za-z0-9(])|_+")
# Code outside a fence shows in a line that opens a block, and an indented line after it.
_OPENS_A_BLOCK = re.compile(r"(?:[:{()>]|(?<!\\)\[|\b(?:do|then))\s*(?:(?:#|//).*)?$")
_NO_CODE = re.compile(r"(?:[-*+\u2022]|\d{1,9}[.)]|[a-z][.)])\s|[$|]|\\[(\[]|\*\*\w")
_FENCE = re.compile(r"```|~~~")
_LINES_LOOKED_AT = 20
_MATHS_TAG = re.compile(
    r"math|m(i|n|o|s|row|text|space|frac|sqrt|root|style|padded|phantom|enclose"
    r"|sub|sup|subsup|under|over|underover|table|tr|td)"
)
_MATHS_ATTRIBUTES = {"display", "mathvariant", "stretchy", "fence", "accent", "linethickness"}
_FORMATTER = HtmlFormatter(nowrap=True, classprefix="t-")


def to_html(text: str | None) -> str | None:
    if text is None:
        return None
    text = inert(text)
    if len(text) > _LONGEST_MARKDOWN:
        return f"<pre>{escape(text)}</pre>"
    return str(_MARKDOWN.render(text))


@lru_cache(maxsize=256)
def _lexer(language: str) -> Lexer | None:
    try:
        return get_lexer_by_name(language)
    except ClassNotFound:
        return None


def _code(code: str, language: str, _: str) -> str:
    """Return highlighted code, or an empty string to leave the escaping to Markdown."""
    lexer = _lexer(language.lower()) if language and len(code) <= _LONGEST_CODE else None
    return highlight(code, lexer, _FORMATTER) if lexer else ""


def _find_loose_code(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """Keep the shape of code that has no fence, whose lines Markdown would run together."""

    def text(line: int) -> str:
        return state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]]

    def stops(line: int) -> bool:
        return state.sCount[line] < state.blkIndent or bool(_FENCE.match(text(line)))

    for line in range(first + 1, min(end, first + _LINES_LOOKED_AT)):
        if state.isEmpty(line) or stops(line) or _NO_CODE.match(text(line)):
            return False
        is_indented = state.sCount[line] >= state.sCount[first] + 2
        if is_indented and _OPENS_A_BLOCK.search(text(line - 1)[-200:]):
            break
    else:
        return False
    while (after := state.skipEmptyLines(line)) < end and not stops(after):
        goes_on = state.sCount[after] > state.sCount[first] or text(after)[0] in "})]"
        if after > line and not goes_on:
            break
        line = after + 1
    if not silent:
        token = state.push("code_block", "code", 0)
        token.content, state.line = state.getLines(first, line, state.blkIndent, True), line
    return True


def _keep_marks(state: StateInline, silent: bool) -> bool:
    if not (found := _NO_EMPHASIS.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.pending += found[0]
    state.pos = found.end()
    return True


def _find_maths(state: StateInline, silent: bool) -> bool:
    if not (found := _MATHS.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        token = state.push("maths", "math", 0)
        token.content, token.markup = found[found.lastindex or 0], found[0]
        token.info = "block" if found.lastgroup else "inline"
    state.pos = found.end()
    return True


def _render_maths(_: object, tokens: Any, index: int, *__: object) -> str:
    token = tokens[index]
    try:
        return _mathml(convert_to_element(token.content, display=token.info))
    except Exception:  # The converter's errors share no base, and bad LaTeX is shown as written.
        return escape(token.markup)


def _mathml(element: Element) -> str:
    """Write only safe MathML. The converter would pass on `\\href`, `\\style` and HTML in text."""
    tag = element.tag if _MATHS_TAG.fullmatch(element.tag) else "mrow"
    attributes = "".join(
        f' {name}="{escape(value)}"' for name, value in element.items() if name in _MATHS_ATTRIBUTES
    )
    inside = escape(unescape(element.text or "")) + "".join(map(_mathml, element))
    return f"<{tag}{attributes}>{inside}</{tag}>"


# Links and images stay as they were written, so the reader sees where they would have led.
_MARKDOWN = MarkdownIt("commonmark", {"html": False, "breaks": True, "highlight": _code})
_MARKDOWN.enable(["table", "strikethrough"])
_MARKDOWN.disable(["link", "image", "autolink", "reference", "entity"])
_MARKDOWN.inline.ruler.before("escape", "maths", _find_maths)
_MARKDOWN.inline.ruler.before("emphasis", "marks", _keep_marks)
_MARKDOWN.block.ruler.before("heading", "loose_code", _find_loose_code)
_MARKDOWN.add_render_rule("maths", _render_maths)
