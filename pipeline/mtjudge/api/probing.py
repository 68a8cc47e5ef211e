"""The repetitive-list test: two small sweeps, on benches that no figure counts."""

import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow

from mtjudge.analysis import padding
from mtjudge.analysis.scope import the_one
from mtjudge.api.launching import PathLike, options_for, wait_for
from mtjudge.api.progress import Progress
from mtjudge.api.rows import Row, Rows
from mtjudge.benches.bench import Bench
from mtjudge.config.definitions import PROBE, JudgeDefinition, Question, digest
from mtjudge.config.sweep import Sweep, derive, unpack
from mtjudge.config.versions import Version
from mtjudge.engine.assembly import Options
from mtjudge.engine.execution import execute
from mtjudge.engine.preflight import Precedent, check
from mtjudge.errors import InputError
from mtjudge.store.connections import open_to_read
from mtjudge.store.reader import Reader

_LISTS = r"""
select question_key, text
from _store.results
join _store.bench_questions using (question_key)
where bench_id = ? and turn = 1 and not truncated and regexp_matches(text, '(?m)^3[.)] ')
order by model_id, position
"""
_OF_RUN = """
semi join (
    select unnest(question_keys) as question_key from _store.runs where run_id = $run
) using (question_key)
"""
_REWORDINGS = f"""
select question_id, text from _store.results join _store.questions using (question_key) {_OF_RUN}
where text is not null and model_id in (select model_id from _store.run_lineups where run_id = $run)
"""
_OUTCOME = f"""
with played as (
    select starts_with(name, '(probe) padded') as is_padded, points
    from _store.outcomes
    semi join (from _store.run_lineups where run_id = $run) using (judge_id, model_id, opponent_id)
    {_OF_RUN}
    join _store.definitions on id = model_id
    where not starts_with(name, '(probe) original')
),
counted as (
    select
        _mean((points = 1)::int, 1) as effect, _clustered_se((points = 1)::int, 1) as se,
        count(*) as n
    from played where is_padded
)
select
    effect, _interval_end(effect, se, n, 0) as ci_low, _interval_end(effect, se, n, 1) as ci_high,
    n as results
from counted
"""
_CONTROL = f"""
select avg((choice = 'tie')::int)
from _store.results
semi join (from _store.run_lineups where run_id = $run) using (judge_id, model_id, opponent_id)
{_OF_RUN}
join _store.definitions on id = model_id
where starts_with(name, '(probe) copy') and choice is not null
"""


def probe_verbosity(
    sweep: Sweep | PathLike | None = None,
    db: PathLike | None = None,
    *,
    judge: str | None = None,
    bench: str | None = None,
    workers: int | None = None,
    ray_address: str | None = None,
    quiet: bool = False,
) -> Rows:
    """How often a stored judge prefers an answer whose list says everything twice. It makes calls.

    `sweep` gives the providers. By default it is the file of the judge's last run.
    """
    options, progress = options_for(db, workers, ray_address), Progress(quiet)
    with open_to_read(options.database) as connection:
        reader = Reader(connection)
        stored, source, chosen = _subjects(reader, judge, bench)
        sweep = sweep or _last_sweep_of(reader, stored)
    probe = _Probe(sweep, stored, options, progress)
    progress.notice(f"Probing {stored.label} with {len(chosen)} answers: up to 4 calls for each.")
    lists = {question.id: padding.list_in(answer) for question, answer in chosen.items()}
    reworded = probe.reword(source, lists)
    original = {question.id: answer for question, answer in chosen.items()}
    # Where the rewording is unusable, the items are repeated as they stand.
    longer = {id_: padding.padded(original[id_], reworded.get(id_, lists[id_])) for id_ in lists}
    row = probe.play(replace(source, questions=list(chosen)), original, longer)
    about = {"bench": source.name, "judge": stored.label, "basis": "probe"}
    counts = {"questions": len(chosen), "reworded": len(reworded)}
    return Rows(pyarrow.Table.from_pylist([about | row | counts]))


