"""A flag that takes one value, given twice."""

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from mtjudge.cli import app


def single_flags(command, words=()):
    for name, inner in getattr(command, "commands", {}).items():
        yield from single_flags(inner, (*words, name))
    for flag in command.params:
        if flag.param_type_name == "option" and not flag.multiple and not flag.is_flag:
            yield words, flag


def test_every_command_refuses_two_values_for_each_flag_that_takes_one(tmp_path):
    tried = set()
    for words, flag in single_flags(get_command(app)):
        choices = getattr(flag.type_descriptor.annotation, "__members__", {}).values()
        one, two, *_ = [*map(str, choices)] or (["0", "1"] if "allow" in flag.name else ["1", "2"])
        twice = [flag.opts[0], *[one] * flag.nargs, flag.opts[-1], *[two] * flag.nargs]
        done = CliRunner().invoke(app, [*words, *twice])
        assert done.exit_code == 2, (words, twice)
        assert f"{flag.opts[0]} is given twice, with different values." in done.stderr
        tried.add((*words, flag.opts[0]))
    assert {("results", "--judge"), ("run", "--db"), ("fastchat", "gen_judgment", "--rpm")} < tried
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ("results --db=a --db b", 2),
        ("results -jjudge --judge other", 2),
        ("results --format json --format JSON --db results.duckdb --db ./results.duckdb", 0),
        ("results --all-versions --all-versions --run 1 --run 01", 0),
        ("audit verbosity -j judge -j judge2", 0),
    ],
)
def test_the_values_count_and_not_their_spelling(lab, words, status):
    lab.one_question()
    lab.run(judges=["sim-openai/judge", "sim-openai/judge2"])
    done = CliRunner().invoke(app, words.split(), catch_exceptions=False)
    assert (done.exit_code, "given twice" in done.stderr) == (status, bool(status))
