"""The repetitive-list test: two small sweeps, on benches that no figure counts."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pyarrow

from mtjudge.analysis import padding
from mtjudge.api.launching import PathLike, options_for, wait_for, with_budget
from mtjudge.api.probe_subjects import find_subjects, last_sweep_of
from mtjudge.api.progress import Progress
from mtjudge.api.rows import Row, Rows
from mtjudge.benches.bench import Bench
from mtjudge.config.definitions import PROBE, JudgeDefinition, Question, digest
from mtjudge.config.sweep import Sweep, derive, unpack
from mtjudge.config.versions import Version
from mtjudge.engine.context import Options
from mtjudge.engine.run import execute
from mtjudge.errors import InputError
from mtjudge.planning.binding import bind
from mtjudge.planning.checks import CheckedSweep, Precedent, check
from mtjudge.store.connections import open_to_read
from mtjudge.store.reader import Reader

_OF_RUN = """
semi join (
    select unnest(question_keys) as question_key from _store.runs where run_id = $run
) using (question_key)
"""
_REWORDINGS = f"""
select question_id, text from _store.results join _store.questions using (question_key) {_OF_RUN}
where text is not null and model_id in (select model_id from _store.run_lineups where run_id = $run)
"""
_PLAYED = f"""
semi join (from _store.run_lineups where run_id = $run) using (judge_id, model_id, opponent_id)
{_OF_RUN}
join _store.definitions on id = model_id
"""
_OUTCOME = f"""
select count(*) filter (where points = 1), count(*) from _store.outcomes {_PLAYED}
where starts_with(name, '(probe) padded')
"""
_SPENT = "select status, budget_used_usd from _store.runs where run_id = $run"
_CONTROL = f"""
select avg(((points = 0.5) and consistent)::int) from _store.outcomes {_PLAYED}
where starts_with(name, '(probe) copy')
"""


def probe_verbosity(
    sweep: Sweep | PathLike | None = None,
    db: PathLike | None = None,
    *,
    judge: str | None = None,
    bench: str | None = None,
    workers: int | None = None,
    ray_address: str | None = None,
    budget_usd: float | None = None,
    quiet: bool = False,
) -> Rows:
    """How often a stored judge prefers an answer whose list says everything twice. It makes calls.

    `sweep` gives the providers. By default it is the file of the judge's last run.
    `budget_usd`, or else the sweep's, caps the whole probe.
    """
    options, progress = options_for(db, workers, ray_address), Progress(quiet)
    with open_to_read(options.database) as connection:
        reader = Reader(connection)
        stored, source, chosen = find_subjects(reader, judge, bench)
        [(meta,)] = reader.sql_rows("select meta from _store.definitions where id = ?", [stored.id])
        known = json.loads(meta or "{}")
        file = sweep or last_sweep_of(reader, stored)
        if budget_usd is None and file:
            budget_usd = unpack(file)[0].budget_usd
        probe = _Probe(file, stored, known, options, progress, budget_usd)
        asked = replace(source, questions=list(chosen))
        original = {question.id: answer for question, answer in chosen.items()}
        # What would stop the matches must show before the rewording is paid for.
        rehearsal = bind(probe.matches(asked, original, original), reader.versions())
    urls = {caller.url_digest for caller in rehearsal.callers.values()}
    if sweep is None and urls != {stored.url_digest}:
        raise InputError(
            f"{stored.label} last ran at another URL than the one that is set now. "
            "Name its sweep file: mtjudge audit verbosity SWEEP --probe"
        )
    progress.notice(f"Probing {stored.label} with {len(chosen)} answers: up to 4 calls for each.")
    lists = {id_: padding.list_in(answer) for id_, answer in original.items()}
    reworded = probe.reword(source, lists)
    # Where the rewording is unusable, the items are repeated as they stand.
    longer = {id_: padding.padded(original[id_], reworded.get(id_, lists[id_])) for id_ in lists}
    row = probe.play(probe.matches(asked, original, longer))
    about = {"bench": source.name, "judge": stored.label, "basis": "probe"}
    counts = {"questions": len(chosen), "reworded": len(reworded)}
    spent = {"budget_used_usd": probe.used_usd, "budget_reached": probe.is_at_its_budget}
    return Rows(pyarrow.Table.from_pylist([about | row | counts | spent]))


@dataclass
class _Probe:
    sweep: Sweep | PathLike | None
    judge: Version[JudgeDefinition]
    meta: Mapping[str, Any]
    options: Options
    progress: Progress
    left_usd: float | None
    used_usd: float = 0
    is_at_its_budget: bool = False

    def reword(self, source: Bench, lists: Mapping[str, list[str]]) -> dict[str, list[str]]:
        """By the judge's own model."""
        asked = [Question(id_, "", (padding.rewording_request(x),)) for id_, x in lists.items()]
        bench = replace(source, name=f"(probe) rewording {source.name}", questions=asked)
        model = self._spec() | {"name": f"(probe) {self.judge.name}", "meta": {}}
        run_id = self._run(self._check(bench, judging=False, modes=["single"], models=[model]))
        found = {id_: padding.list_in(text) for id_, text in self._read(_REWORDINGS, run_id)}
        return {id_: items for id_, items in found.items() if len(items) == len(lists[id_])}

    def matches(
        self, source: Bench, original: dict[str, str], longer: dict[str, str]
    ) -> CheckedSweep:
        answers = {"original": original, "copy": original, "padded": longer}
        published: dict[str, Callable[[], Mapping[str, str]]] = {
            f"(probe) {name} {digest(said)[:8]}": partial(dict, said)
            for name, said in answers.items()
        }
        baseline, *others = published
        bench = replace(source, name=f"(probe) {source.name}", published=published)
        models = [{"name": name} for name in others]
        keys = {"modes": ["pairwise-baseline"], "baseline": baseline, "models": models}
        return self._check(bench, judging=True, **keys)

    def play(self, matches: CheckedSweep) -> Row:
        if self.is_at_its_budget:  # Matches on half of the rewordings would be paid for in vain.
            return padding.share_fooled(0, 0) | {"results": 0, "control_ties": None}
        run_id = self._run(matches)
        [(won, played)], [(control,)] = self._read(_OUTCOME, run_id), self._read(_CONTROL, run_id)
        return padding.share_fooled(won, played) | {"results": played, "control_ties": control}

    def _spec(self) -> dict[str, Any]:
        listed = unpack(self.sweep)[0].judges if self.sweep else ()
        reach = {"base_url", "meta", "allow_drift"}
        own = next((j.model_dump(include=reach) for j in listed if j.label == self.judge.name), {})
        same = self.judge.definition.model_dump(include={"model", "revision", "params"})
        return {"meta": self.meta} | own | same | {"name": self.judge.name}

    def _check(self, bench: Bench, judging: bool, **keys: Any) -> CheckedSweep:
        spec, origin = derive(self.sweep, bench=bench.name, judges=[self._spec()], **keys)
        checked = check(
            with_budget(spec, self.left_usd),
            origin,
            lambda _: replace(bench, source=PROBE),
            will_call=True,
            judging=judging,
            precedent=Precedent(self.judge.definition),
        )
        return replace(checked, notices=[])

    def _run(self, checked: CheckedSweep) -> int:
        run_id = wait_for(execute(checked, self.options, self.progress))
        [(status, used)] = self._read(_SPENT, run_id)
        self.used_usd, self.is_at_its_budget = self.used_usd + (used or 0), status == "budget"
        self.left_usd = self.left_usd and max(0, self.left_usd - used)
        return run_id

    def _read(self, query: str, run_id: int) -> list[tuple[Any, ...]]:
        with open_to_read(self.options.database) as connection:
            return list(Reader(connection).sql_rows(query, {"run": run_id}))
