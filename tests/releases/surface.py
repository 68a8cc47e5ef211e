"""What programs can rely on in the installed mtjudge, as plain data."""

import dataclasses
import inspect
from enum import EnumType
from typing import Literal, get_args, get_origin

from typer.main import get_command

import mtjudge
from mtjudge.cli import app

# A call of each method that gives rows, on the recorded database.
READINGS = {
    "results": lambda db: db.results(),
    "results by category": lambda db: db.results("category"),
    "results by turn": lambda db: db.results("turn"),
    "results by tag": lambda db: db.results("tag"),
    "status": lambda db: db.status(),
    "show": lambda db: db.show("sum", "base"),
    "compare": lambda db: db.compare("support@v1", "support", judge="judge"),
    "diff_judges": lambda db: db.diff_judges("judge", "polite"),
    "audit position": lambda db: db.audit("position"),
    "audit agreement": lambda db: db.audit("agreement"),
    "plan": lambda db: mtjudge.plan("second.yaml", db.path),
}


def choices(kind):
    if isinstance(kind, EnumType):
        return [choice.value for choice in kind]
    return list(get_args(kind)) if get_origin(kind) is Literal else []


def commands(group=None, path="mtjudge"):
    """Each command's flags by every spelling, and its arguments by position."""
    group = group or get_command(app)
    arguments = [each for each in group.params if each.param_type_name == "argument"]
    flags = [each for each in group.params if each not in arguments]
    own = {str(position): _parameter(each) for position, each in enumerate(arguments)}
    found = {path: own | {word: _parameter(each) for each in flags for word in each.opts}}
    for name, command in getattr(group, "commands", {}).items():
        found |= commands(command, f"{path} {name}")
    return found


def _parameter(parameter):
    kind = parameter.type_descriptor.annotation
    return {
        "required": parameter.required,
        "takes_a_value": not getattr(parameter, "is_flag", False),
        "repeats": parameter.multiple or parameter.nargs == -1,
        "choices": choices(kind),
        "default": None if parameter.default in (None, ()) else str(parameter.default),
    }


def python():
    """The parameters of each public function and method; None for anything else."""
    found = {}
    for name in mtjudge.__all__:
        found[name] = _signature(value := getattr(mtjudge, name))
        if inspect.isclass(value):
            fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
            found |= {f"{name}.{field.name}": None for field in fields}
            members = (member for member in vars(value) if not member.startswith("_"))
            found |= {f"{name}.{member}": _signature(getattr(value, member)) for member in members}
    return found


def _signature(value):
    if not callable(value) or (inspect.isclass(value) and issubclass(value, Exception)):
        return None
    return [
        {"name": each.name, "kind": each.kind.name}
        | ({} if each.default is each.empty else {"default": repr(each.default)})
        for each in inspect.signature(value).parameters.values()
    ]


def views(db):
    """Each view's columns in their order, with their types."""
    found = {}
    for row in db.sql(
        "select table_name, column_name, data_type from duckdb_columns()"
        " where schema_name = 'main' and not internal order by table_name, column_index"
    ):
        found.setdefault(row["table_name"], {})[row["column_name"]] = row["data_type"]
    return found


def rows(db, view, columns):
    """As text in a fixed order, with figures rounded, since sums depend on the order of rows."""

    def plain(value):
        return round(value, 6) + 0.0 if isinstance(value, float) else value

    found = db.sql(f"from {view}")
    return sorted(repr([plain(row[column]) for column in columns]) for row in found)
