"""Waits that nothing calls for. Each is measured against the same sweep without its cause."""

import time
from dataclasses import replace

from benchmarks.server import JUDGE, Ledger, serve
from benchmarks.setting import QUESTIONS, SIMULATOR, Failed, Setting
from benchmarks.sweep import Sweep
from benchmarks.tables import Figure, Table

_STRAY_SHARE, _STRAY_MODELS = 0.05, 8
_LATENCY, _SLOWDOWN, _FAST_MODELS = 0.5, 50, 4
_PRICE = {"input": 1, "output": 4}
_LONGEST_WAIT_SECONDS = 90
_SMALL_CAP, _LARGE_CAP = 512, 16_384
_CAP_FLAGS = "--tpm 6000000 --latency 0.5 --cap-is-free"


def strays(setting: Setting) -> Table:
    def ledger(flags: str) -> Ledger:
        with serve(replace(setting, server=SIMULATOR), f"--latency 1 {flags}") as server:
            folder, questions = setting.new_folder("strays"), setting.scaled(QUESTIONS)
            sweep = Sweep(folder, server, models=_STRAY_MODELS, questions=questions)
            with sweep.start(workers=2) as run:
                run.finish()
            return server.read()

    calm, refusing = ledger(""), ledger(f"--strays {_STRAY_SHARE}")
    usual, rate = (each["billed"] / each.busy_seconds for each in (calm, refusing))
    return Table(
        "Stray 429s",
        f"{calm['billed']:,} calls to the simulator, with no limit and replies of one second. "
        f"{_STRAY_SHARE:.0%} of the requests get a 429 that asks for a wait of one second.",
        [
            Figure(
                "Rate with stray 429s, against none",
                f"{rate / usual:.2f} ({rate:,.0f} and {usual:,.0f} calls a second)",
                "0.8 or more",
                rate / usual >= 0.8,
            ),
            Figure("429s", f"{refusing['throttled']:,}"),
        ],
    )


def slow_model(setting: Setting) -> Table:
    free = _until_the_fast_are_graded(setting, None)
    usd = sum(free[f"{kind}_tokens"] * price for kind, price in _PRICE.items()) / 1e6
    budget = round(2 * usd * (_FAST_MODELS + 1) / _FAST_MODELS, 2)
    capped = _until_the_fast_are_graded(setting, budget)
    ratio = capped.busy_seconds / free.busy_seconds
    return Table(
        "A slow model under a budget",
        f"{_FAST_MODELS} models and the judge reply in {_LATENCY} s, and one more model is "
        f"{_SLOWDOWN} times slower. The budget of ${budget:.2f} is twice what the sweep costs.",
        [
            Figure(
                "Time until the others are graded, against no budget",
                f"{ratio:.2f} ({capped.busy_seconds:.1f} s and {free.busy_seconds:.1f} s)",
                "1.2 or less",
                ratio <= 1.2,
            )
        ],
    )


def _until_the_fast_are_graded(setting: Setting, budget: float | None) -> Ledger:
    with (
        serve(setting, f"--latency {_LATENCY}") as fast,
        serve(setting, f"--latency {_LATENCY * _SLOWDOWN}") as slow,
    ):
        questions = setting.scaled(QUESTIONS)
        servers = {"sim-openai": fast, "slow": slow}
        sweep = Sweep(
            setting.new_folder("slow"),
            fast,
            models=_FAST_MODELS,
            questions=questions,
            modes=["single"],
            more_models=["slow/m39"],
            providers={n: {"api": "openai", "base_url": f"{s.url}/v1"} for n, s in servers.items()},
            prices=dict.fromkeys(servers, _PRICE),
            budget_usd=budget,
        )
        deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
        with sweep.start(workers=2):
            while (ledger := fast.read())["billed"] < sweep.calls:
                if time.monotonic() > deadline:
                    raise Failed(f"the fast models were not graded in {_LONGEST_WAIT_SECONDS} s")
                time.sleep(0.05)
        return ledger


def output_cap(setting: Setting) -> Table:
    def judged(cap: int) -> tuple[float, Ledger]:
        with serve(replace(setting, server=SIMULATOR), _CAP_FLAGS) as server:
            sweep = Sweep(
                setting.new_folder("cap"),
                server,
                models=3,
                questions=setting.scaled(QUESTIONS // 2),
                judges=[{"model": f"sim-openai/{JUDGE}", "params": {"max_tokens": cap}}],
            )
            with sweep.start(workers=2) as run:
                run.finish()
            return server.judge_seconds(), server.read().of(JUDGE)

    (usual, _), (seconds, judge) = judged(_SMALL_CAP), judged(_LARGE_CAP)
    return Table(
        f"A large output cap: `{_CAP_FLAGS}`",
        f"{judge['billed']:,} judge calls to the simulator, which counts only their prompts.",
        [
            Figure(
                f"Rate with a cap of {_LARGE_CAP:,} tokens, against one of {_SMALL_CAP}",
                f"{usual / seconds:.2f} ({seconds:.1f} s and {usual:.1f} s)",
                "0.9 or more",
                usual / seconds >= 0.9,
            ),
            Figure("429s", f"{judge['throttled']:,}"),
        ],
    )
