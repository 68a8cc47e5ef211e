"""A short run of the benchmarks' chaos scenario."""

import sys

import pytest
from benchmarks.scenarios.chaos import Faults, measure_under
from benchmarks.setting import Setting


@pytest.mark.skipif(sys.platform != "linux", reason="finds Ray's actors in /proc")
def test_faults_throttling_and_killed_actors_and_drivers_change_no_result(tmp_path):
    faults = Faults(
        models=3,
        questions=6,
        actor_kills=1,
        driver_kills=1,
        flags="--faults 0.1 --rpm 1800 --burst 0.1 --no-headers --latency 0.1",
    )

    table = measure_under(faults, Setting(tmp_path))

    assert not table.missed, f"\n{table}"
