"""Flags that are wrong, and the help that says what is right."""

from functools import reduce

import pytest
from typer.main import get_command

import mtjudge
from mtjudge.cli import app
from releases import surface
from support import invoke


def single_flags(command, words=()):
    for name, inner in getattr(command, "commands", {}).items():
        yield from single_flags(inner, (*words, name))
    for flag in command.params:
        if flag.param_type_name == "option" and not flag.multiple and not flag.is_flag:
            yield words, flag


def test_every_command_refuses_two_values_for_each_flag_that_takes_one(tmp_path):
    tried = set()
    group = get_command(app)
    for words, flag in single_flags(group):
        choices = surface.choices(flag.type_descriptor.annotation)
        one, two, *_ = choices or (["0", "1"] if "allow" in flag.name else ["1", "2"])
        twice = [flag.opts[0], *[one] * flag.nargs, flag.opts[-1], *[two] * flag.nargs]
        command = reduce(lambda inner, word: inner.commands[word], words, group)
        with pytest.raises(
            Exception, match=f"{flag.opts[0]} is given twice, with different"
        ) as error:
            command.make_context("mtjudge", twice)
        assert error.value.exit_code == 2
        tried.add((*words, flag.opts[0]))
    assert {("results", "--judge"), ("run", "--db"), ("fastchat", "gen_judgment", "--rpm")} < tried
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "line",
    [
        "results --format json --format JSON --db results.duckdb --db ./results.duckdb",
        "results --all-versions --all-versions --run 1 --run 01",
        "audit verbosity -j judge -j judge2",
    ],
)
def test_one_value_in_two_spellings_is_accepted(line):
    name, *words = line.split()
    assert get_command(app).commands[name].make_context(name, words).params


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("results --db=a --db b", "--db is given twice, with different values. Keep one of them."),
        ("results -jjudge --judge other", "--judge is given twice"),
        ("compare a b --by x", "'--by': 'x' is not one of 'category', 'turn'."),
        ("results --run x --run y", "'--run': it must be a whole number."),
        ("run --budget x", "'--budget': it must be a number."),
        ("serve --port 99999", "'--port': it must be 65535 or less."),
        ("fastchat show_result --mode x", "'--mode': 'x' is not one of"),
    ],
)
def test_a_bad_value_exits_2_and_is_explained_in_our_words(line, message):
    done = invoke(*line.split())
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr


def test_every_argument_and_flag_has_help():
    for name, command in get_command(app).commands.items():
        assert [each.name for each in command.params if not each.help] == [], name


def test_everything_in_all_can_be_imported():
    assert [getattr(mtjudge, name).__name__ for name in mtjudge.__all__] == mtjudge.__all__
