"""What only a real process shows: its streams, exit status, imports and terminal."""

import os
import pty
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import mtjudge
from mtjudge.simulator import SimulatedModel
from support import cli, command


def test_an_error_is_one_message_on_stderr_in_any_locale(monkeypatch):
    monkeypatch.setenv("LC_ALL", "C")
    monkeypatch.setenv("PYTHONUTF8", "0")
    Path("s.yaml").write_text("modèls: []", "utf-8")
    done = cli("plan", "s.yaml")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == "s.yaml:1: unknown key 'modèls'. Did you mean 'models'?\n"
    done = cli("init", "nowhere/s.yaml")
    assert (done.returncode, done.stderr) == (1, "nowhere/s.yaml: No such file or directory.\n")


def test_the_simulator_serves_a_sweep_with_no_key_until_it_is_interrupted(monkeypatch):
    Path("q.csv").write_text("question\nWhy?\nHow?\n")
    words = command("simulate", "--port", 0)
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as simulator:
        try:
            monkeypatch.setenv("SIMULATOR_BASE_URL", simulator.stdout.readline().strip())
            models = ["simulator/tiny", "simulator/large"]
            sweep = mtjudge.Sweep(bench="q.csv", models=models, judges=["simulator/judge"])
            run = mtjudge.run(sweep, workers=0)
            simulator.send_signal(signal.SIGINT)
            assert simulator.wait(30) == 0
        finally:
            simulator.kill()
    assert [(row["model"], row["graded"]) for row in run.results] == [("large", 2), ("tiny", 2)]


def test_a_terminal_gets_a_live_display(lab, monkeypatch):
    lab.one_question("One?", "Two?")
    monkeypatch.setenv("TERM", "xterm")
    lab.simulator.models["weak"] = SimulatedModel(3, seconds=0.3)
    ours, theirs = pty.openpty()
    shown = b""
    with subprocess.Popen(command("run", lab.file(), "--workers", 0), stderr=theirs) as running:
        os.close(theirs)
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    assert running.returncode == 0
    assert re.search(rb"weak .*\d/2", shown)


def test_commands_that_make_no_call_load_nothing_heavy(lab):
    lab.one_question()
    mtjudge.run(lab.file(), workers=0)
    for line, unwanted in {
        "--help": {"duckdb", "pydantic", "aiohttp", "pyarrow"},
        "results": {"aiohttp"},
        "plan sweep.yaml": set(),
        "run sweep.yaml": set(),
    }.items():
        timed = [sys.executable, "-X", "importtime", *command(*line.split())[1:]]
        done = subprocess.run(timed, capture_output=True, text=True, check=True)
        loaded = set(re.findall(r"\| +([\w.]+)", done.stderr))
        assert "typer" in loaded
        assert not loaded & {*unwanted, "ray", "mtjudge.report", "plotly", "latex2mathml"}, line
