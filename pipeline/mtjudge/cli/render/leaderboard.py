"""The leaderboard, laid out for people: in full for `results`, and in brief after a run."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import itemgetter

from mtjudge.analysis.ratings.ranks import place_of
from mtjudge.api.rows import Row, Rows
from mtjudge.cli.options import FOR_PROGRAMS, Format
from mtjudge.cli.render.formats import Column, print_columns, print_paragraph, print_rows, warn
from mtjudge.cli.render.passes import print_passes
from mtjudge.config.columns import as_text
from mtjudge.display import counted, coverage, interval, number, span
from mtjudge.errors import some
from mtjudge.judging.rubrics import USUAL_SCALE, is_built_in

POOLED = (
    "A line with several opponents pools them, so it is no score against a baseline. "
    "A baseline's own score is 50%."
)
_MOST_BRIEF_REMARKS = 2
_AGAINST_NEXT = {True: "ahead", False: "too close", None: "-"}
_GROUPS = ("category", "tag", "ability")
_MODEL: Column = ("model", "", itemgetter("model"))
_SCORE: list[Column] = [
    ("score", "expected", lambda r: number(r["score"], ".2f")),
    ("95% interval", "expected", lambda r: interval(r, ".2f")),
]
_TURNS: list[Column] = [
    ("turn 1", "expected", lambda r: number(r["turn1"], ".2f")),
    ("turn 2", "expected", lambda r: number(r["turn2"], ".2f")),
]
_DIALOGUES: list[Column] = [("whole dialogues", "expected", lambda r: f"{r['questions']:,}")]
_CHECKLISTS: list[Column] = [
    ("CSR", "", lambda r: number(r["csr"], ".1%")),
    ("95% interval", "", lambda r: interval(r, ".1%")),
    ("ISR", "", lambda r: number(r["isr"], ".1%")),
    ("WCSR", "", lambda r: number(r["wcsr"], ".1%")),
    ("DRFR", "", lambda r: number(r["drfr"], ".1%")),
]
_GRADED: list[Column] = [
    ("graded", "expected", lambda r: coverage(r["graded"], r["expected"])),
    ("against next", "against_next", lambda r: _AGAINST_NEXT[r["score_ahead_of_next"]]),
    ("cut off", "truncated", lambda r: number(r["truncated"], ",")),
    ("against turn 1", "paired", lambda r: number(r["change"], "+.2f")),
    ("95% interval", "paired", lambda r: interval(r, "+.2f", "change", "paired")),
]
_SAMPLES: list[Column] = [
    ("samples", "repeated", lambda r: number(r["samples"], "d")),
    ("noise", "has_noise", lambda r: number(r["noise"], ".2f")),
]
_SCORE_RANK: Column = (
    "rank could be",
    "against_next",
    lambda r: (
        "-" if r["questions"] == 1 else span(r["score_rank_best"], r["score_rank_worst"], "d")
    ),
)
_WIN_RATE: list[Column] = [
    ("win rate", "opponents", lambda r: number(r["win_rate"], ".1%")),
    ("95% interval", "win_rate_high", lambda r: _pairwise_span(r, "win_rate_low", "win_rate_high")),
]
_WEIGHTED: list[Column] = [
    ("weighted win rate", "opponents", lambda r: number(r["weighted_win_rate"], ".1%")),
    ("95% interval", "opponents", lambda r: _pairwise_span(r, "weighted_low", "weighted_high")),
]
_MATCHES: list[Column] = [("matches", "opponents", lambda r: _matches(r))]
_PLAYED: list[Column] = [
    ("wins", "opponents", lambda r: f"{r['wins']:,}"),
    ("losses", "opponents", lambda r: f"{r['losses']:,}"),
    ("ties", "opponents", lambda r: f"{r['ties']:,}"),
    *_MATCHES,
    ("opponents", "opponents", lambda r: str(r["opponents"])),
]
_CONTROLLED: list[Column] = [
    ("length-controlled", "", lambda r: number(r["lc_win_rate"], ".1%")),
    ("95% interval", "", lambda r: span(r["lc_low"], r["lc_high"], ".1%")),
    ("raw", "", lambda r: number(r["win_rate"], ".1%")),
    ("95% interval", "", lambda r: span(r["win_rate_low"], r["win_rate_high"], ".1%")),
    ("judged", "", lambda r: coverage(r["judged"], r["judged_expected"])),
]
_RATING: list[Column] = [
    ("group", "later_group", lambda r: number(r["rating_group"], "d")),
    ("rating", "rank", lambda r: number(r["rating"], ".0f")),
    ("95% interval", "rank", lambda r: _pairwise_span(r, "rating_low", "rating_high", ".0f")),
]
_RATING_LEAD: Column = ("against next", "rank", lambda r: _AGAINST_NEXT[r["rating_ahead_of_next"]])
_RATED: Column = ("rests on", "rank", lambda r: number(r["rated_matches"], ","))
_RATINGS: list[Column] = [
    ("rank", "rank", lambda r: number(r["rank"], "d")),
    _MODEL,
    *_RATING,
    ("rank could be", "rank", lambda r: _pairwise_span(r, "rank_best", "rank_worst", "d")),
    _RATING_LEAD,
    _RATED,
]


def print_results(rows: Rows, form: Format) -> None:
    if form in FOR_PROGRAMS:
        print_rows(rows.columns, rows, form)
        warn(*remarks(rows))
        return
    for bench, group in groupby(rows, lambda row: row["bench"]):
        boards = _by_judge(group)
        if _has_marks(graded := _graded(boards)):
            _print_passes(graded, [_SCORE_RANK, *_SAMPLES, *_GRADED[1:]], form)
            for board in boards:
                _print_checklists(board, form)
                _print_matches(board, form)
            lines = _joint_remarks(boards)
        else:
            # A note that holds for every board is said once, after the last.
            lines = [n for n in boards[0][0]["notes"] if all(n in b[0]["notes"] for b in boards)]
            for board in boards:
                _print_scores(board, form)
                _print_checklists(board, form)
                _print_matches(board, form)
                for line in (line for line in remarks(board) if line not in lines):
                    print_paragraph(line, form)
            if len(graded) > 1 and any(board[0]["rubric"] for board in graded):
                _print_side_by_side(f"Rubrics on {bench}, side by side", graded, form)
        for line in lines:
            print_paragraph(line, form)


def explain_empty(
    rows: Rows, by: str | None, all_versions: bool, style_control: bool, sound_only: bool
) -> None:
    """Say why there are no rows, or why a flag had no effect on them."""
    if not rows and by in ("tag", "ability"):
        warn("Nothing is judged yet on questions with tags or abilities.")
    elif not rows and all_versions:
        warn("Nothing is judged yet. Run a sweep, or import results.")
    elif not rows:
        warn("Nothing is judged yet for these versions. Run the sweep, or try --all-versions.")
    if style_control and rows and not any(row["rating"] for row in rows):
        warn("Style control needs matches or votes, and the answers that they are about.")
    if sound_only and rows and not any(row["questions_left_out"] for row in rows):
        warn("No question is left out: only MT-Bench has references that are reported wrong.")


def print_brief_leaderboard(rows: Rows, form: Format, is_short_of_room: bool) -> None:
    """Print the passes, or else one judge's main figures: only top and bottom, when it is long."""
    boards = [board for board in _by_judge(rows) if any(map(_has_figure, board))]
    if not boards:
        return
    top, bottom = (3, 2) if is_short_of_room else (5, 3)
    # A judge that gave no grade at all is shown too, since no row passes without it.
    if _has_marks(graded := _graded(_by_judge(rows))):
        _print_brief_passes(graded, boards, (top, bottom), form)
        return
    board = min(boards, key=lambda each: bool(each[0]["rubric"]))
    title, columns = _brief_layout(board)
    ranked = [row for row in board if _has_figure(row)]
    skip = range(top, len(ranked) - bottom)
    print_columns(title, columns, ranked, form, skip if len(skip) > 2 else range(0))
    notes, has_ratings = remarks(board), _RATING[-1] in columns
    lines = [note for note in notes if has_ratings or "rating" not in note][:_MOST_BRIEF_REMARKS]
    left_out = [counted(len(notes) - len(lines), "more note")] if notes != lines else []
    if unjudged := len(board) - len(ranked):
        left_out.append(f"{counted(unjudged, 'model')} with no figure")
    if others := [each[0]["judge"] for each in boards if each is not board]:
        left_out.append(f"the figures of {some(others, 3)}")
    lines += [f"Not shown: {' and '.join(left_out)}."] if left_out else []
    if lines:
        print_paragraph(lines, form)


