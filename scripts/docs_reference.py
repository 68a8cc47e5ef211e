"""Generate the manual's reference of commands, sweep keys and views from the code."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, EnumType
from pathlib import Path
from textwrap import fill
from typing import Any, Literal, get_args, get_origin

from docs_pages import DOCS
from typer.main import get_command

import mtjudge
from mtjudge.cli import app
from mtjudge.config.json_schema import sweep_schema
from mtjudge.store.column_notes import Header, read_header, shared_header
from mtjudge.store.queries import scripts

REFERENCE = DOCS / "reference"
MARKER = "<!-- The rest of this page is generated from the code by `make docs`. -->"

Schema = dict[str, Any]


def commands_page() -> dict[Path, str]:
    commands = dict(_commands(get_command(app), "mtjudge"))
    index = [
        (f"[`{name.removeprefix('mtjudge ')}`](#{name.replace(' ', '-')})", command.help)
        for name, command in commands.items()
    ]
    parts = ["## All commands", _table(["Command", "What it does"], index)]
    for name, command in commands.items():
        parameters = [each for each in command.params if not each.hidden]
        arguments = [_spelling(each) for each in parameters if each.param_type_name == "argument"]
        rows = [(f"`{_spelling(each)}`", _meaning(each)) for each in parameters]
        parts += [f"## {name}", _paragraph(f"`{' '.join([name, *arguments])}`: {command.help}")]
        parts += [_table(["Argument or flag", "Meaning"], rows)] if rows else []
    return _page("commands.md", parts)


def sweep_file_pages() -> dict[Path, str]:
    schema = sweep_schema()
    parts = ["## Keys", _keys_table(schema), *_sections_under(schema, schema["$defs"])]
    as_json = {REFERENCE / "sweep.schema.json": json.dumps(schema, indent=2) + "\n"}
    return _page("sweep-file.md", parts) | as_json


def _sections_under(section: Schema, definitions: Schema) -> Iterator[str]:
    for key, value in section["properties"].items():
        for name in dict.fromkeys(re.findall(r"#/\$defs/(\w+)", json.dumps(value))):
            if "properties" in (inner := definitions[name]):
                yield from (f"### Keys under `{key}`", _keys_table(inner))
                yield from _sections_under(inner, definitions)


def views_page(database: mtjudge.Database) -> dict[Path, str]:
    """Describe each view by its columns in this database and by the comment that opens its file."""
    views = database.sql(
        "select table_name as name, list(column_name order by column_index) as columns"
        " from duckdb_columns() where schema_name = 'main' and not internal"
        " group by name order by name"
    )
    parts = ["## All views", _paragraph(", ".join(f"[`{v['name']}`](#{v['name']})" for v in views))]
    shared = shared_header()
    parts += ["## Shared columns", _paragraph(shared.prose), _notes_table(shared)]
    for view in views:
        header = read_header(scripts("views")[view["name"]])
        about = header.prose.replace("Grain: one row", "One row")
        parts += [f"## {view['name']}", _paragraph(about)]
        parts += [_paragraph(f"Columns: {_as_code(view['columns'])}.")]
        parts += [_notes_table(header)] if header.notes else []
    return _page("views.md", parts)


def _commands(command: Any, name: str) -> Iterator[tuple[str, Any]]:
    if not hasattr(command, "commands"):
        yield name, command
        return
    for word, subcommand in command.commands.items():
        yield from _commands(subcommand, f"{name} {word}")


def _spelling(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        name = str(parameter.name).upper() + "..." * (parameter.nargs == -1)
        return name if parameter.required else f"[{name}]"
    value = "" if parameter.is_flag else f" {parameter.metavar or 'VALUE'}"
    return ", ".join(sorted(parameter.opts, key=len)) + value


def _meaning(parameter: Any) -> str:
    sentences = [parameter.help]
    kind = parameter.type_descriptor.annotation
    choices = get_args(kind) if get_origin(kind) is Literal else isinstance(kind, EnumType) and kind
    if choices:
        sentences.append(f"One of {_as_code(choices)}.")
    default = parameter.default
    if parameter.required and parameter.param_type_name == "option":
        sentences.append("Required.")
    elif default is not None and default is not False:
        sentences.append(f"Default: {_as_code(default if type(default) is tuple else [default])}.")
    return " ".join(sentences)


def _keys_table(section: Schema) -> str:
    rows = []
    for key, value in section["properties"].items():
        sentences = [value["description"]]
        choices = [each["enum"] for each in value.get("anyOf", [value]) if "enum" in each]
        sentences += [f"The choices are {_as_code(each)}." for each in choices]
        if key in section.get("required", ()):
            sentences.append("Required.")
        elif "default" in value:
            sentences.append("Default: `" + json.dumps(value["default"]).strip('"') + "`.")
        rows.append((f"`{key}`", " ".join(sentences)))
    return _table(["Key", "Meaning"], rows)


def _notes_table(header: Header) -> str:
    notes = [(_as_code(names.split(", ")), meaning) for names, meaning in header.notes.items()]
    return _table(["Column", "Meaning"], notes)


def _page(name: str, parts: Sequence[str]) -> dict[Path, str]:
    """Return the page with these parts after its opening, which is written by hand."""
    opening, _ = (REFERENCE / name).read_text("utf-8").split(MARKER)
    return {REFERENCE / name: opening + "\n\n".join([MARKER, *parts]) + "\n"}


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    cells = ([" ".join(cell.split()).replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def _paragraph(text: str) -> str:
    return fill(" ".join(text.split()), 100, break_long_words=False, break_on_hyphens=False)


def _as_code(values: Iterable[object]) -> str:
    return ", ".join(f"`{each.value if isinstance(each, Enum) else each}`" for each in values)
