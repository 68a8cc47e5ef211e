"""A sweep on three machines, judged by the provider's books."""

from collections import Counter
from secrets import token_hex

import pytest

from mtjudge.simulator import SimulatedModel
from network import PATIENCE_SECONDS, RAY_ADDRESS, Meter, Network, wait_until
from services import serving
from support import command

MODELS = [f"model{number}" for number in range(6)]
TURNS = 8
RPM = 1200
KEY = f"sk-{token_hex(16)}"


@pytest.fixture
def network(lab):
    with Network(lab.folder) as made:
        made.start_ray()
        yield made


@pytest.fixture
def meter(network, simulator):
    simulator.models |= {name: SimulatedModel(3 + n) for n, name in enumerate(MODELS)}
    simulator.models["judge"] = SimulatedModel(None, seconds=0.3)
    with Meter(network.listen("head"), simulator, rpm=RPM, key=KEY) as running:
        yield running


def test_nodes_share_one_quota_and_the_sweep_outlives_one_of_them(lab, network, meter):
    sweep = lab.file(
        modes=["single", "pairwise-all"],
        models=[f"far/{name}" for name in MODELS],
        judges=["far/judge"],
        providers={"far": {"api": "openai", "base_url": meter.url, "api_key_env": "FAR_KEY"}},
    )
    run = command("run", sweep, "--db", lab.db.path, "--ray-address", RAY_ADDRESS, "--workers", 3)
    # Only the driver is given the key, and the sweep does not state the quota.
    driver = network.start("head", run, "driver.log", FAR_KEY=KEY)
    log = lab.folder / "driver.log"

    def during_the_run(condition, what):
        wait_until(lambda: condition() or driver.poll() is not None, what)
        assert driver.poll() is None, f"the run ended before {what}:\n{log.read_text()}"

    def judging():
        return Counter(call.host for call in meter.accepted[:] if call.model == "judge")

    during_the_run(lambda: min(judging()["one"], judging()["two"]) >= 15, "both workers judged")
    meter.holding = "two"
    during_the_run(lambda: meter.held, "a call was held")
    # While these pass, earlier replies reach the driver. Then only the held ones are in flight.
    later = len(meter.accepted) + 40
    during_the_run(lambda: len(meter.accepted) >= later, "the others went on")
    network.kill("two")
    before = judging()

    assert driver.wait(PATIENCE_SECONDS) == 0, log.read_text()
    answers = len(MODELS) * TURNS
    wanted = {"answers": answers, "grades": answers, "verdicts": answers * (len(MODELS) - 1)}
    for view, count in wanted.items():
        assert lab.sql(f"select status, count(*) from {view} group by all") == [("ok", count)]
    assert judging()["one"] > before["one"]

    # Strict, since nodes that each took the whole quota would soon be slowed by their refusals.
    assert len(meter.refused) <= len(meter.accepted) // 100

    paid = Counter(call.body for call in meter.accepted)
    assert paid - Counter(set(paid)) <= Counter(call.body for call in meter.held)
    assert lab.value("select count(*) from calls") == len(paid)


def test_a_function_and_a_service_work_where_the_workers_cannot_see_the_sweep(lab, network):
    (lab.folder / "shelf.txt").write_text("From the shelf.")
    (lab.folder / "bot.py").write_text(
        "from pathlib import Path\n"
        "def answer(messages): return Path(__file__).with_name('shelf.txt').read_text()"
    )
    with serving(lambda _: (200, {"a": "From the web."}), network.listen("head")) as (
        url,
        requests,
    ):
        http = {"url": url, "body": {"chat": "{messages}"}, "text": "a"}
        sweep = lab.file(
            models=[{"name": "bot", "python": "bot.py:answer"}, {"name": "web", "http": http}],
            judges=[{"name": "shelf", "check": "contains", "value": "shelf"}],
        )
        flags = "--db", lab.db.path, "--ray-address", RAY_ADDRESS, "--workers", 3
        driver = network.start("head", command("run", sweep, *flags), "driver.log")
        assert driver.wait(PATIENCE_SECONDS) == 0, (lab.folder / "driver.log").read_text()
    assert len(requests) == TURNS
    assert lab.sql("select model, score, count(*) from grades group by all order by all") == [
        ("bot", 1, TURNS),
        ("web", 0, TURNS),
    ]
