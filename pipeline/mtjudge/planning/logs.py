"""Ties the conversations and models of a log to those that earlier runs stored."""

from dataclasses import replace

from mtjudge.benches.bench import select
from mtjudge.benches.conversations import Logged, gather
from mtjudge.benches.files.log_files import UNNAMED_MODEL, Log
from mtjudge.benches.files.log_rows import LogRow
from mtjudge.config.definitions import Imported
from mtjudge.config.schema import ModelSpec
from mtjudge.config.versions import Versions, differences
from mtjudge.errors import InputError
from mtjudge.planning.checked_sweep import CheckedSweep, Entry
from mtjudge.planning.names import kind_of, without_hidden
from mtjudge.store import earlier_runs
from mtjudge.store.reader import Reader

MODEL_OF_A_LOG = Imported(imported="conversations")
"""Every model of a log has this definition, so that more of its replies start no version."""


def with_stored(sweep: CheckedSweep, log: Log, reader: Reader, versions: Versions) -> CheckedSweep:
    """Give each conversation its stored id, and keep those whose model is in this run."""
    names = _new_names(versions)
    rows = [row._replace(model=names[row.model]) if row.model in names else row for row in log.rows]
    bench, found = sweep.bench, list(sweep.logged.values())
    if (stored := _stored(sweep, log, reader, versions)) or names:
        _refuse_a_second_name(sweep, rows, stored, versions)
        bench, found = gather(rows, log.unit, stored)
    sweep = without_hidden(replace(sweep, entries=_renamed(sweep.entries, names)), versions)
    models = {entry.spec.label for entry in sweep.entries if kind_of(entry) == "model"}
    logged = {e.question.key(bench.name, bench.source): e for e in found if e.model in models}
    questions = {key: each.question for key, each in logged.items()}
    selected = select(questions, sweep.spec.questions, sweep.origin.at("questions"))
    return replace(
        sweep,
        bench=bench,
        bench_questions=questions,
        questions=dict(list(selected.items())[: sweep.limit]),
        logged=logged,
        notices=[*bench.notices, *sweep.notices],
    )


def _stored(sweep: CheckedSweep, log: Log, reader: Reader, versions: Versions) -> list[Logged]:
    """Read only the conversations that a row may be of, or whose id a row may want."""
    threads, ids = {row.thread for row in log.rows}, {row.id for row in log.rows if row.id}
    return [
        Logged(question, versions.by_id[model].name, stored=question)
        for version in versions.named("bench", sweep.bench.name)
        if not differences(version.definition, sweep.bench.definition({}))
        for question, model in earlier_runs.conversations(reader, version.id, threads, ids)
    ]


def _refuse_a_second_name(
    sweep: CheckedSweep, rows: list[LogRow], stored: list[Logged], versions: Versions
) -> None:
    """Giving a model's name only on a later run, or leaving it out, would store the rows twice."""
    name = sweep.spec.model_name or UNNAMED_MODEL
    if versions.named("model", name):
        return
    own = {(row.thread, row.recorded) for row in rows if row.model == name}
    for each in stored:
        is_same = (each.question.thread, each.question.recorded) in own
        if is_same and UNNAMED_MODEL in (name, each.model):
            raise InputError(
                f"{sweep.origin.at('conversations')}: conversation {each.question.id} is stored "
                f"as one of '{each.model}', and would count again for '{name}'. Give that name "
                f"with --model or 'model_name', or first run: mtjudge rename {each.model} {name}"
            )


def _new_names(versions: Versions) -> dict[str | None, str]:
    """A log goes on calling a model by the name that it had before `rename`."""
    models = [v for v in versions.by_id.values() if v.definition == MODEL_OF_A_LOG]
    names = {version.name for version in models}
    return {v.name_in_calls: v.name for v in models if v.name_in_calls not in names}


def _renamed(entries: list[Entry], names: dict[str | None, str]) -> list[Entry]:
    found = {}
    for entry in entries:
        is_renamed = kind_of(entry) == "model" and entry.spec.label in names
        spec = ModelSpec(name=names[entry.spec.label]) if is_renamed else entry.spec
        found[kind_of(entry), spec.label] = replace(entry, spec=spec)
    return list(found.values())
