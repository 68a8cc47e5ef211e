"""Any text, as Markdown that GitHub shows and does not act on.

Escapes are not enough, since GitHub looks for mentions, references and emoji in the rendered page.
It leaves only code alone, so whatever is not a plain word or number is set as code.
"""

import re

from mtjudge.display import inert, well_formed

# GitHub's parser stops counting a long run of backticks, and so would take it for the closing one.
_LONG_RUN = re.compile(r"(`{32})`+")
_WORD = re.compile(r"""([("']*)(`[^`]+`|\S+?)([.,;:?)"']*)(?= |$)""")
_PLAIN = re.compile(r"[^\W\d_]+(?:['-][^\W\d_]+)*|[-+]?\d+(?:[.,]\d+)*%?")
_COMMIT = re.compile(r"[0-9a-f]{7}", re.I)


def span(text: str, most: int = 100) -> str:
    """Return a name as code, on one line."""
    return _code(_line(text, most))


def cell(text: str) -> str:
    """Return a name as code in a table, where a bar would end the cell even inside code."""
    return span(text).replace("|", r"\|")


def prose(text: str, most: int = 1000) -> str:
    """Return sentences on one line, with code for what is in backticks or could come alive."""
    return _WORD.sub(_word, _line(text, most))


def block(text: str, most: int = 1200) -> str:
    """Return a fenced block. Its language is named, or GitHub might draw what is in it."""
    text = _shortened(text, most)
    fence = _backticks(text).ljust(3, "`")
    return f"{fence}text\n{text}\n{fence}"


def _word(found: re.Match[str]) -> str:
    before, word, after = found.groups()
    starts_a_list = found.start() == 0 and word.isdigit() and after in (".", ")")
    if _PLAIN.fullmatch(word) and not _COMMIT.search(word) and not starts_a_list:
        return found[0]
    return before + (word if re.fullmatch("`[^`]+`", word) else _code(word)) + after


def _code(text: str) -> str:
    ticks, gap = _backticks(text), " " * ("`" in text)
    return f"{ticks}{gap}{text or ' '}{gap}{ticks}"


def _backticks(text: str) -> str:
    return max(re.findall("`+", text), key=len, default="") + "`"


def _line(text: str, most: int) -> str:
    return " ".join(_shortened(text, most).split())


def _shortened(text: str, most: int) -> str:
    text = _LONG_RUN.sub(r"\1…", inert(well_formed(text)))
    return text if len(text) <= most else f"{text[:most]}… ({len(text) - most:,} more characters)"
