"""Two models, paired by question."""

from dataclasses import dataclass

from mtjudge.analysis.missing_results import gaps_not_at_random
from mtjudge.analysis.scope import scale_of
from mtjudge.analysis.selection import select
from mtjudge.analysis.significance import Row, detectable, differences, p_value
from mtjudge.config.definitions import BenchDefinition, Definition, Imported
from mtjudge.config.versions import Version
from mtjudge.config.versions import differences as edits
from mtjudge.store.reader import Reader

_REGRESSIONS_SHOWN = 5

_ALIKE = """
select
    question_key, turn, old.value as old, new.value as new,
    old.weight as old_weight, new.weight as new_weight
from _store.marks as old
join _store.marks as new using (bench_id, judge_id, question_key, turn, opponent_id)
where bench_id = $bench and judge_id = $judge and old.model_id = $old and new.model_id = $new
"""
# What the two can be paired on, best first. Against each other, an even match is worth a half.
_PAIRS = {
    "grades": f"{_ALIKE} and opponent_id = 0",
    "matches": """
        select
            question_key, turn, 0.5::double as old, value as new,
            1 as old_weight, weight as new_weight
        from _store.marks
        where bench_id = $bench and judge_id = $judge and model_id = $new and opponent_id = $old""",
    "shared opponents": f"{_ALIKE} and opponent_id <> 0",
}
_BY_PART = """
select part, pairs.* from ({pairs}) as pairs join _store.slices using (question_key, turn)
where bench_id = $bench and slice = $slice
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
        pairs = _BY_PART.format(pairs=_PAIRS[self.basis])
        ids = self._ids | {"slice": slice_}
        method = {"span": self.span, "headline": self.basis == "grades" and slice_ != "turn"}
        found = {
            r["part"]: r for r in self.reader.sql_dicts(differences(pairs, "part"), ids | method)
        }
        rows = []
        for part, expected in self.reader.sql_rows(_EXPECTED, ids):
            row = found.get(part, {"part": part, "questions": 0, "turns": 0})
            if row["questions"]:
                row["p_value"] = p_value(row, self.span)
                row["detectable"] = detectable(row)
            rows.append(row | {"expected": expected})
        return rows

    def regressions(self) -> list[Row]:
        query = f"""
            select question_id, turn, category, avg(old) as old_value, avg(new) as new_value
            from ({_PAIRS[self.basis]})
            join _store.bench_turns using (question_key, turn)
            where bench_id = $bench
            group by all having new_value < old_value
            order by new_value - old_value, question_id, turn limit {_REGRESSIONS_SHOWN}"""
        return list(self.reader.sql_dicts(query, self._ids))

    def warnings(self) -> list[str]:
        """Pairing does not mend gaps that depend on the answers."""
        if self.basis == "shared opponents":
            return []
        both = select(self.reader, self.bench.id)._replace(model_ids=[self.old.id, self.new.id])
        kind = "grade" if self.basis == "grades" else "match"
        return list(gaps_not_at_random(self.reader, both, self.judge.id, kind))

    def changes(self) -> list[str]:
        """Nothing is known of how an imported model was made."""
        known = not any(isinstance(v.definition, Imported) for v in (self.old, self.new))
        return edits(self.old.definition, self.new.definition) if known else []

    @property
    def _ids(self) -> dict[str, object]:
        return {name: getattr(self, name).id for name in ("bench", "judge", "old", "new")}
