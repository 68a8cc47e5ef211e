"""The audit of how a judge rates its own family of models, against how an outsider does."""

from collections.abc import Iterator

from mtjudge.analysis.selection import scale_of
from mtjudge.analysis.significance import Row
from mtjudge.config.definitions import Definition
from mtjudge.config.versions import Version, Versions
from mtjudge.providers.known_models import family_of
from mtjudge.store.reader import Reader


def self_preference(
    reader: Reader, versions: Versions, bench: Version[Definition]
) -> Iterator[Row]:
    families = {
        id_: family_of(getattr(version.definition, "model", version.name), version.meta)
        for id_, version in versions.by_id.items()
    }
    raters = dict(reader.rows("self_preference.raters", bench=bench.id))
    kin = {rater: families[id_] if id_ else family_of(rater) for rater, id_ in raters.items()}
    graders = {r: versions.by_id[id_] for r, id_ in raters.items() if r.endswith(" (grades)")}
    models = versions.shown("model")
    for rater, family in kin.items():
        own = [model for model in models if families[model.id] == family]
        outsiders = [other for other in raters if kin[other] != family]
        if not own or not outsiders:
            continue
        ids = {"bench": bench.id, "own": [model.id for model in own]}
        about = {"bench": bench.label, "judge": rater, "family": family}
        # Two graders are compared in points; any other two, by their verdicts.
        for other in (o for o in outsiders if rater in graders and o in graders):
            (low, high), (their_low, their_high) = (
                scale_of(bench, graders[each]) for each in (rater, other)
            )
            pair = {"judge": graders[rater].id, "other": graders[other].id, "against": other}
            scales = {"span": 2 * (high - low), "stretch": (high - low) / (their_high - their_low)}
            for row in reader.dicts("self_preference.grades", **ids, **pair, **scales):
                yield about | {"basis": "grades"} | row
        rest = [other for other in outsiders if not (rater in graders and other in graders)]
        for row in reader.dicts("self_preference.verdicts", **ids, rater=rater, outsiders=rest):
            yield about | {"basis": "win rate"} | row
