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
from mtjudge.planning.binding import BoundSweep
from mtjudge.store.reader import Reader


def judged_against_themselves(sweep: BoundSweep, reader: Reader) -> Iterator[str]:
    """Yield a problem for each model and file."""
    bench, path = sweep.checked.bench.name, sweep.checked.origin.path(sweep.spec.bench)
    asked = {question.id for question in sweep.questions.values()}
    for references in _references(sweep):
        for model, name in sweep.stored_models.items():
            for file, answers in _referenced(reader, model, references).items():
                own = own_references(answers, is_its_log(Path(file), bench, path))
                if ids := [*dict.fromkeys(a.question_id for a in own if a.question_id in asked)]:
                    yield (
                        f"{sweep.checked.origin.at('models')}: '{name}' would be judged against "
                        f"itself: its answers in {file} are the references of question "
                        f"{some(ids)}. Leave it out, or use other references. For a log, 'mtjudge "
                        "import LOG --bench LOG' stores a bench with none, and gives its name."
                    )


def _references(sweep: BoundSweep) -> list[dict[str, Reference]]:
    """List each set of references that some judge is shown, by question id."""
    found = []
    defaults, questions = sweep.bench.definition.defaults, sweep.checked.bench_questions.values()
    for caller in sweep.callers.values():
        if isinstance(judge := caller.version.definition, JudgeDefinition):
            references = {q.id: reference_for(defaults, judge, q) for q in questions}
            if any(references.values()) and references not in found:
                found.append(references)
    return found


def _referenced(
    reader: Reader, model: int, references: Mapping[str, Reference]
) -> dict[str, list[Referenced]]:
    by_file: defaultdict[str, list[Referenced]] = defaultdict(list)
    for file, id_, turn, text in reader.rows("planning.imported_answers", model=model):
        if reference := at_turn(references.get(id_, ()), turn):
            by_file[file].append(Referenced(id_, turn, text, reference))
    return by_file
