"""The tables of `results`: the leaderboard, the models against a base, and groups of either."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from operator import itemgetter

import pyarrow

from mtjudge.analysis.against import Pair, Pairing, against_base
from mtjudge.analysis.meta_groups import Group, check_key, counterparts, group_by
from mtjudge.analysis.passing import add_passes
from mtjudge.analysis.question_groups import Groups, by_column, by_day, unknown_column
from mtjudge.analysis.selection import Selection, no_matches, scale_of
from mtjudge.api.reading.leaderboard import (
    REMARKS,
    Board,
    Options,
    as_table,
    by_bench,
    find_boards,
    leaderboard,
)
from mtjudge.api.reading.worst import worst
from mtjudge.api.rows import Row
from mtjudge.config.versions import Versions, differing_fields
from mtjudge.errors import InputError, some
from mtjudge.store.reader import Reader

_NUMBER, _WHOLE, _TEXT = pyarrow.float64(), pyarrow.int64(), pyarrow.string()
_OF_A_SCORE = "ci_low", "ci_high", "se"
_ABOUT = {
    **dict.fromkeys(("scale_min", "scale_max"), _NUMBER),
    **dict.fromkeys(("headline", "rubric", "caveat", "source"), _TEXT),
    **REMARKS,
}
_AGAINST = {
    **dict.fromkeys(("bench", "judge", "model"), _TEXT),
    **dict.fromkeys(("delta", "ci_low", "ci_high", "p_adjusted"), _NUMBER),
    **dict.fromkeys(("better", "tied_with_best"), pyarrow.bool_()),
    **dict.fromkeys(("base", "basis"), _TEXT),
    **dict.fromkeys(("base_value", "model_value", "se", "p_value"), _NUMBER),
    **dict.fromkeys(("compared", "questions", "turns", "graded", "expected"), _WHOLE),
    **dict.fromkeys(("matches", "matches_expected"), _WHOLE),
    **_ABOUT,
}
_BY_META = {
    **dict.fromkeys(("bench", "judge", "key", "value"), _TEXT),
    **dict.fromkeys(("score", "ci_low", "ci_high"), _NUMBER),
    "models": _WHOLE,
    "se": _NUMBER,
    **dict.fromkeys(("questions", "graded", "expected"), _WHOLE),
    **dict.fromkeys(("delta", "delta_low", "delta_high", "p_value"), _NUMBER),
    **dict.fromkeys(("pairs", "paired_questions"), _WHOLE),
    **dict.fromkeys(("model_names", "pairs_differ_in"), pyarrow.list_(_TEXT)),
    **_ABOUT,
}


def results(reader: Reader, options: Options) -> pyarrow.Table:
    if options.worst is not None:
        return worst(reader, options)
    if options.against is not None:
        return _against(reader, options)
    return _BY_KEY.get(options.grouping, leaderboard)(reader, options)


def _against(reader: Reader, options: Options) -> pyarrow.Table:
    versions = reader.versions()
    base = versions.find("model", options.against or "")
    rows: list[Row] = []
    unpaired = []
    for board, pairing in _judged(reader, versions, options):
        own = {row["model_id"]: row | dict.fromkeys(_OF_A_SCORE) for row in board.rows}
        found = [own[row["model_id"]] | row for row in against_base(pairing, base.id)]
        unpaired += [] if found else [f"{pairing.judge.label} on {pairing.bench.label}"]
        about = {"base": base.label, "compared": sum(row["delta"] is not None for row in found)}
        notes = [*_findings(found, base.label), *board.rows[0]["notes"]]
        rows += [
            row
            | {"base_value": row.get("old_value"), "model_value": row.get("new_value")}
            | about
            | {"notes": notes}
            for row in found[: options.top]
        ]
    if not rows:
        raise InputError(
            no_matches(versions.benches(options.bench))
            or f"no judge has results for both '{base.label}' and another of these models. "
            "Run a sweep with both, or leave out a flag that narrows the table."
        )
    for row in rows if unpaired else ():
        row["notes"] = [*row["notes"], f"Nothing is paired with {base.label} by {some(unpaired)}."]
    return pyarrow.Table.from_pylist(rows, pyarrow.schema(_AGAINST.items()))


def _findings(rows: Sequence[Row], base: str) -> Iterator[str]:
    """Yield sentences on all the rows, since `top` may leave some out."""
    if compared := [row for row in rows if row["delta"] is not None]:
        better, worse = (sum(row["better"] is side for row in compared) for side in (True, False))
        yield (
            f"Against {base}, of {len(compared):,} compared: {better:,} better, {worse:,} worse, "
            f"{len(compared) - better - worse:,} undecided."
        )
    if len(compared) > 1:
        best, *others = compared
        tied = [row["model"] for row in others if row.get("tied_with_best")]
        apart = [row["model"] for row in others if "tied_with_best" not in row]
        if tied:
            yield f"{best['model']} comes first, but cannot be told from {some(tied)}."
        elif not apart:
            yield f"{best['model']} comes first, and is ahead of every other beyond chance."
        if apart:
            yield f"{best['model']} comes first, and shares no result with {some(apart)}."
    if alone := [row["model"] for row in rows if row["delta"] is None]:
        yield f"Not compared, for want of a result shared with {base}: {some(alone)}."


def _by_meta(reader: Reader, options: Options) -> pyarrow.Table:
    versions, key = reader.versions(), options.key
    boards = list(_judged(reader, versions, options))
    graded = [
        (board, pairing, models)
        for board, pairing in boards
        if (models := [versions.by_id[row["model_id"]] for row in board.rows if row["expected"]])
    ]
    if boards and not graded:
        raise InputError(f"--by {options.by} needs grades. Run the sweep with the mode 'single'.")
    if graded:
        check_key([model for _, _, models in graded for model in models], key)
    rows: list[Row] = []
    elsewhere = []
    for board, pairing, models in graded:
        groups, lacking = group_by(models, key)
        if not groups:
            elsewhere.append(f"{pairing.judge.label} on {pairing.bench.label}")
            continue
        names = some([model.label for model in lacking])
        notes = [f"Left out, for want of meta.{key}: {names}."] if lacking else []
        found = _scores(pairing, groups)
        notes += _add_difference(pairing, groups, key, found) if len(groups) == 2 else []
        first = next(row for row in board.rows if row["expected"])
        about = {name: first[name] for name in ("bench", "judge", *_ABOUT)}
        about |= {"key": key, "notes": [*notes, *first["notes"]]}
        found.sort(key=lambda row: (row["score"] is None, -(row["score"] or 0)))
        rows += [row | about for row in found]
    for row in rows if elsewhere else ():
        row["notes"] = [*row["notes"], f"No model graded by {some(elsewhere)} has meta.{key}."]
    values = _as_column([row.pop("value") for row in rows])
    table = pyarrow.Table.from_pylist(rows, pyarrow.schema(_BY_META.items()))
    return table.set_column(table.column_names.index("value"), "value", values)


def _scores(pairing: Pairing, groups: Sequence[Group]) -> list[Row]:
    """Return a row for each group, in their order."""
    numbers = {model.id: n for n, group in enumerate(groups) for model in group.models}
    low, high = scale_of(pairing.bench, pairing.judge)
    ids = pairing.selection._asdict() | {"models": [*numbers], "numbers": [*numbers.values()]}
    ids |= {"judge": pairing.judge.id, "low": low, "high": high}
    return [
        row | {"value": value, "models": len(models), "model_names": [m.label for m in models]}
        for row, (value, models) in zip(
            pairing.reader.dicts("leaderboard.pooled", **ids), groups, strict=True
        )
    ]


def _add_difference(
    pairing: Pairing, groups: Sequence[Group], key: str, rows: Sequence[Row]
) -> list[str]:
    """Give each of two rows its value less the other. Return notes on what that leaves out."""
    pairs = counterparts(groups[0], groups[1], key)
    sides = [Pair(0, b.id, a.id) for a, b in pairs] + [Pair(1, a.id, b.id) for a, b in pairs]
    found, used = pairing.differences(sides, "grades"), set()
    for side, each in found.items():
        used |= {*each["new_ids"]}
        rows[side] |= {"delta": each["delta"], "p_value": each["p_value"]}
        rows[side] |= {"delta_low": each["ci_low"], "delta_high": each["ci_high"]}
        rows[side] |= {"pairs": len(each["new_ids"]), "paired_questions": each["questions"]}
    if not used:
        for row in rows:
            row["pairs"] = 0
        return [
            f"There is no paired difference: no two graded models differ in meta.{key} and agree "
            "in the rest of their meta."
        ]
    paired = ((a.definition, b.definition) for a, b in pairs if a.id in used)
    fields = sorted({field for both in paired for field in differing_fields(*both)})
    for row in rows:
        row["pairs_differ_in"] = fields
    notes = []
    if len(fields) > 1:
        notes.append(
            f"The paired models differ in {some(fields)}. Unless meta.{key} stands for all of "
            "that, the difference is not its effect: put the rest in their meta too."
        )
    if left := [model.label for group in groups for model in group.models if model.id not in used]:
        notes.append(
            f"Not in the paired difference, for want of one graded counterpart: {some(left)}."
        )
    return notes


def _by_questions(reader: Reader, options: Options) -> pyarrow.Table:
    """Return each model's scores for each value of the questions' column, or for each day."""
    versions, key = reader.versions(), options.key
    boards, schema = find_boards(reader, versions, options)
    graded = [board for board in boards if any(row["expected"] for row in board.rows)]
    if boards and not graded:
        raise InputError(f"--by {options.by} needs grades. Run the sweep with the mode 'single'.")
    rows: list[Row] = []
    elsewhere = []
    for shown, whole in (benches := by_bench(graded)):
        groups = by_column(reader, shown, key) if key else by_day(reader, shown)
        if groups.values == [None]:
            elsewhere.append(whole[0]["bench"])
            continue
        rows += parted(reader, shown, whole, groups)
    if graded and not rows:
        raise (
            unknown_column(reader, (shown for shown, _ in benches), key)
            if key
            else InputError(
                "no question has a day: only the conversations of logs do. "
                "To group by a column of dates, use --by question.COLUMN."
            )
        )
    for row in rows if elsewhere else ():
        row["notes"] = [*row["notes"], f"Left out, for want of {options.by}: {some(elsewhere)}."]
    values = [row.pop("value") for row in rows]
    column = _as_column(values) if key else pyarrow.array(values, pyarrow.date32())
    names = {"key": _TEXT, "value": column.type} if key else {"day": column.type}
    table = as_table([row | {"key": key} for row in rows], schema, **names)
    return table.set_column(table.column_names.index(name := [*names][-1]), name, column)


def parted(reader: Reader, shown: Selection, whole: Sequence[Row], groups: Groups) -> list[Row]:
    """Split the rows of one bench's leaderboard by the groups of its questions."""
    names = "bench", "judge", "model", *_ABOUT
    about = {
        (row["judge_id"], row["model_id"]): {name: row[name] for name in names}
        for row in whole
        if row["expected"]
    }
    scales = {(id_, own["scale_min"], own["scale_max"]) for (id_, _), own in about.items()}
    judges, lows, highs = map(list, zip(*scales, strict=True))
    ids = shown._asdict() | groups.parts._asdict() | {"models": [*{id_ for _, id_ in about}]}
    rows = [
        own | row | {"value": groups.values[int(row["part"])]}
        for row in reader.dicts("leaderboard.parted", **ids, judges=judges, lows=lows, highs=highs)
        if (own := about.get((row["judge_id"], row["model_id"])))
    ]
    add_passes(reader, reader.versions(), rows, shown, "all", groups.parts)
    return sorted(rows, key=itemgetter("judge"))


def _as_column(values: Sequence[object]) -> pyarrow.Array:
    """Keep the values' type. A column has only one, so values of several become text."""
    kinds = {type(value) for value in values if value is not None}
    if kinds in ({bool}, {int}, {float}, {int, float}):
        with suppress(OverflowError, pyarrow.ArrowInvalid):
            return pyarrow.array(values)
    texts = (
        v if v is None or isinstance(v, str) else json.dumps(v, ensure_ascii=False) for v in values
    )
    return pyarrow.array(texts, _TEXT)


def _judged(
    reader: Reader, versions: Versions, options: Options
) -> Iterator[tuple[Board, Pairing]]:
    """Yield the boards of judges. Voters give no grades, and their votes are not paired."""
    for board in find_boards(reader, versions, options)[0]:
        if judge := versions.by_id.get(board.rows[0]["judge_id"]):
            yield board, Pairing(reader, versions.by_id[board.shown.bench], judge, board.shown)


_BY_KEY: dict[str, Callable[[Reader, Options], pyarrow.Table]] = {
    "meta": _by_meta,
    "question": _by_questions,
    "day": _by_questions,
}
"""The groupings that are not a slice of the leaderboard."""
