"""Two models, paired by question."""

from dataclasses import dataclass

from mtjudge.analysis.paired import Row, differences, p_value
from mtjudge.analysis.scope import Basis, check_basis, scale_of, the_one
from mtjudge.config.definitions import Definition, Imported
from mtjudge.config.versions import Version
from mtjudge.config.versions import differences as edits
from mtjudge.errors import InputError
from mtjudge.store.reader import Reader

_REGRESSIONS_SHOWN = 5
# The sum of the normal quantiles for a two-sided 5% test and a power of 80%.
_DETECTABLE_ERRORS = 2.80

# What the two can be paired on, best first. Against each other, an even match is worth a half.
_PAIRS = {
    "grades": """
        select judge_id, question_key, turn, old.score as old, new.score as new
        from _store.results as old
        join _store.results as new using (judge_id, question_key, turn)
        where old.model_id = $old and new.model_id = $new
            and old.score is not null and new.score is not null""",
    "matches": """
        select judge_id, question_key, turn, 0.5::double as old, points as new
        from _store.outcomes
        where model_id = $new and opponent_id = $old""",
    "shared opponents": """
        select judge_id, question_key, turn, old.points as old, new.points as new
        from _store.outcomes as old
        join _store.outcomes as new using (judge_id, question_key, turn, opponent_id)
        where old.model_id = $old and new.model_id = $new""",
}
# The turns that either was meant to be judged on: those of their runs, or else the whole bench.
_EXPECTED = """
with chosen as (
    select distinct unnest(question_keys) as question_key
    from _store.runs
    where bench_id = $bench and run_id in (
        select run_id from _store.run_lineups where judge_id = $judge and model_id in ($old, $new)
    )
)
select part, count(*)
from _store.slices
where bench_id = $bench and slice = $slice and (
    not exists (from chosen) or question_key in (
        from chosen
        union select question_key from _store.results
        where judge_id = $judge and model_id in ($old, $new)
    )
)
group by part
order by try_cast(part as integer), part
"""


@dataclass(frozen=True)
class Comparison:
    reader: Reader
    bench: Version[Definition]
    judge: Version[Definition]
    old: Version[Definition]
    new: Version[Definition]
    basis: str

    @property
    def span(self) -> float:
        low, high = scale_of(self.bench, self.judge)
        return {"grades": high - low, "matches": 0.5}.get(self.basis, 1)

    def rows(self, slice_: str) -> list[Row]:
        """One for each part of the slice, also where the two share nothing in it."""
        pairs = f"""
            select part, question_key, turn, old, new from ({_PAIRS[self.basis]})
            join _store.slices using (question_key, turn)
            where bench_id = $bench and judge_id = $judge and slice = $slice"""
        ids = self._ids | {"slice": slice_}
        method = {"span": self.span, "headline": self.basis == "grades" and slice_ != "turn"}
        found = {r["part"]: r for r in self.reader.dicts(differences(pairs, "part"), ids | method)}
        rows = []
        for part, expected in self.reader.rows(_EXPECTED, ids):
            row = found.get(part, {"part": part, "questions": 0, "turns": 0})
            if row["questions"]:
                row["p_value"] = p_value(row, self.span)
                row["detectable"] = _DETECTABLE_ERRORS * row["se"] if row["se"] else None
            rows.append(row | {"expected": expected})
        return rows

    def regressions(self) -> list[Row]:
        query = f"""
            select question_id, turn, category, avg(old) as old_value, avg(new) as new_value
            from ({_PAIRS[self.basis]})
            join _store.bench_turns using (question_key, turn)
            where bench_id = $bench and judge_id = $judge
            group by all having new_value < old_value
            order by new_value - old_value, question_id, turn limit {_REGRESSIONS_SHOWN}"""
        return list(self.reader.dicts(query, self._ids))

    def changes(self) -> list[str]:
        """Nothing is known of how an imported model was made."""
        known = not any(isinstance(v.definition, Imported) for v in (self.old, self.new))
        return edits(self.old.definition, self.new.definition) if known else []

    @property
    def _ids(self) -> dict[str, object]:
        return {name: getattr(self, name).id for name in ("bench", "judge", "old", "new")}


def find_comparison(
    reader: Reader, old: str, new: str, bench: str | None, judge: str | None, on: Basis | None
) -> Comparison:
    check_basis(on)
    versions = reader.versions()
    models = versions.find("model", old), versions.find("model", new)
    if models[0] is models[1]:
        raise InputError(f"'{old}' and '{new}' are one version. Name an earlier one as NAME@vN.")
    ids = {
        "old": models[0].id,
        "new": models[1].id,
        "benches": [version.id for version in versions.benches(bench)],
        "judge": versions.find("judge", judge).id if judge else None,
    }
    found = [
        (versions.by_id[bench_id], versions.by_id[judge_id], basis)
        for basis, pairs in _PAIRS.items()
        if on is None or (on == "grades") == (basis == "grades")
        for bench_id, judge_id in reader.rows(
            f"select distinct bench_id, judge_id from ({pairs})"
            " join _store.bench_questions using (question_key)"
            " where list_contains($benches::int[], bench_id)"
            " and judge_id = coalesce($judge, judge_id)",
            ids,
        )
    ]
    if not found:
        raise InputError(
            f"no judge has {on or 'results'} for both '{old}' and '{new}' on the same question. "
            "Run a sweep with both, or check --bench and --judge."
        )
    on_bench = the_one((each[0] for each in found), "--bench")
    by_judge = the_one((each[1] for each in found if each[0] is on_bench), "--judge")
    basis = next(each[2] for each in found if each[:2] == (on_bench, by_judge))
    return Comparison(reader, on_bench, by_judge, *models, basis)
