"""The score of each measurement of a model, over time."""

from collections.abc import Sequence

import pyarrow

from mtjudge.analysis.selection import is_matched
from mtjudge.api.reading.leaderboard import Options
from mtjudge.api.reading.status import find_run
from mtjudge.config.definitions import Definition, Kind
from mtjudge.config.versions import Version, Versions
from mtjudge.errors import InputError, refuse, suggest
from mtjudge.store.reader import Reader


def score_history(reader: Reader, options: Options) -> pyarrow.Table:
    """A history spans every version of a model. A run chooses the bench, judges and names."""
    others = options.by, options.against, options.worst, options.style_control
    if any(others) or options.without_wrong_references:
        raise InputError("--history goes only with -m, --run, --bench, --judge and --all-versions.")
    versions, run = reader.versions(), options.run
    of_run = set[int]()
    if run is not None:
        of_run = {id_ for (id_,) in reader.rows("history.ids_of_run", run=find_run(reader, run))}

    def labels(kind: Kind, named: str | None) -> list[str]:
        if named:
            return [versions.find(kind, named).label]
        shown = versions.shown(kind)
        if of_run:
            return [v.label for v in shown if v.id in of_run]
        return [v.label for v in shown if v.is_current or options.all_versions]

    names = {v.name for v in versions.by_id.values() if v.kind == "model" and v.id in of_run}
    models = [v for v in versions.shown("model") if not of_run or v.name in names]
    return reader.table(
        "history.scores",
        benches=labels("bench", options.bench),
        judges=labels("judge", options.judge),
        models=_measurements(versions, models, options.models),
    )


def _measurements(
    versions: Versions, models: Sequence[Version[Definition]], patterns: Sequence[str]
) -> list[str]:
    """Return the labels of the measurements that match, or whose version does."""
    made = [(model, each) for model in models for each in versions.measurements(model)]
    found = {
        pattern: [
            own.lasting_label
            for v, own in made
            if is_matched(v, pattern) or own.is_known_as(pattern)
        ]
        for pattern in patterns or ["*"]
    }
    known = sorted({model.name for model in models})
    refuse([f"no model matches '{p}'. {suggest(p, known)}" for p in patterns if not found[p]])
    return [label for labels in found.values() for label in labels]
