"""Questions are grouped by their cells, and none is lost."""

from datetime import date

import pytest

from mtjudge.analysis.question_groups import grouped

NEW_YEAR, EVE = date(2026, 1, 1), date(2025, 12, 31)


@pytest.mark.parametrize(
    ("cells", "groups"),
    [
        (["b", None, "A", " ", "b"], [("A", [2]), ("b", [0, 4]), (None, [1, 3])]),
        ([10, "9", "10", -0.5, "x"], [(-0.5, [3]), ("9", [1]), (10, [0, 2]), ("x", [4])]),
        ([["a", "b", "a"], [], [None, "b"]], [("a", [0]), ("b", [0, 2]), (None, [1])]),
        ([False, 0, {"a": 1}], [(0, [1]), (False, [0]), ({"a": 1}, [2])]),
        ([NEW_YEAR, None, EVE], [(EVE, [2]), (NEW_YEAR, [0]), (None, [1])]),
    ],
)
def test_cells_make_ordered_groups(cells, groups):
    values, (keys, parts) = grouped(dict(enumerate(cells)))
    members = [
        [k for k, p in zip(keys, parts, strict=True) if p == str(n)] for n in range(len(values))
    ]
    assert list(zip(values, members, strict=True)) == groups
