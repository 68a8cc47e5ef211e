"""The warnings and notes beside one judge's leaderboard. Each is given only where it applies."""

from collections.abc import Iterable, Iterator, Sequence

from mtjudge.analysis.ratings.ranks import NEARLY_ALL
from mtjudge.analysis.selection import Selection
from mtjudge.analysis.significance import Row
from mtjudge.config.definitions import BenchDefaults, Definition, Imported, ModelDefinition
from mtjudge.config.versions import Version, Versions
from mtjudge.errors import some
from mtjudge.store.reader import Reader

Warnings = Iterator[tuple[str, Sequence[Row]]]
"""Each is a line of text, and the rows that it is about."""

ONE_ORDER = (
    "Each match was played in one order. Do not set these figures beside those of both orders, "
    "which lie closer together."
)
_SATURATED_SHARE_OF_SCALE = 8 / 9  # On a scale from 1 to 10, this is 9.
_MANY_CUT_OFF = 0.1
_PROVIDERS_TOOLS = "tools", "web_search_options"


def warnings(reader: Reader, versions: Versions, board: list[Row], shown: Selection) -> Warnings:
    """Yield the warnings about rows that have been ranked."""
    judge = versions.by_id.get(board[0]["judge_id"])
    # Where there is a mark to pass, it is good news that every model does.
    if judge and getattr(judge.definition, "pass_mark", None) is None:
        yield from _saturation(board)
    yield from _uneven_coverage(reader, board, shown)
    if cut := [row for row in board if row["cut_off_share"] >= _MANY_CUT_OFF]:
        shares = some([f"{row['cut_off_share']:.0%} of {row['model']}'s" for row in cut], 4)
        imported = all(isinstance(versions.by_id[r["model_id"]].definition, Imported) for r in cut)
        advice = "" if imported else " Raise 'max_tokens' in params."
        if any(getattr(versions.by_id[r["model_id"]].definition, "run_tools", None) for r in cut):
            advice = " Raise 'max_steps', or 'max_tokens' in params."
        yield f"Many answers were cut off: {shares}.{advice}", cut
    rated = [row for row in board if row["rating"] is not None]
    if noted := [row for row in rated if row["rating_note"]]:
        named = some([f"{row['model']} is {row['rating_note']}" for row in noted], 4)
        yield f"{named}. Such a rating has no finite best fit, so one tie is added.", noted
    if len(numbers := sorted({row["rating_group"] for row in rated})) > 1:
        groups = (some([r["model"] for r in rated if r["rating_group"] == n], 4) for n in numbers)
        yield f"These groups never met, and cannot be compared: {' | '.join(groups)}.", rated


def _saturation(board: Sequence[Row]) -> Warnings:
    top = [row for row in board if row["expected"]][:2]
    if len(top) == 2 and top[0]["score_ahead_of_next"] is False:
        low, high = top[1]["scale_min"], top[1]["scale_max"]
        if top[1]["score"] > (ceiling := low + _SATURATED_SHARE_OF_SCALE * (high - low)):
            pairwise = "" if all(row["matches_expected"] for row in top) else "a pairwise mode, or "
            yield (
                f"{top[0]['model']} and {top[1]['model']} are above {ceiling:.3g} and cannot be "
                f"told apart: these questions are too easy for them. Try {pairwise}a harder bench.",
                top,
            )


def _uneven_coverage(reader: Reader, board: Sequence[Row], shown: Selection) -> Warnings:
    if len(board) < 2:
        return
    one, basis = ("grade", "grades") if any(r["expected"] for r in board) else ("match", "matches")
    ids = shown._asdict() | {"judge": board[0]["judge_id"], "basis": basis}
    found = list(reader.rows("warnings.model_coverage", **ids))
    short = {id_: f"{own:,} of {of:,}" for id_, own, of in found if own < NEARLY_ALL * of}
    if basis == "matches" and len(short) == len(found):
        return  # Sparse pairing leaves every model short, by design.
    if rows := [row for row in board if row["model_id"] in short]:
        named = some([f"{row['model']} has {short[row['model_id']]}" for row in rows], 4)
        yield (
            f"Coverage is uneven: of the turns where any model has a {one}, {named}. "
            "`mtjudge compare` uses only those that two models share.",
            rows,
        )


def partial_bench(
    reader: Reader, versions: Versions, shown: Selection, judge: int, size: int
) -> Iterator[str]:
    """Yield a note if fewer questions were asked for than the `size` of the bench."""
    asked = dict(reader.rows("warnings.questions_asked", **shown._asdict(), judge=judge))
    version = versions.by_id.get(judge)
    if version and asked and (where := getattr(version.definition, "where", None)):
        rule = " and ".join(f"{name} is {' or '.join(values)}" for name, values in where.items())
        count = max(asked.values())
        yield f"This judge is only for the rows where {rule}, here {count:,} of the {size:,}."
        return
    if len(counts := set(asked.values())) == 1:
        asked = {"figures": counts.pop()}
    for figures, count in asked.items():
        if count < size:
            yield f"For these {figures}, {count:,} of the {size:,} questions were asked for."


def without_tools(bench: BenchDefaults, models: Iterable[Version[Definition]]) -> Iterator[str]:
    """Yield a note on the chat models that have no tools, if the bench needs some."""
    bare = [
        version.name
        for version in (models if bench.needs_tools else ())
        if isinstance(own := version.definition, ModelDefinition)
        and not (own.source or own.http or own.run_tools)
        and own.params.keys().isdisjoint(_PROVIDERS_TOOLS)
    ]
    if bare:
        yield (
            f"Without tools: {some(sorted({*bare}))}. Most of these questions need some, so such a "
            "score is not comparable with an agent's."
        )


def hidden_versions(reader: Reader, bench: int, judge: int | None) -> Iterator[str]:
    """Yield a note if other versions have results here. `judge` is the one that the user named."""
    rows = reader.rows("warnings.hidden_versions", bench=bench, judge=judge)
    if hidden := [label for (label,) in rows]:
        yield f"Other versions are hidden: {some(hidden, 3)}. See `mtjudge results --all-versions`."
