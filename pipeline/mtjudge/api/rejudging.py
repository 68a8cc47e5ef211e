"""One judge's work, done again by another. No candidate is called."""

import shlex
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from mtjudge.analysis.scope import the_one
from mtjudge.api.launching import PathLike, options_for, wait_for, with_budget
from mtjudge.api.progress import Progress
from mtjudge.api.running import Run, run_checked
from mtjudge.benches import load_bench
from mtjudge.benches.bench import select
from mtjudge.config.definitions import Definition, JudgeDefinition
from mtjudge.config.schema import JudgeSpec
from mtjudge.config.sweep import Sweep, derive, unpack
from mtjudge.config.versions import Version, Versions
from mtjudge.display import counted
from mtjudge.engine.preflight import CheckedSweep, Precedent, check
from mtjudge.errors import InputError, some
from mtjudge.store.connections import open_to_read
from mtjudge.store.reader import Reader

Stored = Version[Definition]

_WORK = """
with answered as (select question_key, turn, model_id from _store.results where text is not null)
select
    question_key, turn, model_id, opponent_id,
    (question_key, turn, model_id) in (from answered)
        and (opponent_id = 0 or (question_key, turn, opponent_id) in (from answered))
from _store.results
join _store.bench_questions using (question_key)
where bench_id = ? and judge_id = ?
"""


def rejudge(
    judge: str | Mapping[str, Any],
    sweep: Sweep | PathLike | None = None,
    db: PathLike | None = None,
    *,
    old: str | None = None,
    bench: str | None = None,
    sample: int | None = None,
    workers: int | None = None,
    ray_address: str | None = None,
    retry: str | Collection[str] = (),
    max_tokens: int | None = None,
    budget_usd: float | None = None,
    detach: bool = False,
    ask_above_usd: float | None = None,
    quiet: bool = False,
) -> Run:
    """Have `judge` repeat the work of `old`, with its prompts and references.

    `judge` is as in a sweep, or the name of one of `sweep`'s. That also gives the providers, and
    limits the work to its bench, questions and models. `sample` is a number of questions.
    """
    options = options_for(db, workers, ray_address, retry, max_tokens, detach=detach)
    if sample is not None and sample < 1:
        raise InputError("--sample is a number of questions. Give 1 or more.")
    if sweep is not None and not isinstance(sweep, Sweep):
        sweep = Sweep.from_file(sweep)
    with open_to_read(options.database) as connection:
        checked, earlier = _prepare(
            Reader(connection), judge, sweep, old, bench, sample, budget_usd
        )
    finished = wait_for(run_checked(checked, options, progress := Progress(quiet, ask_above_usd)))
    new = checked.spec.judges[0].label
    was = f"{earlier.name}@v{earlier.number}" if earlier.name == new else earlier.label
    words = ["mtjudge", "diff-judges", was, new, *(["--db", str(db)] if db else [])]
    progress.notice(f"To see what moved: {shlex.join(words)}")
    return finished


def _prepare(
    reader: Reader,
    judge: str | Mapping[str, Any],
    sweep: Sweep | None,
    old: str | None,
    bench: str | None,
    sample: int | None,
    budget_usd: float | None,
) -> tuple[CheckedSweep, Stored]:
    versions, keys, labels = reader.versions(), None, None
    if sweep:
        spec, origin = unpack(sweep)
        own = load_bench(spec.bench, origin.path(spec.bench), origin.at("bench"), reader.bench)
        keys = select(own.keyed_questions(), spec.questions, origin.at("questions")).keys()
        bench = bench or own.name
        labels = [*(model.label for model in spec.models), *own.defaults.baselines.values()]
        named = (j for j in spec.judges if judge in (j.label, j.model))
        judge = next((j.model_dump(exclude_unset=True) for j in named), judge)
    [new] = derive(sweep, models=[{"name": "any"}], judges=[judge])[0].judges
    on_bench, earlier = _find_work(reader, versions, bench, old, new)
    models = {
        id_: version
        for id_, version in versions.by_id.items()
        if labels is None or any(map(version.is_known_as, labels))
    }
    rows = [
        row
        for row in reader.rows(_WORK, [on_bench.id, earlier.id])
        if (keys is None or row[0] in keys) and all(id_ in models for id_ in row[2:4] if id_)
    ]
    work = {row[:4] for row in rows if row[4]}
    # A match needs both orders, also where the earlier judge got to only one.
    work |= {(key, turn, opponent, model) for key, turn, model, opponent in work if opponent}
    if not work:
        raise InputError(
            f"none of the answers that '{earlier.label}' judged is stored"
            f"{' for this sweep' * bool(sweep)}. Import the answer files, and try again."
        )
    questions, players = reader.questions(on_bench.id), {id_ for w in work for id_ in w[2:] if id_}
    spec, origin = derive(
        sweep,
        bench=f"{on_bench.name}@v{on_bench.number}",
        questions={"ids": [questions[key].id for key in {w[0] for w in work}], "limit": sample},
        modes=sorted({"pairwise-all" if w[3] else "single" for w in work}),
        models=[{"name": models[id_].label} for id_ in sorted(players)],
        judges=[judge],
    )
    spec = with_budget(spec, budget_usd)
    precedent = Precedent(earlier.definition, work)
    checked = check(spec, origin, reader.bench, will_call=True, judging=True, precedent=precedent)
    notices = [f"Repeating the work of {earlier.label} on {on_bench.label}.", *checked.notices]
    if lacking := [row for row in rows if not row[4]]:
        names = sorted({models[id_].label for row in lacking for id_ in row[2:4] if id_})
        notices.append(
            f"Left out for want of a stored answer: {counted(len(lacking), 'result')} "
            f"({some(names)})."
        )
    return replace(checked, notices=notices), earlier


def _find_work(
    reader: Reader, versions: Versions, bench: str | None, old: str | None, new: JudgeSpec
) -> tuple[Stored, Stored]:
    """The bench and the earlier judge."""
    named = versions.find("judge", old) if old else None
    found = [
        (versions.by_id[bench_id], versions.by_id[judge_id])
        for bench_id, judge_id in reader.rows(
            "select distinct bench_id, judge_id from _store.results"
            " join _store.bench_questions using (question_key)"
            " where judge_id <> 0 and list_contains(?::int[], bench_id)",
            [[version.id for version in versions.benches(bench)]],
        )
        if (judge_id == named.id if named else not _is(versions.by_id[judge_id], new))
    ]
    if not found:
        lack = f"'{old}' has no" if old else "no other judge has"
        raise InputError(
            f"{lack} results to repeat. "
            "To judge stored answers for the first time, list their models by name in a sweep."
        )
    earlier = the_one((judge for _, judge in found), "--from")
    return the_one((each for each, judge in found if judge is earlier), "--bench"), earlier


def _is(stored: Stored, new: JudgeSpec) -> bool:
    """So that the same command resumes, and does not take the new judge for an earlier one."""
    own = stored.definition
    return (
        isinstance(own, JudgeDefinition)
        and (stored.name, own.model, own.revision, own.params)
        == (new.label, new.model, new.revision, new.params)
        and stored.is_current
    )
