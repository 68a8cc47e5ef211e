"""When a daily measurement is resumed, and when it is given up."""

from datetime import UTC, datetime, timedelta

import pytest

from mtjudge.planning.measurements import Attempt, is_unfinished


def at(hour):
    return datetime(2027, 1, 1, tzinfo=UTC) + timedelta(hours=hour)


@pytest.mark.parametrize(
    ("runs", "hour", "expected"),
    [
        ({23: "complete"}, 25, False),
        ({23: "incomplete"}, 25, True),
        ({23: "incomplete", 25: "incomplete"}, 27, True),
        ({23: "incomplete", 40: "incomplete"}, 47, False),
        ({2: "budget", 26: "detached", 50: "incomplete"}, 51, True),
        ({2: "running"}, 2 + 7 * 24, True),
        ({2: "running"}, 3 + 7 * 24, False),
    ],
)
def test_a_measurement_is_resumed_until_it_ends_or_grows_old(runs, hour, expected):
    attempts = [Attempt(at(started), status, True) for started, status in runs.items()]
    assert is_unfinished(attempts, at(hour)) == expected
