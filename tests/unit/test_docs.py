"""The manual's links, flags and sweeps are valid, and its reference is up to date."""

import ast
import importlib
import inspect
import re
import shlex

from docs_pages import BLOCK, DOCS, PAGES, ROOT, blocks
from docs_reference import commands_page, sweep_file_pages
from typer.main import get_command

import mtjudge
from mtjudge.cli import app

LINK = re.compile(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)")


def prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def test_the_reference_of_commands_and_keys_is_up_to_date():
    for path, text in (commands_page() | sweep_file_pages()).items():
        assert path.read_text("utf-8") == text, "Run `make docs`."


def test_every_public_name_has_an_entry():
    page = prose(DOCS / "reference/python.md")
    methods = [name for name in vars(mtjudge.Database) if not name.startswith("_")]
    names = [*mtjudge.__all__, *methods]
    assert [name for name in names if not re.search(rf"[`.]{name}[`(]", page)] == []


def test_every_public_function_is_shown_with_its_arguments():
    shown = dict(re.findall(r"(?m)^\| `(\w+)\((.*?)\)`", prose(DOCS / "reference/python.md")))
    public = {name: getattr(mtjudge, name) for name in mtjudge.__all__} | vars(mtjudge.Database)
    shown["run_async"] = shown["run"]
    for name, function in public.items():
        if inspect.isfunction(function) and not name.startswith("_") and name != "connect":
            arguments = set(inspect.signature(function).parameters) - {"self"}
            assert set(re.findall(r"\w+", shown[name])) == arguments, name


def test_every_link_leads_to_a_file_and_a_heading():
    for page in PAGES:
        for path, anchor in LINK.findall(prose(page)):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            headings = re.findall(r"(?m)^#+ (.*)", prose(target)) if anchor else []
            slugs = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert not anchor or anchor in slugs, (page, path, anchor)


def test_the_index_lists_every_page():
    index = DOCS / "README.md"
    listed = {DOCS / path for path, _ in LINK.findall(prose(index))}
    assert set(PAGES) - listed == {index, ROOT / "README.md"}


def test_the_commands_shown_without_output_have_valid_flags():
    lines = [line for block in blocks("sh") for line in block.splitlines()]
    commands = [shlex.split(line, comments=True) for line in lines if line.startswith("mtjudge ")]
    assert commands
    for _, name, *words in commands:
        get_command(app).commands[name].make_context(name, words)


def test_the_python_shown_imports_only_names_that_exist():
    nodes = [node for block in blocks("python") for node in ast.walk(ast.parse(block))]
    imports = [n for n in nodes if isinstance(n, ast.ImportFrom) and n.module.startswith("mtjudge")]
    assert imports
    for node in imports:
        module = importlib.import_module(node.module)
        assert [each.name for each in node.names if not hasattr(module, each.name)] == []