def _print_brief_passes(
    graded: list[list[Row]], boards: list[list[Row]], ends: tuple[int, int], form: Format
) -> None:
    _print_passes(graded, _GRADED[1:2], form, ends)
    notes = _joint_remarks(graded)
    lines = notes[:_MOST_BRIEF_REMARKS]
    left_out = [counted(len(notes) - len(lines), "more note")] if notes != lines else []
    if any(row["matches"] for board in boards for row in board):
        left_out.append("the win rates")
    lines += [f"Not shown: {' and '.join(left_out)}."] if left_out else []
    if lines:
        print_paragraph(lines, form)


def _print_passes(
    boards: list[list[Row]],
    details: list[Column],
    form: Format,
    ends: tuple[int, int] | None = None,
) -> None:
    first, rows = boards[0][0], [row for board in boards for row in board]
    place = f"on {first['bench']}{_without(first)}" if boards[1:] else where(first)
    print_passes(place, rows, _groups(first), details, form, ends)


def _graded(boards: list[list[Row]]) -> list[list[Row]]:
    return [graded for board in boards if (graded := [row for row in board if row["expected"]])]


def _has_marks(graded: list[list[Row]]) -> bool:
    return any(board[0]["pass_mark"] is not None for board in graded)


def _joint_remarks(boards: list[list[Row]]) -> list[str]:
    """Return the remarks on several judges. Each names its own, unless it holds for them all."""
    judges: dict[str, list[str]] = {}
    for board in boards:
        for line in remarks(board):
            judges.setdefault(line, []).append(board[0]["judge"])
    return [
        line if len(own) == len(boards) else f"{some(own)}: {line}" for line, own in judges.items()
    ]


