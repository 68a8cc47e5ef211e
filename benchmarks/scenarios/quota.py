"""How much of the judge's quota is used, when mtjudge is not told what that is."""

from typing import Literal

from benchmarks.server import JUDGE, Ledger, serve
from benchmarks.setting import QUESTIONS, Setting
from benchmarks.sweep import JUDGE_CAP, Sweep
from benchmarks.tables import Figure, Table

Unit = Literal["rpm", "tpm"]

LIMITS: dict[Unit, int] = {"rpm": 2400, "tpm": 2_400_000}
LATENCY = 0.5
_MODELS = 5
# The server counts as OpenAI does.
_TOKENS_CHARGED = f"select sum(greatest(input_tokens, {JUDGE_CAP})) from calls where role = 'judge'"


def server_flags(unit: Unit, headers: bool) -> str:
    return f"--{unit} {LIMITS[unit]} --latency {LATENCY}" + " --no-headers" * (not headers)


def measure(unit: Unit, headers: bool, setting: Setting) -> Table:
    flags = server_flags(unit, headers)
    with serve(setting, flags) as server:
        sweep = Sweep(
            setting.new_folder("quota"),
            server,
            models=_MODELS,
            questions=setting.scaled(QUESTIONS),
            modes=["pairwise-all"],
        )
        with sweep.start(workers=2) as run:
            run.follow(server.read)
            run.finish()
        judge_seconds, ledger = server.judge_seconds(), server.read()
    judge = ledger.of(JUDGE)
    used = judge["billed"] if unit == "rpm" else sweep.count(_TOKENS_CHARGED)
    ideal_seconds = 60 * used / LIMITS[unit]
    least_share, most_429s = (0.96, 0.01) if headers else (0.92, 0.03)
    share = ideal_seconds / judge_seconds
    return Table(
        f"Quota: `{flags}`",
        f"{_MODELS} models and {sweep.judge_calls:,} judge calls, from an empty database, on two "
        f"actors. At the limit they take {ideal_seconds:.1f} s. Each model has the same limit.",
        [
            Figure(
                "Share used, from the judge's first request to its last reply",
                f"{share:.1%} ({judge_seconds:.1f} s)",
                f"{least_share:.0%} or more",
                share >= least_share,
            ),
            Figure(
                "The same, from the first request to any model",
                f"{ideal_seconds / ledger.busy_seconds:.1%} ({ledger.busy_seconds:.1f} s)",
            ),
            Figure(
                "The same, over the whole command",
                f"{ideal_seconds / run.seconds:.1%} ({run.seconds:.1f} s)",
            ),
            _throttled("429s, of the judge's calls", judge, most_429s),
            _throttled("429s, of all calls", ledger, most_429s),
        ],
    )


def _throttled(what: str, ledger: Ledger, most: float) -> Figure:
    share = ledger["throttled"] / ledger["billed"]
    return Figure(
        what, f"{share:.2%} ({ledger['throttled']:,})", f"{most:.0%} or less", share <= most
    )
