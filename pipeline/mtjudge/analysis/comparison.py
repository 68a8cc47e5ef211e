"""Two models, paired by question."""

from dataclasses import dataclass

from mtjudge.analysis.paired import Row, detectable, differences, p_value
from mtjudge.analysis.scope import scale_of
from mtjudge.config.definitions import BenchDefinition, Definition, Imported
from mtjudge.config.versions import Version
from mtjudge.config.versions import differences as edits
from mtjudge.store.reader import Reader

_REGRESSIONS_SHOWN = 5

# What the two can be paired on, best first. Against each other, an even match is worth a half.
_PAIRS = {
    "grades": """
        select
            judge_id, question_key, turn, old.score as old, new.score as new,
            1 as old_weight, 1 as new_weight
        from _store.results as old
        join _store.results as new using (judge_id, question_key, turn)
        where old.model_id = $old and new.model_id = $new
            and old.score is not null and new.score is not null""",
    "matches": """
        select
            judge_id, question_key, turn, 0.5::double as old, {new} as new,
            1 as old_weight, {new_weight} as new_weight
        from _store.outcomes as new
        where model_id = $new and opponent_id = $old""",
    "shared opponents": """
        select
            judge_id, question_key, turn, {old} as old, {new} as new,
            {old_weight} as old_weight, {new_weight} as new_weight
        from _store.outcomes as old
        join _store.outcomes as new using (judge_id, question_key, turn, opponent_id)
        where old.model_id = $old and new.model_id = $new""",
}
# Values whose plain mean is the weighted mean, and whose spread gives its error (the delta method).
_BY_PART = """
select
    part, question_key, turn,
    old_mean + (old - old_mean) * old_weight / avg(old_weight) over parts as old,
    new_mean + (new - new_mean) * new_weight / avg(new_weight) over parts as new
from (
    select
        *, sum(old * old_weight) over parts / sum(old_weight) over parts as old_mean,
        sum(new * new_weight) over parts / sum(new_weight) over parts as new_mean
    from ({pairs}) join _store.slices using (question_key, turn)
    where bench_id = $bench and judge_id = $judge and slice = $slice
    window parts as (partition by part)
)
window parts as (partition by part)
"""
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

    @property
    def is_weighted(self) -> bool:
        assert isinstance(self.bench.definition, BenchDefinition)
        return self.basis != "grades" and self.bench.definition.defaults.weighted

    def rows(self, slice_: str) -> list[Row]:
        """One for each part of the slice, also where the two share nothing in it."""
        pairs = _BY_PART.format(pairs=self._pairs)
        ids = self._ids | {"slice": slice_}
        method = {"span": self.span, "headline": self.basis == "grades" and slice_ != "turn"}
        found = {r["part"]: r for r in self.reader.dicts(differences(pairs, "part"), ids | method)}
        rows = []
        for part, expected in self.reader.rows(_EXPECTED, ids):
            row = found.get(part, {"part": part, "questions": 0, "turns": 0})
            if row["questions"]:
                row["p_value"] = p_value(row, self.span)
                row["detectable"] = detectable(row)
            rows.append(row | {"expected": expected})
        return rows

    def regressions(self) -> list[Row]:
        query = f"""
            select question_id, turn, category, avg(old) as old_value, avg(new) as new_value
            from ({self._pairs})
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
    def _pairs(self) -> str:
        value, weight = (
            ("{0}.weighted / {0}.weight", "{0}.weight") if self.is_weighted else ("{0}.points", "1")
        )
        return _PAIRS[self.basis].format(
            old=value.format("old"),
            new=value.format("new"),
            old_weight=weight.format("old"),
            new_weight=weight.format("new"),
        )

    @property
    def _ids(self) -> dict[str, object]:
        return {name: getattr(self, name).id for name in ("bench", "judge", "old", "new")}
