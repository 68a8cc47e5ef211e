"""When a daily measurement is resumed, and when it is given up."""

from datetime import date

import pytest

from mtjudge.planning.measurements import Attempt, is_unfinished


@pytest.mark.parametrize(
    ("runs", "today", "expected"),
    [
        ([(1, "complete")], 2, False),
        ([(1, "interrupted")], 2, True),
        ([(1, "incomplete"), (1, "incomplete")], 2, True),
        ([(1, "incomplete"), (2, "incomplete")], 2, True),
        ([(1, "incomplete"), (2, "incomplete")], 3, False),
        ([(1, "budget"), (2, "budget"), (3, "detached")], 4, True),
        ([(1, "running")], 8, True),
        ([(1, "running")], 9, False),
    ],
)
def test_a_measurement_is_resumed_until_it_ends_fails_again_or_grows_old(runs, today, expected):
    attempts = [Attempt(date(2027, 1, day), status, True) for day, status in runs]
    assert is_unfinished(attempts, date(2027, 1, today)) == expected