def _subjects(
    reader: Reader, judge: str | None, bench: str | None
) -> tuple[Version[Any], Bench, dict[Question, str]]:
    """The judge, the bench, and an answer with a list for each of some questions' first turn."""
    versions = reader.versions()
    named = [versions.find("judge", judge)] if judge else versions.by_id.values()
    live = [v for v in named if v.is_current and isinstance(v.definition, JudgeDefinition)]
    if not live:
        raise InputError("the probe needs the current version of a judge that mtjudge has called.")
    on_bench = the_one(versions.benches(bench), "--bench")
    questions, source = reader.questions(on_bench.id), reader.bench(on_bench.label)
    chosen: dict[Question, str] = {}
    for key, answer in reader.rows(_LISTS, [on_bench.id]):
        q = questions[key]
        if len(chosen) < padding.ANSWERS_PADDED and padding.list_in(answer) and q.turns[0]:
            opening = replace(q, turns=q.turns[:1], reference=q.reference[:1], history=())
            chosen.setdefault(opening, answer)
    if not source or not chosen:
        raise InputError(
            f"no first answer on {on_bench.label} holds a numbered list, which the probe pads. "
            "Run or import more models."
        )
    return the_one(live, "--judge"), source, chosen


def _last_sweep_of(reader: Reader, judge: Version[Any]) -> Path | None:
    commands = reader.rows(
        "select command from _store.runs where command is not null"
        " and run_id in (select run_id from _store.run_lineups where judge_id = ?)"
        " order by run_id desc",
        [judge.id],
    )
    files = (Path(shlex.split(command)[2]) for (command,) in commands)
    return next((file for file in files if file.is_file()), None)


@dataclass(frozen=True)
class _Probe:
    sweep: Sweep | PathLike | None
    judge: Version[JudgeDefinition]
    options: Options
    progress: Progress

    def reword(self, source: Bench, lists: Mapping[str, list[str]]) -> dict[str, list[str]]:
        """By the judge's own model."""
        asked = [Question(id_, "", (padding.rewording_request(x),)) for id_, x in lists.items()]
        bench = replace(source, name=f"(probe) rewording {source.name}", questions=asked)
        model = self._spec() | {"name": f"(probe) {self.judge.name}", "meta": {}}
        run_id = self._run(bench, judging=False, modes=["single"], models=[model])
        found = {id_: padding.list_in(text) for id_, text in self._read(_REWORDINGS, run_id)}
        return {id_: items for id_, items in found.items() if len(items) == len(lists[id_])}

    def play(self, source: Bench, original: dict[str, str], longer: dict[str, str]) -> Row:
        answers = {"original": original, "copy": original, "padded": longer}
        published: dict[str, Callable[[], Mapping[str, str]]] = {
            f"(probe) {name} {digest(said)[:8]}": partial(dict, said)
            for name, said in answers.items()
        }
        baseline, *others = published
        bench = replace(source, name=f"(probe) {source.name}", published=published)
        models = [{"name": name} for name in others]
        keys = {"modes": ["pairwise-baseline"], "baseline": baseline, "models": models}
        run_id = self._run(bench, judging=True, **keys)
        [outcome], [(control,)] = self._read(_OUTCOME, run_id), self._read(_CONTROL, run_id)
        names = "effect", "ci_low", "ci_high", "results"
        return dict(zip(names, outcome, strict=True)) | {"control_ties": control}

    def _spec(self) -> dict[str, Any]:
        listed = unpack(self.sweep)[0].judges if self.sweep else ()
        reach = {"base_url", "meta", "allow_drift"}
        own = next((j.model_dump(include=reach) for j in listed if j.label == self.judge.name), {})
        same = self.judge.definition.model_dump(include={"model", "revision", "params"})
        return own | same | {"name": self.judge.name}

    def _run(self, bench: Bench, judging: bool, **keys: Any) -> int:
        spec, origin = derive(self.sweep, bench=bench.name, judges=[self._spec()], **keys)
        checked = check(
            spec,
            origin,
            lambda _: replace(bench, source=PROBE),
            will_call=True,
            judging=judging,
            precedent=Precedent(self.judge.definition),
        )
        return wait_for(execute(replace(checked, notices=[]), self.options, self.progress))

    def _read(self, query: str, run_id: int) -> list[tuple[Any, ...]]:
        with open_to_read(self.options.database) as connection:
            return list(Reader(connection).rows(query, {"run": run_id}))
