"""Comparisons of models and of judges, laid out for people and for pull requests."""

from mtjudge.api.rows import Row, Rows
from mtjudge.cli.options import FOR_PROGRAMS, Format
from mtjudge.cli.render.formats import Column, print_columns, print_paragraph, print_rows, warn
from mtjudge.display import counted, coverage, interval, number, span
from mtjudge.errors import some

_UNITS = {
    "grades": "grades",
    "matches": "win rates against each other, where 0.5 is even",
    "shared opponents": "win rates against the opponents that both met",
    "ratings": "the win rate that their ratings imply, where 0.5 is even",
}
_VALUES: list[Column] = [
    ("old", "", lambda r: number(r["old_value"], ".3f")),
    ("new", "", lambda r: number(r["new_value"], ".3f")),
]
_DELTA: list[Column] = [
    ("delta", "", lambda r: number(r["delta"], "+.3f")),
    ("95% interval", "", lambda r: interval(r, "+.3f")),
    ("questions", "", lambda r: f"{r['questions']:,}"),
]
_COMPARISON: list[Column] = [
    ("category", "", lambda r: r["category"]),
    ("turn", "turn", lambda r: str(r["turn"] or "all")),
    *_VALUES,
    *_DELTA,
    ("turns shared", "", lambda r: coverage(r["turns"], r["expected"])),
    ("gate", "gate", lambda r: _outcome(r) or "-"),
]
_RATED: list[Column] = [
    *_VALUES,
    *_DELTA,
    ("their matches", "", lambda r: coverage(r["turns"], r["expected"])),
    _COMPARISON[-1],
]
_SHIFTS: list[Column] = [
    ("model", "model", lambda r: r["model"]),
    *_VALUES,
    *_DELTA,
    ("judged again", "", lambda r: coverage(r["results"], r["old_results"])),
    ("lost", "lost", lambda r: f"{r['lost']:,}"),
    ("old on those", "lost", lambda r: number(r["lost_value"], ".3f")),
    ("old rank", "", lambda r: number(r["old_rank"], "d")),
    ("new rank", "", lambda r: number(r["new_rank"], "d")),
]
_MOST_CHANGES = 12
_CHANGES = {"reversed": "reversed", "lost": "no longer sure", "gained": "newly sure"}
_SURE: list[Column] = [
    ("model", "", lambda r: r["model"]),
    ("over", "", lambda r: r["over"]),
    ("change", "", lambda r: _CHANGES[r["change"]]),
    ("old lead", "", lambda r: number(r["old_lead"], "+.3f")),
    ("95% interval", "", lambda r: interval(r, "+.3f", "old")),
    ("new lead", "", lambda r: number(r["new_lead"], "+.3f")),
    ("95% interval", "", lambda r: interval(r, "+.3f", "new")),
    ("questions", "", lambda r: f"{r['questions']:,}"),
]
_ITEMS: list[Column] = [
    ("question", "question_id", lambda r: r["question_id"]),
    ("turn", "turn", lambda r: str(r["turn"])),
    ("category", "category", lambda r: r["category"]),
    ("model", "model", lambda r: r["model"]),
    ("opponent", "opponent", lambda r: r["opponent"]),
    ("old", "", lambda r: f"{r['old_value']:.3g}"),
    ("new", "", lambda r: f"{r['new_value']:.3g}"),
]


def print_comparison(rows: Rows, max_drop: float | None, form: Format) -> None:
    whole = rows[0]
    leading = [*([] if max_drop is None else [_gate_line(rows, max_drop)]), *whole["warnings"]]
    if form in FOR_PROGRAMS:
        print_rows(rows.columns, rows, form)
        warn(*leading)
        return
    for line in leading:
        print_paragraph(line, form)
    title = (
        f"{whole['new']} (new) against {whole['old']} (old) on {whole['bench']}, judged by "
        f"{whole['judge']}: {'weighted ' * whole['weighted']}{_UNITS[whole['basis']]}"
    )
    print_columns(title, _RATED if whole["basis"] == "ratings" else _COMPARISON, rows, form)
    if whole["basis"] == "ratings":
        print_paragraph("The two seldom met, so this rests on their matches with all models.", form)
    if whole["detectable"]:
        power = f"a true difference of {whole['detectable']:.3f} is found 4 times in 5"
        questions = counted(whole["questions"], "question")
        print_paragraph(f"With {questions}, {power}. A smaller one may go unseen.", form)
    if whole["changes"]:
        print_paragraph(f"What changed: {'; '.join(whole['changes'])}.", form)
    if whole["regressions"]:
        print_columns("The worst regressions", _ITEMS, whole["regressions"], form)


def _outcome(row: Row) -> str | None:
    is_unsure = row["gate"] == "pass" and row["verdict"] == "inconclusive"
    return "inconclusive" if is_unsure else row["gate"]


