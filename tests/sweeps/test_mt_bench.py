"""MT-Bench as FastChat runs it, and its files fetched safely."""

import hashlib
import zipfile
from collections import Counter
from pathlib import Path

import pytest

from mtjudge import Error, InputError
from mtjudge.benches.fetch import PinnedFile, fetch
from mtjudge.simulator import Completion, SimulatedModel
from support import cli, read_jsonl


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
    done = cli("demo")
    assert done.returncode == 0, done.stderr
    for expected in ("simulated", "160 of 160", "Win rates", "$", "mtjudge sql"):
        assert expected in done.stdout
    assert [file.name for file in Path().glob("*.duckdb")] == ["demo.duckdb"]
    assert Path(done.stdout.splitlines()[-1].strip()).samefile("demo.html")


@pytest.fixture
def pinned(tmp_path, monkeypatch):
    """A file whose only sources are in this folder."""
    monkeypatch.delenv("MTJUDGE_DATA", raising=False)
    monkeypatch.setattr("mtjudge.benches.fetch.user_cache_path", lambda _: tmp_path / "cache")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    return PinnedFile("b/q.jsonl", hashlib.sha256(b"right").hexdigest(), (tmp_path / "up").as_uri())


def test_a_file_comes_from_the_wheel_and_then_from_the_cache(pinned):
    wheel = Path("holder-1.0-py3-none-any.whl")
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("holder/data/q.jsonl", "right")
        archive.writestr(
            "holder-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: holder\nVersion: 1.0\n"
        )
        archive.writestr("holder-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
    [path] = fetch([pinned], "holder==1.0")
    wheel.unlink()
    assert fetch([pinned], "holder==1.0") == [path]
    assert path.read_text() == "right"


def test_upstream_is_the_second_source_and_must_match_too(pinned):
    Path("up").write_text("wrong")
    with pytest.raises(Error, match="set MTJUDGE_DATA"):
        fetch([pinned], "holder==1.0")
    Path("up").write_text("right")
    assert fetch([pinned], "holder==1.0")[0].read_text() == "right"


def test_an_edited_file_in_the_data_folder_is_refused(pinned, monkeypatch):
    monkeypatch.setenv("MTJUDGE_DATA", ".")
    Path("b").mkdir()
    Path("b/q.jsonl").write_text("edited")
    with pytest.raises(InputError, match="is not the published file"):
        fetch([pinned], "holder==1.0")
