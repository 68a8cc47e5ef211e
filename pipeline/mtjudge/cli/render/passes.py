"""Pass counts, laid out for people: all the judges of a bench in one table, and pass^k."""

from collections import Counter
from collections.abc import Container, Sequence
from itertools import chain
from math import isclose
from operator import itemgetter

from mtjudge.api.rows import Row
from mtjudge.cli.options import Format
from mtjudge.cli.render.formats import Column, print_columns
from mtjudge.display import coverage, interval, number

_ALL = "(all judges)"
_OF_ALL = "passed", "graded", "expected", "questions", "pass_rate", "pass_low", "pass_high"
_FEW_K = 4
_MODEL: Column = ("model", "", itemgetter("model"))
_JUDGE: Column = ("judge", "", itemgetter("judge"))
_PASSES: list[Column] = [
    ("result", "", lambda r: _result(r)),
    ("rate", "", lambda r: number(r["pass_rate"], ".1%")),
    ("95% interval", "", lambda r: interval(r, ".1%", "pass")),
    ("missing", "missing", lambda r: f"{r['missing']:,}"),
]
_SCORES: list[Column] = [
    ("score", "has_score", lambda r: number(r["score"], ".2f") if r["has_score"] else ""),
    ("95% interval", "has_score", lambda r: interval(r, ".2f") if r["has_score"] else ""),
    ("scale", "has_score", lambda r: _scale(r) if r["has_score"] else ""),
]
_OVERALL: list[Column] = [
    ("overall", "", lambda r: "" if r["judge"] == _ALL else number(r["score"], ".1%")),
    ("95% interval", "", lambda r: "" if r["judge"] == _ALL else interval(r, ".1%")),
    _PASSES[0],
    _PASSES[-1],
]
_PASS_K: list[Column] = [
    ("k", "", lambda r: str(r["k"])),
    ("pass^k", "", lambda r: number(r["pass_rate"], ".3f")),
    ("95% interval", "", lambda r: interval(r, ".3f")),
    ("questions", "", lambda r: coverage(r["questions"], r["expected"])),
]


def print_passes(
    place: str,
    rows: Sequence[Row],
    groups: Sequence[Column],
    details: Sequence[Column],
    form: Format,
    ends: tuple[int, int] | None = None,
) -> None:
    """Print a line for each model, judge and group. With `ends`, only the first and last models.

    The `details` set the models of one judge against each other, so several judges have none.
    """
    by_model: dict[str, list[Row]] = {}
    for row in rows:
        by_model.setdefault(row["model"], []).append(row)
    has_several = len({row["judge"] for row in rows}) > 1
    scored = {row["judge"] for row in rows if says_more(row)}
    blocks = [[_line(row, scored) for row in own + _together(own)] for own in by_model.values()]
    # Where each category weighs the same, the share of all that passed is not the bench's figure.
    has_overall = not groups and all(
        row["headline"] == "category-mean" and row["scale_max"] == 1 for row in rows
    )
    figure, figures = ("score", _OVERALL) if has_overall else ("pass_rate", _PASSES + _SCORES)
    if has_several and not groups:
        blocks.sort(key=lambda lines: -(lines[-1][figure] or lines[0][figure] or 0))
    names = [_MODEL, *[_JUDGE] * has_several]
    columns = [*names, *groups, *figures, *(() if has_several else details)]
    print_columns(f"Passes {place}", columns, [*chain(*blocks)], form, _middle(blocks, ends))
    few = 0 if ends and has_several else _FEW_K
    blocks = [[each for line in lines for each in _by_k(line, few)] for lines in blocks]
    if blocks := [lines for lines in blocks if lines]:
        title = "pass^k: the chance that k samples of a question all pass"
        print_columns(title, [*names, *_PASS_K], [*chain(*blocks)], form, _middle(blocks, ends))


def _together(rows: Sequence[Row]) -> list[Row]:
    """Return a row for all of a model's judges at once, in each group."""
    # A judge with `where` may lack some groups, so the one that has the most gives their order.
    sizes = Counter(row["judge"] for row in rows)
    ordered = sorted(rows, key=lambda row: -sizes[row["judge"]])
    groups = {row["group"]: row for row in ordered if row["all_expected"] and len(sizes) > 1}
    blank = {"judge": _ALL, "pass_k": None}
    return [row | blank | {n: row[f"all_{n}"] for n in _OF_ALL} for row in groups.values()]


def says_more(row: Row) -> bool:
    """Where every grade is 0 or 1, the score would only repeat the rate."""
    score, rate = row["score"], row["pass_rate"]
    return score is not None and (rate is None or row["scale_max"] != 1 or not isclose(score, rate))


def _line(row: Row, scored: Container[str]) -> Row:
    return row | {"missing": row["expected"] - row["graded"], "has_score": row["judge"] in scored}


def _result(row: Row) -> str:
    if row["passed"] is None:
        return f"{row['graded']:,} graded"
    return f"{coverage(row['passed'], row['graded'])} passed"


def _scale(row: Row) -> str:
    mark = "" if row["pass_mark"] is None else f", pass {row['pass_mark']:g}"
    return f"{row['scale_min']:g} to {row['scale_max']:g}{mark}"


def _by_k(row: Row, few: int) -> list[Row]:
    """Return a line for each of the first `few` k, and for the last."""
    every = row["pass_k"] or []
    return [row | each for each in (*every[:few], *every[few:][-1:])]


def _middle(blocks: Sequence[Sequence[Row]], ends: tuple[int, int] | None) -> range:
    """Return the lines between the first and the last few, so that no model's are split."""
    if not ends:
        return range(0)
    top, bottom = (max(1, lines // len(blocks[0])) for lines in ends)
    if len(blocks) <= top + bottom + 2:
        return range(0)
    return range(sum(map(len, blocks[:top])), sum(map(len, blocks[:-bottom])))
