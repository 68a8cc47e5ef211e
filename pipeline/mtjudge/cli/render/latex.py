"""Tables as LaTeX that needs no package, and the text around them as comments."""

import re
from collections.abc import Sequence

from mtjudge.display import inert

_MARKS = {
    **{mark: f"\\{mark}" for mark in "#$%&_{}"},
    # After the end of a row, LaTeX would read a bracket or a star as an argument.
    **{mark: f"{{{mark}}}" for mark in "[*"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "`": r"\textasciigrave{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "\n": " ",
    "\t": " ",
}
_MINUS = re.compile(r"(?<![^ (])-(?=\d)")
_DASHES = re.compile("-(?=-)")


def escape(text: str) -> str:
    escaped = inert(text).translate(str.maketrans(_MARKS))
    return _DASHES.sub("-{}", _MINUS.sub("$-$", escaped))


def comment(text: str) -> str:
    return "\n".join(f"% {line}".rstrip() for line in inert(text).splitlines())


def tabular(lines: Sequence[Sequence[str]], flush_right: Sequence[bool]) -> list[str]:
    """Return the lines of a table, whose cells are escaped and whose first row is the header."""
    header, *body = (" & ".join(cells) + r" \\" for cells in lines)
    columns = "".join("r" if right else "l" for right in flush_right)
    rule = r"\hline"
    return [rf"\begin{{tabular}}{{{columns}}}", rule, header, rule, *body, rule, r"\end{tabular}"]
