"""The table of `results --across`: each model's headline figure on every bench, side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, groupby
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import pyarrow

from mtjudge.analysis.against import Pairing, mark_ties
from mtjudge.analysis.length_controlled import lc_notes
from mtjudge.analysis.selection import find_models, select
from mtjudge.analysis.warnings import without_tools
from mtjudge.api.reading.leaderboard import Options, method_of
from mtjudge.api.rows import Row
from mtjudge.config.definitions import BenchDefinition, Definition, Imported
from mtjudge.config.versions import Version, Versions
from mtjudge.errors import InputError, some
from mtjudge.store.reader import Reader, reading
from mtjudge.store.unlocked import repeated_if_changed

FEWEST_SHARED = 3
"""Two models are in the same order on two benches half the time, by chance alone."""

_NUMBER, _WHOLE, _TEXT = pyarrow.float64(), pyarrow.int64(), pyarrow.string()
_OF_A_CELL = {
    **dict.fromkeys(("value", "ci_low", "ci_high"), _NUMBER),
    **dict.fromkeys(("counted", "expected", "questions"), _WHOLE),
    **dict.fromkeys(("figure", "version"), _TEXT),
    "tied_with_best": pyarrow.bool_(),
}
_PAIRED = "score", "win_rate", "weighted_win_rate"
"""The figures that are means over questions, so that two models can be paired on them."""


class Headline(NamedTuple):
    """One judge's figures on one bench."""

    bench: str
    judge: str
    figure: str
    cells: dict[str, Row]
    """Each model's figure, with its interval and what it rests on."""

    @property
    def name(self) -> str:
        return f"{self.bench}/{self.judge}"

    @property
    def values(self) -> dict[str, float]:
        """Rounded, so that the order in which a mean was summed breaks no tie."""
        return {m: round(c["value"], 9) for m, c in self.cells.items() if c["value"] is not None}


class Agreement(NamedTuple):
    one: Headline
    other: Headline
    shared: int
    tau: float | None


@dataclass(frozen=True)
class Across:
    headlines: list[Headline]
    agreements: list[Agreement]
    warnings: list[str]
    notes: list[str]

    @property
    def models(self) -> list[str]:
        return sorted({model for headline in self.headlines for model in headline.cells})

    def table(self) -> pyarrow.Table:
        """A column's name always has the judge, so that a second judge renames none."""
        models = self.models
        columns = {"model": pyarrow.array(models, _TEXT)}
        for headline in self.headlines:
            for field, kind in _OF_A_CELL.items():
                cells = [headline.cells.get(model, {}).get(field) for model in models]
                columns[f"{headline.name}:{field}"] = pyarrow.array(cells, kind)
        for one, other, shared, tau in self.agreements:
            columns[f"{one.name}:tau:{other.name}"] = pyarrow.array([tau] * len(models), _NUMBER)
            columns[f"{one.name}:shared:{other.name}"] = pyarrow.array([shared] * len(models))
        for name, lines in (("warnings", self.warnings), ("notes", self.notes)):
            columns[name] = pyarrow.array([lines] * len(models), pyarrow.list_(_TEXT))
        return pyarrow.table(columns)


@repeated_if_changed
def across_benches(db: Path, options: Options, history: bool = False) -> Across:
    if history or replace(options, models=(), all_versions=False) != Options():
        raise InputError("--across goes only with -m and --all-versions.")
    with reading(db) as reader:
        return side_by_side(reader, options)


def side_by_side(reader: Reader, options: Options) -> Across:
    versions = reader.versions()
    chosen = find_models(reader, options.models, 0, options.all_versions)
    names = {version.name for version in chosen}
    found = [
        row
        for row in reader.dicts("leaderboard.headlines")
        if versions.by_id[row["model_id"]].name in names
    ]
    pools = None, "all" if options.all_versions else "current"
    pooled = [row for row in found if row["pool"] in pools]
    shown = list(_shown(versions, pooled, {v.id for v in chosen}, options.all_versions))
    headlines = [
        Headline(bench, judge, figure, {row["model"]: row for row in rows})
        for (bench, judge, figure), rows in groupby(shown, itemgetter("bench", "judge", "figure"))
    ]
    warnings = [line for each in headlines for line in _close_leaders(reader, versions, each)]
    notes = [*_caveats(reader, versions, shown), *_version_notes(versions, found, shown)]
    notes += (f"{h.name}: {line}" for h in headlines for line in lc_notes([*h.cells.values()]))
    pairs = [(a, b) for a, b in combinations(headlines, 2) if a.bench != b.bench]
    return Across(headlines, [agreement(*pair) for pair in pairs], warnings, notes)