def _groups(row: Row) -> list[Column]:
    """Return the column that names a row's group, if the rows are grouped."""
    headings = [name for name in (*_GROUPS, "turn", "day") if name in row]
    headings += [row["key"]] if "key" in row else []
    return [(heading, "", itemgetter("group")) for heading in headings]


def _names(row: Row) -> list[Column]:
    return [_MODEL, *_groups(row)] if "turn" in row else [*_groups(row), _MODEL]


def group_of(row: Row) -> str:
    value = next((row[name] for name in (*_GROUPS, "turn", "day", "value") if name in row), "")
    return "(none)" if value is None else str(value) if "day" in row else as_text(value)


def _brief_layout(board: list[Row]) -> tuple[str, list[Column]]:
    """Return a title, and the columns for the score and for one figure from the matches."""
    if all(row.get("judged_expected") for row in board):
        return f"Win rates {where(board[0])}", [_MODEL, *_CONTROLLED]
    figures, columns = [], [_MODEL]
    if is_graded := any(row["score"] is not None for row in board):
        figures.append("scores")
        columns += [*_SCORE, *_GRADED[:2]]
    if any(row["matches"] for row in board):
        is_weighted = board[0]["headline"] == "weighted_win_rate"
        # Models that met different opponents cannot be compared by their win rates.
        if not is_weighted and any(row["ranked_by"] == "rating" for row in board):
            figures.append("ratings")
            columns += [*_RATING, *_MATCHES]
        else:
            figures.append("win rates")
            columns += [*(_WEIGHTED if is_weighted else _WIN_RATE), *_MATCHES]
        columns += [] if is_graded else [_RATING_LEAD]
    ends = scale(board[0]) if is_graded else ""
    return f"{' and '.join(figures).capitalize()} {where(board[0])}{ends}", columns


def _by_judge(rows: Iterable[Row]) -> list[list[Row]]:
    """Split the rows by judge, and add the fields that say whether some columns are needed."""
    marked = [dict(row) for row in rows]
    for row in marked:
        row["group"] = group_of(row)
        row["against_next"] = row.get("score_ahead_of_next") is not None
        row["repeated"] = (row["samples"] or 0) > 1
        row["has_noise"] = row["noise"] is not None
        row["later_group"] = (row.get("rating_group") or 0) > 1
    return [list(board) for _, board in groupby(marked, itemgetter("judge", "source"))]


def _has_figure(row: Row) -> bool:
    return row["score"] is not None or bool(row["matches"] or row.get("judged"))


