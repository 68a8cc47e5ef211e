"""How a judge rates its own family, against how a rater from outside it does."""

import json
from collections.abc import Iterator

from mtjudge.analysis.scope import scale_of
from mtjudge.analysis.significance import UNWEIGHTED, Row, by_question, differences, summed
from mtjudge.config.definitions import Definition
from mtjudge.config.versions import Version, Versions
from mtjudge.judging.families import family_of
from mtjudge.store.reader import Reader

_OWN = "list_contains($own::int[], {})"
_GRADES = f"""
select model_id, question_key, turn, other.score * $stretch as old, its.score as new, {UNWEIGHTED}
from _store.results as its
join _store.results as other using (question_key, turn, model_id)
where its.judge_id = $judge and other.judge_id = $other
    and its.score is not null and other.score is not null
"""
# The family's lead over the other models on one question, so that a harsher judge shows no bias.
_LEAD = "avg({0} / {0}_n) filter (where own) - avg({0} / {0}_n) filter (where not own)"
_LEADS = f"""
select
    $other as against, stratum, max(turns) as turns, avg(old_n) as old_n, avg(new_n) as new_n,
    ({_LEAD.format("old")}) * avg(old_n) as old, ({_LEAD.format("new")}) * avg(new_n) as new
from (select *, {_OWN.format("model_id")} as own from ({by_question(_GRADES, "model_id")}))
group by question_key, stratum
having count(distinct own) = 2
"""
# The family's win rate against the other models, on the pairs that both raters saw.
_VERDICTS = f"""
with rates as materialized (
    select
        *, (if({_OWN.format("model_id")}, wins, losses) + ties / 2) / (wins + ties + losses) as rate
    from _store.opinions
    where bench_id = $bench and {_OWN.format("model_id")} <> {_OWN.format("opponent_id")}
)
select other.rater as against, question_key, turn, other.rate as old, its.rate as new, {UNWEIGHTED}
from rates as its
join rates as other using (question_key, turn, model_id, opponent_id)
where its.rater = $rater and list_contains($outsiders::varchar[], other.rater)
"""
_SHOWN = "select * exclude (effective) from ({}) order by against"


def self_preference(
    reader: Reader, versions: Versions, bench: Version[Definition]
) -> Iterator[Row]:
    families = {
        id_: family_of(json.loads(definition).get("model", name), json.loads(meta or "null"))
        for id_, name, definition, meta in reader.sql_rows(
            "select id, name, definition, meta from _store.definitions"
        )
    }
    raters = dict(
        reader.sql_rows(
            "select distinct rater, judge_id from _store.opinions where bench_id = ? order by all",
            [bench.id],
        )
    )
    kin = {rater: families[id_] if id_ else family_of(rater) for rater, id_ in raters.items()}
    graders = {r: versions.by_id[id_] for r, id_ in raters.items() if r.endswith(" (grades)")}
    models = [version for version in versions.by_id.values() if version.kind == "model"]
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
            pair = {"judge": graders[rater].id, "other": graders[other].id}
            scales = {"span": 2 * (high - low), "stretch": (high - low) / (their_high - their_low)}
            method = ids | pair | scales | {"headline": True}
            for row in reader.sql_dicts(_SHOWN.format(summed(_LEADS, "against")), method):
                yield about | {"basis": "grades"} | row | {"against": other}
        rest = [other for other in outsiders if not (rater in graders and other in graders)]
        query = _SHOWN.format(differences(_VERDICTS, "against"))
        method = ids | {"rater": rater, "outsiders": rest, "span": 1, "headline": False}
        for row in reader.sql_dicts(query, method):
            yield about | {"basis": "win rate"} | row
