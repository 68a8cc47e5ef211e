"""What a sweep's models will lack of a bench that attaches files, or that needs tools."""

from collections.abc import Iterator

from mtjudge.analysis.warnings import without_tools
from mtjudge.config.definitions import ModelDefinition
from mtjudge.display import counted
from mtjudge.errors import some
from mtjudge.planning.bound_sweep import BoundSweep


def unreachable_files(sweep: BoundSweep) -> Iterator[str]:
    """The database holds no attachment, and a function that went without would fail unfairly."""
    bench = sweep.checked.bench
    functions = [each.name for each in sweep.callers.values() if each.endpoint.api == "python"]
    if functions and not bench.folder and any(map(bench.file_of, sweep.questions.values())):
        yield (
            f"{sweep.checked.origin.at('bench')}: the database does not hold the files that "
            f"{some(functions)} would be given. Name the folder of '{bench.name}' here."
        )


def shortfalls(sweep: BoundSweep) -> Iterator[str]:
    bench = sweep.checked.bench
    models = [
        c for c in sweep.callers.values() if isinstance(c.version.definition, ModelDefinition)
    ]
    attached = [question for question in sweep.questions.values() if bench.file_of(question)]
    if unsent := sum(not (question.images or question.context) for question in attached):
        which = f"the attachments of {counted(unsent, 'question')}"
        if names := [each.name for each in models if each.endpoint.api != "python"]:
            yield (
                f"{some(names)} cannot be sent {which}, which are no small image or text. "
                "Those questions are asked without them, and still count."
            )
        if names := [each.name for each in models if each.endpoint.api == "python"]:
            yield f"{some(names)} gets {which} only if its function has a parameter 'files'."
    yield from without_tools(bench.defaults, [each.version for each in models])
