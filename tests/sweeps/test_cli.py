"""What the commands print, and their exit statuses."""

import csv
import io
import json
import re
import shlex

import pytest

import mtjudge
from mtjudge.simulator import Completion, SimulatedModel
from support import PRICES, THREE, error, invoke

ALL_MODES = ["single", "pairwise-all"]
HOSTILE = "=SUM(A1) {answer} {0} </script> [bold]x[/] \x1b[2J\x9b1m | é"


def run(file, *flags):
    return invoke("run", file, "--workers", 0, *flags)


def height(text):
    """Count the lines that the text takes on a screen 120 characters wide."""
    return sum(-(-len(line) // 120) or 1 for line in text.splitlines())


def test_run_prints_only_rows_on_stdout_and_the_other_commands_read_them(lab):
    file = lab.file(models=THREE, modes=ALL_MODES)
    planned = json.loads(invoke("plan", file, "--format", "json").stdout)
    done = run(file, "--format", "json")

    assert done.exit_code == 0, done.stderr
    assert sum(row["calls"] for row in planned) == len(lab.simulator.bills) == 96
    assert "96 of 96 results" in done.stderr
    assert json.loads(done.stdout) == json.loads(invoke("results", "--format", "json").stdout)
    assert re.search(r"good +\d\.\d\d +\d\.\d\d to .* 8 of 8", invoke("results").stdout)
    by_category = invoke("results", "--by", "category").stdout
    assert re.search(r"writing +good +[\d.]+ +[\d.]+ to [\d.]+ +4 of 4", by_category)
    # The category math has a single question, so it has no interval.
    assert re.search(r"math +good +[\d.]+ +- +2 of 2", by_category)
    assert "against turn 1" in invoke("results", "--by", "turn").stdout
    assert re.search(r"total +96 of 96 +96 .* price unknown", invoke("status").stdout)


def test_a_large_run_ends_with_one_screen_also_when_results_are_missing(lab):
    lab.many_questions(2)
    lab.simulator.unlisted = lambda name: SimulatedModel(1 + int(name[1:]) * 0.7)
    models = [f"sim-openai/m{n}" for n in range(12)]
    judges = ["sim-openai/judge", "sim-openai/judge2"]
    file = lab.file(models=models, judges=judges, modes=ALL_MODES, prices=PRICES)
    broken = {"m3", "m4", "m5", "m6", "m7"}
    lab.simulator.script = lambda p: (
        error(400, "No") if p.model in broken and "Q1" in p.text else None
    )

    done = run(file, "--db", "other.duckdb")

    screen = done.output[done.output.index("Scores and") :]
    assert done.exit_code == 3
    assert height(screen) <= 30
    assert "  5 failed (rejected): m3, m4, m5 and 2 more\n    question 1: HTTP 400: No\n" in screen
    assert screen.count("HTTP 400") == 1
    assert "mtjudge status --db other.duckdb" in screen

    lab.unscript()
    done = run(file, "--db", "other.duckdb")

    screen = done.output[done.output.index("Scores and win rates on small, judged by judge\n") :]
    figures = r"(?m)^m\d+ +[\d.]+ +[\d.]+ to [\d.]+ +2 of 2 .*% +[\d.]+% to [\d.]+% +22 of 22$"
    assert done.exit_code == 0
    assert height(screen) <= 24
    assert (len(re.findall(figures, screen)), "(4 more)" in screen) == (8, True)
    assert "Not shown: the figures of judge2." in screen
    assert re.search(r"Run 2 is complete: 600 of 600 results, \d+ calls, \$[\d.]+ \(", screen)
    assert "mtjudge results --db other.duckdb" in screen


def test_missing_results_exit_3_with_the_cause_and_a_remedy(lab):
    lab.script("judge", lambda p: error(400, "Nope") if "snow" in p.text else None)
    done = run(lab.file())
    assert (done.exit_code, "7 of 8" in done.stdout) == (3, True)
    assert "1 failed (rejected): judge\n    question 4: HTTP 400: Nope\n    The prov" in done.stderr
    in_full = "judge judge: 1 of 8 results failed (rejected)\n  question 4: HTTP 400: Nope"
    assert in_full in invoke("status").stdout


def test_a_model_with_no_figure_is_counted_and_not_ranked(lab):
    lab.one_question()
    done = run(lab.file(models=[THREE[0], "sim-openai/mistyped"]))
    assert not re.search(r"(?m)^mistyped", done.stdout)
    assert "Not shown: 1 model with no figure." in done.stdout
    assert done.output.index("(not_found): mistyped") < done.output.index("Run 1 is incomplete")


def test_no_interval_is_printed_over_a_single_question(lab):
    lab.one_question("Hello?", "Again?")
    judges = ["sim-openai/judge", "sim-openai/judge2"]
    outputs = [run(lab.file(models=THREE[:2], judges=judges, modes=ALL_MODES))]
    for line in (
        "results",
        "results --by turn",
        "compare weak fair -j judge",
        "diff-judges judge judge2",
        "audit position",
    ):
        outputs.append(invoke(*line.split()))
    for done in outputs:
        assert "95% interval" in done.stdout
        assert not re.search(r"[\d%] to [-+]?\d", done.stdout)


def test_plan_gives_only_advice_that_the_sweep_can_use(lab):
    def advice(**keys):
        said = invoke("plan", lab.file(prices=PRICES, **keys)).stdout
        return {tip for tip in ("--limit 8", "'batch: true'", "'limits' are") if tip in said}

    lab.many_questions(40)
    assert advice(models=["openai/gpt-6-luna"]) == {"--limit 8", "'batch: true'", "'limits' are"}
    assert advice(questions={"limit": 8}, limits={"sim-openai": {"concurrency": 2}}) == set()


def test_run_with_no_file(lab, monkeypatch):
    monkeypatch.setenv("VLLM_BASE_URL", f"{lab.simulator.url}/v1")
    monkeypatch.setenv("MTJUDGE_DB", "deep/other.duckdb")
    flags = ["--bench", "small.jsonl", "--limit", 1, "--workers", 0]
    done = invoke("run", "-m", "vllm/weak", "vllm/good", "-j", "vllm/judge", "vllm/judge2", *flags)
    assert done.exit_code == 0, done.stderr
    assert [(row["judge"], row["graded"]) for row in mtjudge.connect().results()] == [
        *[("judge", 2)] * 2,
        *[("judge2", 2)] * 2,
    ]


def test_bad_input_is_refused_with_its_remedy(lab):
    lab.one_question()
    mtjudge.run(lab.file(), workers=0)
    for line, message in {
        "run": "Name a sweep file",
        "run nowhere.yaml": "nowhere.yaml: cannot be read",
        "run sweep.yaml --mode single": "Set them in the file",
        "run sweep.yaml --retry unparsd": "Did you mean 'unparsed'?",
        "run sweep.yaml --max-tokens 9": "goes with --retry",
        "results --db nowhere.duckdb": "no such database",
        "results --judge jugde": "Did you mean 'judge'?",
        "results --run 7": "there is no run 7",
        "show 99 weak": "there is no question '99' in small",
        "sql 'from scoes'": "scores",
        "serve --db nowhere.duckdb": "Run a sweep first",
        "init": "exists already",
    }.items():
        with pytest.raises(mtjudge.InputError, match=re.escape(message)):
            invoke(*shlex.split(line))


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
    assert judged[-1]["messages"][-1]["content"] in invoke("show", 3, "weak", "fair").stdout


def test_what_a_model_wrote_stays_text_everywhere(lab):
    lab.one_question()
    lab.script("weak", lambda _: Completion(HOSTILE))
    lab.run()

    def printed(form):
        return invoke("sql", "select text, -1 as n from answers", "--format", form).stdout

    assert HOSTILE in lab.sent("judge")[0].text
    assert json.loads(printed("json")) == [{"text": HOSTILE, "n": -1}]
    spelled = HOSTILE.replace("\x1b", r"\x1b").replace("\x9b", r"\x9b")
    assert list(csv.reader(io.StringIO(printed("csv"))))[1] == [f"'{spelled}", "-1"]
    assert spelled in printed("table")
    assert spelled in invoke("show", 1, "weak").stdout
    assert r"&lt;/script> \[bold\]x\[/\] \\x1b\[2J\\x9b1m \| é" in printed("markdown")


def test_sql_keeps_every_column_and_gives_plain_json(lab):
    lab.one_question("One?", "Two?")
    lab.run()
    query = "select sum(turn) a, 1.5 a, 'nan'::double b, date '2026-01-31' c from answers"
    assert json.loads(invoke("sql", "-", "--format", "json", input=query).stdout) == [
        {"a": 3, "a_1": 1.5, "b": None, "c": "2026-01-31"}
    ]


def test_the_summary_explains_no_rating_that_it_does_not_show(lab):
    lab.one_question()
    file = lab.file(models=[THREE[0], THREE[2]], modes=["single", "pairwise-all"])
    summary = invoke("run", file, "--workers", 0).stdout
    assert "is undefeated" in invoke("results").stdout
    assert ("win rate" in summary, "rating" in summary) == (True, False)
