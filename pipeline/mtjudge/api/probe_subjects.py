"""What the repetitive-list test is run on."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

from mtjudge.analysis import padding
from mtjudge.analysis.scope import the_one
from mtjudge.benches.bench import Bench
from mtjudge.config.definitions import JudgeDefinition, Question
from mtjudge.config.versions import Version
from mtjudge.errors import InputError
from mtjudge.store.reader import Reader

_LISTS = r"""
select question_key, text
from _store.results
join _store.bench_questions using (question_key)
where bench_id = ? and turn = 1 and not truncated and regexp_matches(text, '(?m)^3[.)] ')
order by model_id, position
"""


def find_subjects(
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
    for key, answer in reader.sql_rows(_LISTS, [on_bench.id]):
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


def last_sweep_of(reader: Reader, judge: Version[Any]) -> Path | None:
    commands = reader.sql_rows(
        "select command from _store.runs where command is not null"
        " and run_id in (select run_id from _store.run_lineups where judge_id = ?)"
        " order by run_id desc",
        [judge.id],
    )
    files = (Path(shlex.split(command)[2]) for (command,) in commands)
    return next((file for file in files if file.is_file()), None)
