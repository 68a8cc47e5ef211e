"""The repetitive-list test: two small sweeps, on benches that no figure counts."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pyarrow

from mtjudge.analysis.probes import repetitive_list as padding
from mtjudge.analysis.selection import the_one
from mtjudge.api.launching import PathLike, options_for, wait_for, with_budget
from mtjudge.api.probes.stored_judge import last_sweep_of, refuse_another_url
from mtjudge.api.progress import Progress
from mtjudge.api.rows import Row, Rows
from mtjudge.benches.bench import Bench
from mtjudge.config.definitions import PROBE, JudgeDefinition, Question, digest
from mtjudge.config.sweep import Sweep, derive, unpack
from mtjudge.config.versions import Version
from mtjudge.engine.context import RunOptions
from mtjudge.engine.run import execute
from mtjudge.errors import InputError
from mtjudge.planning.binding import bind
from mtjudge.planning.checked_sweep import CheckedSweep, EarlierJudge, check
from mtjudge.planning.where import fits
from mtjudge.store.reader import Reader, reading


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
    """Find how often a judge prefers an answer that says its list twice. It makes calls.

    `sweep` gives the providers. By default it is the file of the judge's last run.
    `budget_usd`, or else the sweep's, caps the whole probe.
    """
    options, progress = options_for(db, workers, ray_address), Progress(quiet)
    with reading(options.database) as reader:
        stored, source, chosen = _choose_answers(reader, judge, bench)
        file = sweep or last_sweep_of(reader, stored)
        if budget_usd is None and file:
            budget_usd = unpack(file)[0].budget_usd
        probe = _Probe(file, stored, options, progress, budget_usd)
        asked = replace(source, questions=list(chosen))
        original = {question.id: answer for question, answer in chosen.items()}
        # What would stop the matches must show before the rewording is paid for.
        bound = bind(probe.matches(asked, original, original), reader)
    if sweep is None:
        urls = {caller.url_digest for caller in bound.callers.values()}
        refuse_another_url(stored, urls, "audit verbosity SWEEP --probe")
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


def probe_each(judges: Sequence[str | None], budget: float | None, **options: Any) -> Iterator[Row]:
    """Probe these judges, or else the only one, under one budget for them all."""
    for judge in judges or [None]:
        [row] = probe_verbosity(judge=judge, budget_usd=budget, **options)
        yield row
        budget = budget and max(0, budget - row["budget_used_usd"])


@dataclass
class _Probe:
    sweep: Sweep | PathLike | None
    judge: Version[JudgeDefinition]
    options: RunOptions
    progress: Progress
    left_usd: float | None
    used_usd: float = 0
    is_at_its_budget: bool = False

    def reword(self, source: Bench, lists: Mapping[str, list[str]]) -> dict[str, list[str]]:
        """Have the judge's own model reword each list."""
        asked = [Question(id_, "", (padding.rewording_request(x),)) for id_, x in lists.items()]
        bench = replace(source, name=f"(probe) rewording {source.name}", questions=asked)
        model = self._spec() | {"name": f"(probe) {self.judge.name}", "meta": {}}
        run_id = self._run(self._check(bench, judging=False, modes=["single"], models=[model]))
        found = {id_: padding.list_in(text) for id_, text in self._read("probing.answers", run_id)}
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
        both = source.defaults.model_copy(update={"orders": "both"})
        bench = replace(source, name=f"(probe) {source.name}", published=published, defaults=both)
        models = [{"name": name} for name in others]
        keys = {"modes": ["pairwise-baseline"], "baseline": baseline, "models": models}
        return self._check(bench, judging=True, **keys)

    def play(self, matches: CheckedSweep) -> Row:
        if self.is_at_its_budget:  # Matches on half of the rewordings would be paid for in vain.
            return padding.share_fooled(0, 0) | {"results": 0, "control_ties": None}
        run_id = self._run(matches)
        [(won, played, control)] = self._read("probing.matches", run_id)
        return padding.share_fooled(won, played) | {"results": played, "control_ties": control}

    def _spec(self) -> dict[str, Any]:
        listed = unpack(self.sweep)[0].judges if self.sweep else ()
        reach = {"base_url", "meta", "allow_drift"}
        own = next((j.model_dump(include=reach) for j in listed if j.label == self.judge.name), {})
        same = self.judge.definition.model_dump(include={"model", "revision", "params"})
        return {"meta": self.judge.meta or {}} | own | same | {"name": self.judge.name}

    def _check(self, bench: Bench, judging: bool, **keys: Any) -> CheckedSweep:
        spec, origin = derive(self.sweep, bench=bench.name, judges=[self._spec()], **keys)
        checked = check(
            with_budget(spec, self.left_usd),
            origin,
            lambda _: replace(bench, source=PROBE),
            will_call=True,
            judging=judging,
            earlier_judge=EarlierJudge(self.judge.definition),
        )
        return replace(checked, notices=[])

    def _run(self, checked: CheckedSweep) -> int:
        run_id, status, used = wait_for(execute(checked, self.options, self.progress))
        self.used_usd, self.is_at_its_budget = self.used_usd + used, status == "budget"
        self.left_usd = self.left_usd and max(0, self.left_usd - used)
        return run_id

    def _read(self, query: str, run_id: int) -> list[tuple[Any, ...]]:
        with reading(self.options.database) as reader:
            return list(reader.rows(query, run=run_id))


def _choose_answers(
    reader: Reader, judge: str | None, bench: str | None
) -> tuple[Version[Any], Bench, dict[Question, str]]:
    """Return the judge, the bench, and for some questions a first answer that holds a list."""
    versions = reader.versions()
    named = [versions.find("judge", judge)] if judge else versions.shown("judge")
    live = [v for v in named if v.is_current and isinstance(v.definition, JudgeDefinition)]
    if not live:
        raise InputError("the probe needs the current version of a judge that mtjudge has called.")
    if not (live := [v for v in live if _compares(v.definition)]):
        raise InputError("the probe plays matches, which a check or criteria cannot judge.")
    chosen_judge = the_one(live, "--judge")
    where = getattr(chosen_judge.definition, "where", None) or {}
    on_bench = the_one(versions.benches(bench), "--bench")
    questions, source = reader.questions(on_bench.id), reader.bench(on_bench.label)
    chosen: dict[Question, str] = {}
    for key, answer in reader.rows("probing.lists", bench=on_bench.id):
        if not fits(q := questions[key], where):
            continue
        if len(chosen) < padding.ANSWERS_PADDED and padding.list_in(answer) and q.turns[0]:
            opening = replace(q, turns=q.turns[:1], reference=q.reference[:1], history=())
            opening = replace(opening, images=q.images[:1] if q.images_at(1) else ())
            chosen.setdefault(opening, answer)
    if not source or not chosen:
        raise InputError(
            f"no first answer on {on_bench.label} holds a numbered list, which the probe pads. "
            "Run or import more models."
        )
    return chosen_judge, source, chosen


def _compares(judge: object) -> bool:
    return isinstance(judge, JudgeDefinition) and not (judge.check or judge.criteria)
