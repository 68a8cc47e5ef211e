"""The table of `results --across`, laid out for people."""

from collections import Counter

from mtjudge.api.reading.across import FEWEST_SHARED, Across, Headline
from mtjudge.api.rows import Rows
from mtjudge.cli.options import FOR_PROGRAMS, Format
from mtjudge.cli.render.formats import print_paragraph, print_rows, print_table, warn
from mtjudge.display import coverage, interval, number


def print_across(across: Across, form: Format) -> None:
    remarks = [*across.warnings, *across.notes]
    if not across.headlines:
        remarks.insert(0, "Nothing is judged yet for these models. Run a sweep, or import results.")
    if form in FOR_PROGRAMS:
        print_rows((rows := Rows(across.table())).columns, rows, form)
    if form in FOR_PROGRAMS or not across.headlines:
        warn(*remarks)
        return
    judges = Counter(each.bench for each in across.headlines)
    titles = {h.name: h.name if judges[h.bench] > 1 else h.bench for h in across.headlines}
    print_paragraph("Each bench's figure, its 95% interval, and the results that it rests on", form)
    body = [[model, *(_cell(h, model) for h in across.headlines)] for model in across.models]
    print_table(["model", *titles.values()], body, form)
    print()
    legend = [f"{titles[h.name]}: {_figure(h)}, judged by {h.judge}." for h in across.headlines]
    print_paragraph(legend, form)
    if known := [each for each in across.agreements if each.shared >= FEWEST_SHARED]:
        print_paragraph("How far the rankings agree, from -1 (reversed) to 1 (the same)", form)
        body = [
            [titles[one.name], titles[other.name], number(tau, "+.2f"), f"{shared:,}"]
            for one, other, shared, tau in known
        ]
        print_table(["bench", "against", "Kendall's tau", "shared models"], body, form)
        print()
    if len(known) < len(across.agreements):
        remarks.append(f"Benches that share fewer than {FEWEST_SHARED} models are not compared.")
    for line in remarks:
        print_paragraph(line, form)


def _figure(headline: Headline) -> str:
    return headline.figure.replace("lc_", "length-controlled ").replace("_", " ")


def _cell(headline: Headline, model: str) -> str:
    if not (cell := headline.cells.get(model)):
        return ""
    counts = coverage(cell["counted"], cell["expected"])
    if cell["value"] is None:
        return f"no figure, {counts}"
    style = ".3f" if max(headline.values.values()) <= 1 else ".2f"
    ends = interval(cell, style)
    return f"{cell['value']:{style}}{'' if ends == '-' else f' ({ends})'}, {counts}"
