"""Which models the report holds the others against."""

import pytest

from mtjudge.api.reporting.experiments import bases_among

GRID = {"ck1": {"step": 1}, "ck2": {"step": 2}}


@pytest.mark.parametrize(
    ("opponents", "bases"),
    [
        ({"a": None, "database": None, "b": None}, []),
        ({"a": None, "llama-base": None, "Base": None}, ["Base", "llama-base"]),
        ({"base": None}, []),
        ({"a": 1, "hub": 2, "base": 1}, ["hub", "base"]),
        ({"a": 2, "b": 2, "c": 2}, []),
        ({"ck1": None, "llama": None, "ck2": None}, ["llama"]),
        (dict.fromkeys([*GRID, "a", "b", "baseline"]), ["baseline"]),
        (dict.fromkeys([*GRID, "a", "b", "c", "d"]), ["a", "b", "c"]),
    ],
)
def test_a_base_is_the_one_opponent_or_named_so_or_outside_the_grid(opponents, bases):
    board = [{"model": name, "opponents": count} for name, count in opponents.items()]
    assert bases_among(board, GRID) == bases