def where(row: Row) -> str:
    verb = "voted on" if row["source"] == "votes" else "judged"
    words = f"on {row['bench']}, {verb} by {row['judge']}"
    if rubric := row["rubric"]:
        words += f" for {rubric if is_built_in(rubric) else 'its own rubric'}"
    if row.get("orders") == "one":
        words += ", with matches in one order"
    return words + _without(row)


def _without(row: Row) -> str:
    left_out = row.get("questions_left_out")
    return (
        f", without the {left_out} questions whose reference is reported wrong" if left_out else ""
    )


def scale(row: Row) -> str:
    low, high = row["scale_min"], row["scale_max"]
    return f", from {low:g} to {high:g}" if row["rubric"] or (low, high) != USUAL_SCALE else ""


def _print_scores(board: list[Row], form: Format) -> None:
    first, place = board[0], where(board[0])
    if graded := [row for row in board if row["expected"]]:
        turns = _TURNS if any(row.get("turn2") is not None for row in graded) else []
        detail = _DIALOGUES if first["headline"] == "worst-turn" else turns
        columns = [*_names(first), *_SCORE, _SCORE_RANK, *detail, *_SAMPLES, *_GRADED]
        print_columns(f"Scores {place}{scale(graded[0])}", columns, graded, form)


def _print_checklists(board: list[Row], form: Format) -> None:
    if checked := [row for row in board if row.get("csr") is not None]:
        columns = [_MODEL, *_CHECKLISTS, _GRADED[0]]
        print_columns(f"Checks met {where(board[0])}", columns, checked, form)


def _print_matches(board: list[Row], form: Format) -> None:
    first, place = board[0], where(board[0])
    if fitted := [row for row in board if row.get("judged_expected")]:
        fitted.sort(key=lambda row: -(row["lc_win_rate"] or 0))
        print_columns(f"Win rates {place}", [_MODEL, *_CONTROLLED], fitted, form)
    if played := [row for row in board if row["opponents"]]:
        weighted = first["headline"] == "weighted_win_rate"
        rate = "weighted_win_rate" if weighted else "win_rate"
        if "rank" in first:
            played.sort(key=place_of)
        elif "turn" not in first:
            played.sort(key=lambda r: (*map(r.get, _GROUPS), r[rate] is None, -(r[rate] or 0)))
        columns = [*_names(first), *(_WEIGHTED if weighted else _WIN_RATE), *_PLAYED]
        print_columns(f"Win rates {place}", columns, played, form)
        if weighted and any(row["opponents"] > 1 for row in played):
            print_paragraph(POOLED, form)
    if rated := sorted((row for row in board if row.get("rank")), key=place_of):
        title = f"Ratings {place}{', with style control' * rated[0]['style_control']}"
        print_columns(title, _RATINGS, rated, form)


def remarks(rows: Sequence[Row]) -> list[str]:
    lines = [line for row in rows for line in row["warnings"]]
    lines += [line for row in rows for line in (row["caveat"], *row["notes"])]
    return list(dict.fromkeys(filter(None, lines)))


def _matches(row: Row) -> str:
    expected = row["matches_expected"]  # Votes have no expected number.
    return coverage(row["matches"], expected) if expected else number(row["matches"], ",")


def _pairwise_span(row: Row, low: str, high: str, style: str = ".1%") -> str:
    """Return an interval that rests on the row's matches, unless they are all on one question."""
    return "-" if row["match_questions"] == 1 else span(row[low], row[high], style)


def _print_side_by_side(title: str, boards: list[list[Row]], form: Format) -> None:
    lines: dict[tuple[object, ...], Row] = {}
    for row in (row for board in boards for row in board):
        names = {field: row[field] for field in ("group", "model")}
        cell = f"{number(row['score'], '.2f')} ({coverage(row['graded'], row['expected'])})"
        lines.setdefault(tuple(names.values()), names | {"cells": {}})["cells"][row["judge"]] = cell

    def column(row: Row) -> Column:
        heading = f"{row['judge']} ({row['scale_min']:g}-{row['scale_max']:g})"
        return heading, "cells", lambda line: line["cells"].get(row["judge"], "-")

    columns = [*_names(boards[0][0]), *(column(board[0]) for board in boards)]
    print_columns(title, columns, [*lines.values()], form)
