"""The definitions of what is no chat model: a Python function, a web service or a check."""

from collections.abc import Collection, Iterator, Sequence

import jmespath
from jmespath.exceptions import JMESPathError
from pydantic import JsonValue

from mtjudge import checks
from mtjudge.benches.files.judge_files import read_references
from mtjudge.config import slots
from mtjudge.config.columns import EVERY_COLUMN, cell_of, names_in
from mtjudge.config.definitions import BenchDefaults, JudgeDefinition, ModelDefinition, Question
from mtjudge.config.files import MEGABYTE, read_text
from mtjudge.config.functions import identify
from mtjudge.config.schema import CallerSpec, HttpSpec, JudgeSpec, ModelSpec
from mtjudge.config.sweep import Origin
from mtjudge.config.yaml_file import KeyPath
from mtjudge.errors import InputError, some, suggest
from mtjudge.judging.requests import BODY_NAMES
from mtjudge.planning.where import fits


class _KeyError(Exception):
    """Its arguments are the message, and then the keys that lead to what is wrong."""


def define_own(
    caller: CallerSpec, origin: Origin, keys: KeyPath, questions: Sequence[Question]
) -> ModelDefinition | JudgeDefinition:
    try:
        if isinstance(caller, JudgeSpec):
            return _check(caller, origin, questions)
        assert isinstance(caller, ModelSpec)
        model = _service(caller.http, questions) if caller.http else _function(caller, origin)
    except InputError as problem:
        raise InputError(f"{origin.at(*keys, caller.ways[0])}: {problem}") from None
    except _KeyError as problem:
        message, *within = problem.args
        raise InputError(f"{origin.at(*keys, *within)}: {message}") from None
    system = system_prompt(caller, origin)
    return model.model_copy(update={"revision": caller.revision, "system": system})


def system_prompt(model: ModelSpec, origin: Origin) -> str | None:
    file = model.system_file
    system = read_text(origin.path(file), 4 * MEGABYTE) if file else model.system
    # Whether a file or a YAML block ends in a newline is an accident, and must start no version.
    return (system or "").strip() or None


def function_of(caller: CallerSpec) -> object:
    """Return the function as the sweep gives it, or None if the caller has none."""
    written = getattr(caller, "function", None) or getattr(caller, "check", None)
    return None if isinstance(caller, JudgeSpec) and _built_in(written) else written


def _function(model: ModelSpec, origin: Origin) -> ModelDefinition:
    name, source = identify(model.python, origin)
    return ModelDefinition(model=f"python/{name}", source=source)


def _service(http: HttpSpec, questions: Sequence[Question]) -> ModelDefinition:
    columns = _columns(http.body, BODY_NAMES, questions, "http", "body")
    if not columns and {"question", "messages"}.isdisjoint(slots.names_of(http.body)):
        message = "'body' holds no question. Add one, as in 'body: {query: \"{question}\"}'."
        raise _KeyError(message, "http", "body")
    for key, path in http.model_dump(include={"text", "context"}, exclude_none=True).items():
        try:
            jmespath.compile(path)
        except (JMESPathError, RecursionError):
            message = f"'{key}' is not JMESPath. Write it like 'data.answer' or 'hits[*].text'."
            raise _KeyError(message, "http", key) from None
    stated = http.model_dump(include={"body", "text", "context"})
    return ModelDefinition(model="http/service", http=stated, columns=tuple(columns) or None)


def _check(judge: JudgeSpec, origin: Origin, questions: Sequence[Question]) -> JudgeDefinition:
    name, value, source = _built_in(judge.check), judge.value, None
    if name:
        columns = _columns(value, checks.VALUE_NAMES, questions, "value")
    elif isinstance(judge.check, str) and ":" not in judge.check:
        advice = suggest(judge.check, [*checks.CHECKS, "FILE:FUNCTION"])
        raise InputError(f"there is no check '{judge.check}'. {advice}")
    elif value is not None:
        raise _KeyError("a function is given the row, and no 'value'. Remove it.", "value")
    else:
        (name, source), columns = identify(judge.check, origin), [EVERY_COLUMN]
    if judge.pass_mark is not None and not 0 < judge.pass_mark <= 1:
        raise _KeyError("a check scores 1 or 0, and 1 passes. Remove 'pass'.", "pass")
    references = None
    if judge.references:
        ids = {question.id for question in questions}
        references = read_references(origin.path(judge.references), ids.__contains__)
    judged = (question for question in questions if fits(question, judge.where))
    is_bare = value is None and not references and not any(any(q.reference) for q in judged)
    return JudgeDefinition(
        model=f"check/{name}",
        revision=judge.revision,
        check=name,
        value=checks.ANY_JSON if name == "json" and not source and is_bare else value,
        source=source,
        references=references,
        scale=(0, 1),
        pass_mark=1,
        where=judge.where or None,
        columns=(*judge.where, *columns) or None,
    )


def _built_in(check: object) -> str | None:
    name = check.strip().lower() if isinstance(check, str) else None
    return name if name in checks.CHECKS else None


def uncheckable(
    bench: BenchDefaults, judge: JudgeDefinition, questions: Collection[Question]
) -> Iterator[str]:
    """Say which rows give a built-in check nothing to compare with."""
    if not judge.check or judge.source:
        return
    by_cause: dict[str, list[str]] = {}
    for question in (each for each in questions if fits(each, judge.where or {})):
        for turn in question.asked_turns:
            try:
                checks.expected_of(bench, judge, question, turn)
            except ValueError as cause:
                place = f"{question.id} (turn {turn})" if question.turns[1:] else question.id
                by_cause.setdefault(str(cause), []).append(place)
    if by_cause and judge.value is not None and not slots.names_of(judge.value):
        yield f"it {next(iter(by_cause))}. Mend 'value'."
        return
    for said, places in by_cause.items():
        yield f"question {some(places)} {said}. Mend the row, set 'value', or use 'where'."


def _columns(
    template: JsonValue, ours: Collection[str], questions: Sequence[Question], *keys: str
) -> list[str]:
    """Return the columns that a template names, and refuse a name that nothing fills."""

    def is_column(name: str) -> bool:
        return any(cell_of(question, name) is not None for question in questions)

    for part in slots.parts_of(template):
        if isinstance(part, dict) and [*part.values()] == [None]:
            [name] = part
            if name in ours or is_column(name):
                message = f'YAML reads {{{name}}} as a mapping. Put quotes around it: "{{{name}}}".'
                raise _KeyError(message, *keys)
    names = [name for name in slots.names_of(template) if name not in ours]
    for name in (name for name in names if questions and not is_column(name)):
        advice = suggest(name, [*ours, *names_in(questions)])
        raise _KeyError(f"no row has a column to fill {{{name}}}. {advice}", *keys)
    return names


def unsent(model: ModelDefinition, questions: Collection[Question]) -> Iterator[str]:
    """Say what a chat model would be shown, and a service's body leaves out."""
    names = {*slots.names_of(model.http["body"])} if model.http else {"messages"}
    if "messages" in names:
        return
    if any(q.turns[1:] and (q.history or "session" not in names) for q in questions):
        yield "the earlier turns"
    if "system" not in names and (model.system or any(q.system for q in questions)):
        yield "the system prompt"
    if any(q.images for q in questions):
        yield "the images"
