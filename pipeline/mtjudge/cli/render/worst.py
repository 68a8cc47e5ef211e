"""The lowest grades, laid out for people."""

from itertools import groupby
from operator import itemgetter

from mtjudge.api.rows import Row, Rows
from mtjudge.cli.options import FOR_PROGRAMS, Format
from mtjudge.cli.render.formats import print_paragraph, print_rows
from mtjudge.cli.render.leaderboard import scale, where
from mtjudge.display import counted, inert

_OUTCOMES = {True: ", passed", False: ", did not pass", None: ""}


def print_worst(rows: Rows, form: Format) -> None:
    if form in FOR_PROGRAMS:
        print_rows(rows.columns, rows, form)
        return
    for _, group in groupby(rows, itemgetter("bench", "judge")):
        first, *_ = lowest = list(group)
        grades = f"{counted(first['graded'], 'grade')} {where(first)}{scale(first)}"
        print_paragraph(f"The lowest of {grades}", form)
        has_samples = any(row["sample"] > 1 for row in lowest)
        flawed = [row for row in lowest if row["score"] < row["scale_max"]]
        for row in flawed:
            print_paragraph(_describe(row, has_samples), form)
        if len(flawed) < len(lowest):
            print_paragraph(f"Every {'other ' * bool(flawed)}grade is the highest there is.", form)
        if missing := first["expected"] - first["graded"]:
            print_paragraph(f"Missing, and so not listed: {counted(missing, 'grade')}.", form)


def _describe(row: Row, has_samples: bool) -> list[str]:
    place = f"{row['model']}, question {row['question_id']}, turn {row['turn']}"
    place += f", sample {row['sample']}" * has_samples
    lines = [f"===== {place}: score {row['score']:g}{_OUTCOMES[row['passed']]} ====="]
    said = [(message["role"], message["content"]) for message in row["conversation"]]
    for speaker, text in [*said, ("reason", row["reason"] or "(none is stored)")]:
        # The text is indented, so that none of it can pass for a heading.
        lines += [f"{speaker}:", *(f"  {line}".rstrip() for line in inert(text).splitlines())]
    return lines
