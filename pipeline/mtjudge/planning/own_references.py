"""Imported answers that a judge would be shown as their own references.

Every run is checked, so it does not matter which import stored them, or what gives the bench.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from mtjudge.benches.own_references import Referenced, is_its_log, own_references
from mtjudge.config.definitions import JudgeDefinition, Reference
from mtjudge.errors import some
from mtjudge.judging.templates import at_turn, reference_for
from mtjudge.planning.bound_sweep import Job
from mtjudge.store.reader import Reader

_IMPORTED_ANSWERS = """
select distinct file, question_id, turn, text
from _store.results
join _store.sources using (question_key, turn, judge_id, model_id, opponent_id)
join _store.questions using (question_key)
where model_id = ? and judge_id = 0 and status = 'ok'
order by all
"""


def judged_against_themselves(job: Job, reader: Reader) -> Iterator[str]:
    """A problem for each model and file."""
    bench, path = job.sweep.bench.name, job.sweep.origin.path(job.sweep.spec.bench)
    asked = {question.id for question in job.questions.values()}
    for references in _references(job):
        for model, name in job.stored_models.items():
            for file, answers in _referenced(reader, model, references).items():
                own = own_references(answers, is_its_log(Path(file), bench, path))
                if ids := [*dict.fromkeys(a.question_id for a in own if a.question_id in asked)]:
                    yield (
                        f"{job.sweep.origin.at('models')}: '{name}' would be judged against "
                        f"itself: its answers in {file} are the references of question "
                        f"{some(ids)}. Leave it out, or use other references. For a log, 'mtjudge "
                        "import LOG --bench LOG' stores a bench with none, and gives its name."
                    )


def _references(job: Job) -> list[dict[str, Reference]]:
    """Each set that some judge is shown, by question id."""
    found = []
    defaults, questions = job.bench.definition.defaults, job.sweep.bench_questions.values()
    for caller in job.callers.values():
        if isinstance(judge := caller.version.definition, JudgeDefinition):
            references = {q.id: reference_for(defaults, judge, q) for q in questions}
            if any(references.values()) and references not in found:
                found.append(references)
    return found


def _referenced(
    reader: Reader, model: int, references: Mapping[str, Reference]
) -> dict[str, list[Referenced]]:
    by_file: defaultdict[str, list[Referenced]] = defaultdict(list)
    for file, id_, turn, text in reader.sql_rows(_IMPORTED_ANSWERS, [model]):
        if reference := at_turn(references.get(id_, ()), turn):
            by_file[file].append(Referenced(id_, turn, text, reference))
    return by_file
