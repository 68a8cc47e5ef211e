"""The limits that a sweep states hold for all its calls together."""

import itertools

from mtjudge.simulator import SimulatedModel
from support import error


def test_a_providers_concurrency_is_shared_by_its_models(lab):
    lab.simulator.models |= {name: SimulatedModel(5, seconds=0.05) for name in ("weak", "fair")}
    models = ["sim-gemini/weak", "sim-gemini/fair"]
    lab.run(models=models, limits={"sim-gemini": {"concurrency": 3}}, answers_only=True)
    assert lab.simulator.most_in_flight == 3


def test_a_stated_rate_spaces_the_calls_and_their_retries(lab):
    tries = itertools.count()
    lab.script("weak", lambda _: error(500) if next(tries) % 2 else None)
    lab.run(limits={"sim-openai/weak": {"rpm": 600}}, answers_only=True)
    times = [prompt.at for prompt in lab.sent("weak")]
    assert times[-1] - times[0] >= (len(times) - 4) / 10
