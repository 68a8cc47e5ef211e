"""The commands, as separate processes."""

import csv
import io
import json
import os
import pty
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import mtjudge
from mtjudge.simulator import Completion, SimulatedModel
from support import THREE, cli, command, error

HOSTILE = "=SUM(A1) {answer} {0} </script> [bold]x[/] \x1b[2J\x9b1m | é"


def test_run_prints_only_rows_on_stdout_and_the_other_commands_read_them(lab):
    file = lab.file(models=THREE, modes=["single", "pairwise-all"])
    planned = json.loads(cli("plan", file, "--format", "json").stdout)
    done = cli("run", file, "--format", "json")

    assert done.returncode == 0, done.stderr
    assert sum(row["calls"] for row in planned) == len(lab.simulator.bills) == 96
    assert "96 of 96 results" in done.stderr
    assert json.loads(done.stdout) == json.loads(cli("results", "--format", "json").stdout)
    assert re.search(r"good +\d\.\d\d +\d\.\d\d to .* 8 of 8", cli("results").stdout)
    assert re.search(r"math +good .* 2 of 2", cli("results", "--by", "category").stdout)
    assert "against turn 1" in cli("results", "--by", "turn").stdout
    assert re.search(r"total +96 of 96 +96 .* price unknown", cli("status").stdout)


def test_missing_results_exit_3_with_the_cause_and_a_remedy(lab):
    lab.script("judge", lambda p: error(400, "Nope") if "snow" in p.text else None)
    done = cli("run", lab.file(), "--workers", 0)
    assert done.returncode == 3
    assert "7 of 8" in done.stdout
    for output in (done.stderr, cli("status").stdout):
        assert (
            "judge judge: 1 of 8 results failed (rejected)\n  question 4: HTTP 400: Nope" in output
        )


def test_run_with_no_file(lab, monkeypatch):
    monkeypatch.setenv("VLLM_BASE_URL", f"{lab.simulator.url}/v1")
    monkeypatch.setenv("MTJUDGE_DB", "deep/other.duckdb")
    flags = ["--bench", "small.jsonl", "--limit", 1, "--workers", 0]
    done = cli("run", "-m", "vllm/weak", "vllm/good", "-j", "vllm/judge", "vllm/judge2", *flags)
    assert done.returncode == 0, done.stderr
    assert [(row["judge"], row["graded"]) for row in mtjudge.connect().results()] == [
        *[("judge", 2)] * 2,
        *[("judge2", 2)] * 2,
    ]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["run"], "Name a sweep file"),
        (["run", "nowhere.yaml"], "nowhere.yaml: cannot be read"),
        (["run", "sweep.yaml", "--limit", "1"], "Set them in the file"),
        (["run", "sweep.yaml", "--retry", "unparsd"], "Did you mean 'unparsed'?"),
        (["run", "sweep.yaml", "--max-tokens", "9"], "goes with --retry"),
        (["results", "--db", "nowhere.duckdb"], "no such database"),
        (["results", "--judge", "jugde"], "Did you mean 'judge'?"),
        (["results", "--run", "7"], "there is no run 7"),
        (["show", "99", "weak"], "there is no question '99' in small"),
        (["sql", "from scoes"], "scores"),
        (["init"], "exists already"),
    ],
)
def test_bad_input_exits_2_with_no_traceback(lab, words, message):
    mtjudge.run(lab.file(), workers=0)
    done = cli(*words)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_init_writes_a_sweep_that_is_valid_with_or_without_its_comments():
    assert cli("init").returncode == 0
    mtjudge.Sweep.from_file("sweep.yaml")
    text = re.sub(r"(?m)^( *)# (?=- |  |\w+:( |$))(?!Built)", r"\1", Path("sweep.yaml").read_text())
    Path("all.yaml").write_text(text)
    assert "support" in repr(mtjudge.Sweep.from_file("all.yaml"))


def test_show_gives_the_very_prompts_that_were_sent(lab):
    lab.run(models=THREE[:2], modes=["single", "pairwise-all"])
    sent = {
        bill.prompt.messages: bill.completion.text
        for bill in lab.simulator.bills
        if bill.prompt.model == "judge"
    }
    rows = [*lab.db.show(3, "weak"), *lab.db.show(3, "weak", "fair")]
    judged = [row for row in rows if row["judge"]]

    assert [row["kind"] for row in judged] == ["grade"] * 2 + ["verdict"] * 4
    for row in judged:
        assert sent[tuple((m["role"], m["content"]) for m in row["messages"])] == row["text"]
    assert judged[-1]["messages"][-1]["content"] in cli("show", 3, "weak", "fair").stdout


def test_what_a_model_wrote_stays_text_everywhere(lab, monkeypatch):
    monkeypatch.setenv("LC_ALL", "C")
    monkeypatch.setenv("PYTHONUTF8", "0")
    lab.one_question()
    lab.script("weak", lambda _: Completion(HOSTILE))
    lab.run()

    def printed(form):
        return cli("sql", "select text, -1 as n from answers", "--format", form).stdout

    assert HOSTILE in lab.sent("judge")[0].text
    assert json.loads(printed("json")) == [{"text": HOSTILE, "n": -1}]
    spelled = HOSTILE.replace("\x1b", r"\x1b").replace("\x9b", r"\x9b")
    assert list(csv.reader(io.StringIO(printed("csv"))))[1] == [f"'{spelled}", "-1"]
    assert spelled in printed("table")
    assert spelled in cli("show", 1, "weak").stdout
    assert r"&lt;/script> \[bold\]x\[/\] \\x1b\[2J\\x9b1m \| é" in printed("markdown")


def test_sql_keeps_every_column_and_gives_plain_json(lab):
    lab.run()
    query = "select sum(turn) a, 1.5 a, 'nan'::double b, date '2026-01-31' c from answers"
    assert json.loads(cli("sql", "-", "--format", "json", input=query).stdout) == [
        {"a": 12, "a_1": 1.5, "b": None, "c": "2026-01-31"}
    ]


def test_a_terminal_gets_a_live_display(lab, monkeypatch):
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
    assert re.search(rb"weak .*\d/8", shown)


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [
        (["--help"], {"ray", "duckdb", "pydantic", "aiohttp", "pyarrow"}),
        (["results"], {"ray", "aiohttp"}),
        (["plan", "sweep.yaml"], {"ray"}),
        (["run", "sweep.yaml"], {"ray"}),
    ],
)
def test_commands_that_make_no_call_load_nothing_heavy(lab, words, unwanted):
    mtjudge.run(lab.file(), workers=0)
    timed = [sys.executable, "-X", "importtime", *command(*words)[1:]]
    done = subprocess.run(timed, capture_output=True, text=True, check=True)
    loaded = set(re.findall(r"\| +(\w+)", done.stderr))
    assert "typer" in loaded
    assert not loaded & unwanted


def test_everything_in_all_can_be_imported():
    assert [getattr(mtjudge, name).__name__ for name in mtjudge.__all__] == mtjudge.__all__
