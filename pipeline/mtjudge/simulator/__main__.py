"""The simulator with limits and faults, for benchmarks. It prints its URL, which is on loopback.

Every model name is served. A name that starts with "judge" is a judge. Any other is a candidate,
whose quality rises with the number at its end, from m00 to m39. Limits are for each model.
GET /ledger gives what was billed.
"""

import argparse
import math
import time
from contextlib import suppress
from functools import cache, partial

from mtjudge.simulator import Limits, SimulatedModel, Simulator
from mtjudge.simulator.models import quality_of

_NUMBERS: dict[str, tuple[type, float, float, str]] = {
    # Flag: type, default, highest value, help.
    "--rpm": (int, 0, math.inf, "limit on requests a minute; 0 for none"),
    "--tpm": (int, 0, math.inf, "limit on tokens a minute; 0 for none"),
    "--burst": (float, 1, math.inf, "seconds of unused allowance that are saved up"),
    "--slots": (int, 0, math.inf, "limit on calls in flight; 0 for none"),
    "--latency": (float, 0, 86_400, "a reply's median time, in seconds"),
    "--spread": (float, 0.3, 10, "standard deviation of that time's logarithm"),
    "--faults": (float, 0, 1, "share of admitted calls that fail, unbilled"),
    "--wordiness": (int, 1, 10_000, "how many times as long as usual an answer is"),
    "--strays": (float, 0, 1, "share of requests that get a 429 at random"),
    "--lifetime": (float, 1800, 10**7, "exit after this many seconds"),
}


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m mtjudge.simulator", description=__doc__)
    for flag, (kind, default, _, text) in _NUMBERS.items():
        parser.add_argument(flag, type=kind, default=default, help=f"{text} (default {default})")
    parser.add_argument("--no-headers", action="store_true", help="keep the limits secret")
    parser.add_argument("--cap-is-free", action="store_true", help="count only prompts as tokens")
    parser.add_argument("--seed", type=int, default=0, help="for faults, latency and sampling")
    options = parser.parse_args()
    for flag, (_, _, highest, _) in _NUMBERS.items():
        if not 0 <= getattr(options, flag[2:]) <= highest:
            parser.error(f"{flag} must be from 0 to {highest}")
    return options


def model_named(options: argparse.Namespace, name: str) -> SimulatedModel:
    limits = Limits(
        options.rpm,
        options.tpm,
        options.slots,
        options.burst,
        announced=not options.no_headers,
        counts_cap=not options.cap_is_free,
        strays=options.strays,
    )
    return SimulatedModel(
        quality_of(name),
        seconds=options.latency,
        spread=options.spread,
        faults=options.faults,
        limits=limits,
        position_bias=0.3,
        wordiness=options.wordiness,
        lifelike=True,
    )


def main() -> None:
    options = read_options()
    simulator = Simulator({}, seed=options.seed, history=False)
    simulator.unlisted = cache(partial(model_named, options))
    with simulator, suppress(KeyboardInterrupt):
        print(simulator.url, flush=True)
        time.sleep(options.lifetime)


if __name__ == "__main__":
    main()