def _gate_line(rows: Rows, max_drop: float) -> str:
    whole = rows[0]
    where = [row["category"] for row in rows[1:] if row["gate"] == whole["gate"]]
    within = f" (by category: {some(where)})" if where else ""
    limit = f"{max_drop:g} {'points' if whole['basis'] == 'grades' else 'in win rate'}"
    unit = "matches" if whole["basis"] == "ratings" else "turns"
    vacuous = f" It always will: no drop can be larger than {whole['largest_possible']:g}."
    return {
        "pass": f"The gate passes: no drop is both larger than {limit} and beyond chance."
        + (vacuous if max_drop >= whole["largest_possible"] else ""),
        "inconclusive": "The gate is inconclusive: no drop is both larger than "
        f"{limit} and beyond chance, but {counted(whole['questions'], 'question')} cannot rule "
        "one out. This exits 0, where `mtjudge gate` exits 101.",
        "fail": f"The gate fails: the drop is larger than {limit}, and beyond chance{within}.",
        "too little coverage": f"The gate cannot pass: the two share too little{within}, at "
        f"{coverage(whole['turns'], whole['expected'])} {unit} in "
        f"{counted(whole['questions'], 'question')}. Judge both on more.",
    }[_outcome(whole) or ""]


def print_judge_diff(rows: Rows, form: Format) -> None:
    warnings = rows[0]["warnings"] if rows else []
    if form in FOR_PROGRAMS or not rows:
        print_rows(rows.columns, rows, form)
        warn(*warnings)
        return
    for line in warnings:
        print_paragraph(line, form)
    first = rows[0]
    unit = "grades" if first["basis"] == "grades" else "win rates"
    title = f"From {first['old']} to {first['new']} on {first['bench']}: {unit}, where both judged"
    print_columns(title, _SHIFTS, rows, form)
    lines = [_order_line(rows), _agreement_line(first)]
    if first["basis"] == "grades":  # Win rates always average a half.
        shift = number(first["mean_delta"], "+.2f")
        if any(row["questions"] > 1 for row in rows):
            shift += f" ({span(first['mean_low'], first['mean_high'], '+.2f')})"
        leniency = first["leniency"] or "not shown to be harsher or kinder"
        lines.insert(0, f"{first['new']} is {leniency}: {shift}.")
    if warnings:
        lines.insert(0, "What follows holds only for the results that both have.")
    print_paragraph(" ".join(lines), form)
    if len(rows) > 1:
        _print_sure_changes(rows, form)
    if items := [item for row in rows for item in row["differs_most"]]:
        items.sort(key=lambda item: -abs(item["new_value"] - item["old_value"]))
        print_columns("Where they differ most (see `mtjudge show`)", _ITEMS, items, form)


def _agreement_line(row: Row) -> str:
    if not row["same_rubric"]:
        return "The two have different rubrics, so their agreement would say nothing of either."
    is_graded = row["basis"] == "grades"
    agreed = "give the very same grade" if is_graded else "agree, with ties counted,"
    return (
        f"The two {agreed} on {row['agreement']:.0%} of {row['compared']:,} "
        f"{'answers' if is_graded else 'matches'} "
        f"({interval(row, '.0%', 'agreement', 'compared_questions')}, over "
        f"{counted(row['compared_questions'], 'question')}). "
        f"{'Weighted kappa' if is_graded else 'Kappa'} is {number(row['kappa'], '.2f')} "
        f"({interval(row, '.2f', 'kappa', 'compared_questions')})."
    )


def _print_sure_changes(rows: Rows, form: Format) -> None:
    first = rows[0]
    changes = [each for row in rows for each in row["sure_changes"]]
    before = first["sure_before"]
    kept = f", and {first['new']} is sure of {first['sure_kept']:,} of those" if before else ""
    line = f"{first['old']} was sure of {counted(before, 'difference')} between models{kept}."
    if not changes:
        print_paragraph(f"{line} No sure difference changed.", form)
        return
    changes.sort(
        key=lambda c: (list(_CHANGES).index(c["change"]), -abs(c["new_lead"] - c["old_lead"]))
    )
    line += " These changed, though one that was barely sure may do so by chance:"
    print_columns(line, _SURE, changes, form, skip=range(_MOST_CHANGES, len(changes)))


def _order_line(rows: Rows) -> str:
    if swaps := [f"{row['model']} overtakes {other}" for row in rows for other in row["overtakes"]]:
        return f"It orders the models differently: {some(swaps, 4)}."
    if any(row["old_rank"] != row["new_rank"] for row in rows):
        questions = counted(max(row["questions"] for row in rows), "question")
        return f"Some ranks change, but on {questions} that could be chance."
    return "The order of the models is the same."