def _shown(
    versions: Versions, found: Sequence[Row], chosen: set[int], all_versions: bool
) -> Iterator[Row]:
    """Yield the figures of current versions, or with `all_versions` those of each that matches.

    An imported model and a called one are never the same version, though they share a name. So
    where the current version has no figure, the last version of the other sort stands in.
    """
    if all_versions:
        yield from (row for row in found if row["model_id"] in chosen)
        return
    stands_for: dict[int, Version[Definition]] = {}
    for model in (versions.by_id[id_] for id_ in chosen):
        is_imported = isinstance(model.definition, Imported)
        named = versions.named("model", model.name)
        others = [v.id for v in named if isinstance(v.definition, Imported) != is_imported]
        stands_for |= {max(others): model} if others else {}
    held = {(row["bench_id"], row["judge_id"], row["model_id"]) for row in found}
    for row in found:
        column = row["bench_id"], row["judge_id"]
        if not all(versions.by_id[id_].is_current for id_ in column):
            continue
        if row["model_id"] in chosen:
            yield row
        elif (current := stands_for.get(row["model_id"])) and (*column, current.id) not in held:
            yield row | {"model": current.label}


def _version_notes(versions: Versions, found: Sequence[Row], shown: Sequence[Row]) -> Iterator[str]:
    if others := sorted({row["version"] for row in shown if row["version"] != row["model"]}):
        yield (
            "Some rows join imported results with those of a run, by the model's name alone. "
            f"They include {some(others)}."
        )

    def names(row: Row) -> tuple[str, ...]:
        return tuple(versions.by_id[row[id_]].name for id_ in ("bench_id", "judge_id", "model_id"))

    if {*map(names, found)} - {*map(names, shown)}:
        yield "Other versions have figures that are missing here. Add --all-versions to see them."


def _caveats(reader: Reader, versions: Versions, shown: Sequence[Row]) -> list[str]:
    columns = dict.fromkeys((row["bench_id"], row["judge_id"]) for row in shown)
    methods = (method_of(reader, versions.by_id[b], versions.by_id[j]) for b, j in columns)
    caveats = list(dict.fromkeys(method.caveat for method in methods if method.caveat))
    for bench in (versions.by_id[id_] for id_ in dict.fromkeys(row["bench_id"] for row in shown)):
        assert isinstance(bench.definition, BenchDefinition)
        models = (versions.by_id[row["model_id"]] for row in shown if row["bench_id"] == bench.id)
        caveats += (f"{bench.label}: {n}" for n in without_tools(bench.definition.defaults, models))
    return caveats


def agreement(one: Headline, other: Headline) -> Agreement:
    """Return Kendall's tau-b over the models that both have. It is None if one ranks none apart."""
    from scipy.stats import kendalltau

    ours, theirs = one.values, other.values
    shared = [model for model in ours if model in theirs]
    sides = [[values[model] for model in shared] for values in (ours, theirs)]
    is_defined = len(shared) >= FEWEST_SHARED and all(len(set(side)) > 1 for side in sides)
    return Agreement(one, other, len(shared), float(kendalltau(*sides)[0]) if is_defined else None)


def _close_leaders(reader: Reader, versions: Versions, headline: Headline) -> Iterator[str]:
    """Add `tied_with_best` to the cells, and yield a warning if any but the first is."""
    values = headline.values
    ranked = [headline.cells[model] for model in sorted(values, key=lambda m: (-values[m], m))]
    if len(ranked) < 2:
        return
    best, *others = ranked
    gaps: dict[int, Row] = {row["model_id"]: {"delta": None} for row in others}
    if headline.figure in _PAIRED:
        bench, judge = versions.by_id[best["bench_id"]], versions.by_id[best["judge_id"]]
        shown = select(reader, bench.id)._replace(models=[row["model_id"] for row in ranked])
        gaps = Pairing(reader, bench, judge, shown).against(best["model_id"])
    mark_ties(ranked, gaps)
    paired = [row["model"] for row in others if row.get("tied_with_best")]
    unpaired = [row for row in others if "tied_with_best" not in row]
    for row in unpaired:
        has_ends = None not in (row["ci_high"], best["ci_low"])
        row["tied_with_best"] = not has_ends or row["ci_high"] >= best["ci_low"]
    overlapping = [row["model"] for row in unpaired if row["tied_with_best"]]
    for tied, how in ((paired, "paired by question"), (overlapping, "by their intervals")):
        if tied:
            yield (
                f"On {headline.bench}, judged by {headline.judge}, {best['model']} comes first, "
                f"but cannot be told from {some(tied)} ({how})."
            )
