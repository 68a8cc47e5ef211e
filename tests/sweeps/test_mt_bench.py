"""MT-Bench as FastChat runs it."""

from collections import Counter
from pathlib import Path

import pytest

from mtjudge.simulator import Completion, SimulatedModel
from support import invoke, read_jsonl


def test_every_request_and_every_figure_is_fastchats(lab, data):
    trace = data / "fastchat_trace"
    recorded = [
        request
        for step in ("answers", "single", "pair")
        for request in read_jsonl(trace / f"requests_{step}.jsonl.gz")
    ]
    replies = {(r["model"], tuple(map(tuple, r["messages"]))): r["reply"] for r in recorded}
    lab.simulator.models |= dict.fromkeys(("m05", "m30", "gpt-4"), SimulatedModel())
    lab.simulator.script = lambda prompt: Completion(replies[prompt.model, prompt.messages])
    system = recorded[0]["messages"][0][1]

    lab.run(
        bench="mt-bench",
        modes=["single", "pairwise-all"],
        models=[{"model": f"sim-openai/{name}", "system": system} for name in ("m05", "m30")],
        judges=["sim-openai/gpt-4"],
    )

    assert Counter(
        (p.model, p.messages, p.params["temperature"], p.cap) for p in lab.simulator.received
    ) == Counter(
        (r["model"], tuple(map(tuple, r["messages"])), r["temperature"], r["max_tokens"])
        for r in recorded
    )
    # As FastChat's show_result printed them.
    assert lab.sql("select turn1, turn2, score from scores order by model") == [
        (3.725, 3.6375, 3.68125),
        (7.4375, 7.575, 7.50625),
    ]
    assert lab.sql("select wins, losses, ties, win_rate from win_rates where model = 'm30'") == [
        (158, 1, 1, 0.990625)
    ]


@pytest.mark.usefixtures("data")
def test_the_demo_keeps_to_its_own_database_and_says_that_it_is_simulated(monkeypatch):
    monkeypatch.setenv("MTJUDGE_DB", "mine.duckdb")
    done = invoke("demo", "--workers", 0)
    assert done.exit_code == 0, done.stderr
    for expected in ("simulated", "160 of 160", "Win rates", "$", "mtjudge sql"):
        assert expected in done.stdout
    assert [file.name for file in Path().glob("*.duckdb")] == ["demo.duckdb"]
    assert Path(done.stdout.splitlines()[-1].strip()).samefile("demo.html")
