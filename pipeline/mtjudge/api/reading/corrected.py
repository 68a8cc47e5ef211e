"""Win rates corrected by random votes, or the reason that there are none."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pyarrow

from mtjudge.analysis.selection import find_models, no_matches
from mtjudge.api.reading.leaderboard import Options
from mtjudge.api.rows import Row
from mtjudge.display import counted
from mtjudge.errors import InputError
from mtjudge.store.reader import Reader

_LEFT_OUT = {
    "unknown": "with no record of being drawn at random (if they were, import their file with "
    "--random-votes)",
    "disputed": "cast where two judges differ",
    "outgrown": "drawn before the set of matches grew, or from only a part of it",
}
_REMEDY = "Draw random votes with `mtjudge ballots` or `mtjudge serve`."


def corrected_win_rates(reader: Reader, options: Options, other_table: bool) -> pyarrow.Table:
    """Return the view's rows. Their `notes` say which votes and judges were left out, and why."""
    if other_table or replace(options, bench=None, judge=None, models=()) != Options():
        raise InputError("--corrected goes only with -m, --bench and --judge.")
    versions = reader.versions()
    benches = [bench.label for bench in versions.benches(options.bench)]
    boards = list(reader.dicts("corrected.standings", benches=benches))
    if named := options.judge:
        own = [board for board in boards if board["judge"] in (named, f"{named} (votes)")]
        boards = own or [b for b in boards if b["judge"] == versions.find("judge", named).label]
    else:
        earlier = {judge.label for judge in versions.shown("judge") if not judge.is_current}
        boards = [board for board in boards if board["judge"] not in earlier]
    if not boards:
        raise InputError(
            no_matches(versions.benches(options.bench))
            or "votes correct the win rates of matches among current models, and there are none. "
            "Grades and AlpacaEval's figures cannot be corrected. Run a sweep in a pairwise mode."
        )
    refused = [_refusal(board) for board in boards if not board["random"]]
    if len(refused) == len(boards):
        raise InputError("\n".join([*refused, _REMEDY]))
    notes = {(board["bench"], board["judge"]): [*_left_out(board), *refused] for board in boards}
    models = {model.label for model in find_models(reader, options.models, 0, all_versions=False)}
    table = reader.table("corrected.win_rates", benches=benches)
    rows = [
        row | {"notes": notes[row["bench"], row["judge"]]}
        for row in table.to_pylist()
        if (row["bench"], row["judge"]) in notes and (row["model"] in models or not options.models)
    ]
    schema = table.schema.append(pyarrow.field("notes", pyarrow.list_(pyarrow.string())))
    return pyarrow.Table.from_pylist(rows, schema)


def corrections(reader: Reader) -> Iterator[Row]:
    """Yield each judge's corrected rows or their refusal, on the benches that have votes."""
    voted = {bench for bench, _ in reader.rows("ratings.voter_groups")}
    if not (benches := [b.label for b in reader.versions().benches(None) if b.id in voted]):
        return
    rates = list(reader.dicts("corrected.win_rates", benches=benches))
    for board in list(reader.dicts("corrected.standings", benches=benches)):
        about = {name: board[name] for name in ("bench", "judge")}
        if board["random"]:
            rows = [row for row in rates if about.items() <= row.items()]
            yield about | {"rows": rows, "notes": [*remarks_on(rows), *_left_out(board)]}
        else:
            yield about | {"rows": [], "notes": [f"{_refusal(board)} {_REMEDY}"]}


def remarks_on(rows: Sequence[Row]) -> Iterator[str]:
    shown = [row for row in rows if row["win_rate"] is not None]
    needed = [row["votes_to_halve"] for row in shown if row["votes_to_halve"]]
    if needed:
        which = "the intervals" if len(needed) == len(shown) else f"{len(needed)} of the intervals"
        yield f"About {max(needed):,} more votes, on all models together, would halve {which}."
    if stuck := [row for row in shown if not row["votes_to_halve"]]:
        left = max(row["narrowest"] for row in stuck)
        voted = sum(row["voted"] for row in stuck) == sum(row["matches"] for row in stuck)
        now = "every match has a vote"
        later = f"a vote on every match would leave up to {left:.0%} of the interval"
        yield (
            f"For {counted(len(stuck), 'model')}, {now if voted else later}. Halving the "
            "width takes about four times the questions, and "
            f"{4 * stuck[0]['all_voted']:,} votes drawn afresh."
        )
    if len(shown) < len(rows):
        yield "A model needs votes on at least ten questions before it gets a figure."
    if any(row["skipped"] or row["unfilled"] for row in rows):
        yield "The figures hold only if the ballots that got no vote are like the others."


def _left_out(board: Row) -> list[str]:
    return [
        f"Left out: {counted(board[standing], 'vote')} {why}."
        for standing, why in _LEFT_OUT.items()
        if board[standing]
    ]


def _refusal(board: Row) -> str:
    start = f"{board['judge']} on {board['bench']} cannot be corrected"
    return " ".join(
        [f"{start}: it has no votes drawn at random from its matches.", *_left_out(board)]
    )
