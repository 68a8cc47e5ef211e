"""FastChat's scripts: the same requests, files and tables."""

import shutil
from collections import Counter
from pathlib import Path

import pytest

from mtjudge import InputError
from mtjudge.simulator import Completion, SimulatedModel
from support import (
    QUESTIONS,
    answer_rows,
    error,
    invoke,
    read_jsonl,
    write_jsonl,
)

ANSWERS, JUDGMENTS = Path("data/own/model_answer"), Path("data/own/model_judgment")


@pytest.fixture
def script(lab, monkeypatch):
    """Runs one on a bench `own`, with the environment that FastChat reads."""
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-key")
    monkeypatch.setenv("OPENAI_API_BASE", lab.simulator.providers()["sim-openai"]["base_url"])
    for folder in (ANSWERS, JUDGMENTS):
        folder.mkdir(parents=True)
    write_jsonl("data/own/question.jsonl", QUESTIONS)

    def run(line, bench="own", status=0):
        before = len(lab.simulator.bills)
        workers = ["--workers", 0] * line.startswith("gen_")
        done = invoke("fastchat", *line.split(), "--bench-name", bench, *workers)
        assert done.exit_code == status, done.stderr
        lab.billed = Counter(bill.prompt.model for bill in lab.simulator.bills[before:])
        return done

    return run


def test_the_judge_gets_fastchats_requests_and_the_same_tables_are_printed(lab, data, script):
    trace = data / "fastchat_trace"
    shutil.copytree(data / "mt_bench", "data/mt_bench", copy_function=shutil.copyfile)
    Path("data/mt_bench").chmod(0o755)
    shutil.move("data/mt_bench/judge_prompts.jsonl", "data")
    Path("data/mt_bench/model_answer").mkdir()
    for model in ("m05", "m30"):
        shutil.copy(trace / f"{model}.jsonl", "data/mt_bench/model_answer")
    recorded = [r for k in ("single", "pair") for r in read_jsonl(trace / f"requests_{k}.jsonl.gz")]
    replies = {tuple(map(tuple, r["messages"])): r["reply"] for r in recorded}
    lab.simulator.models["gpt-4"] = SimulatedModel()
    lab.simulator.script = lambda prompt: Completion(replies[prompt.messages])
    printed = ""

    for mode in ("single", "pairwise-all"):
        script(f"gen_judgment --model-list m05 m30 --mode {mode} --parallel 8", "mt_bench")
        printed += script(f"show_result --mode {mode}", "mt_bench").stdout

    assert len(recorded) == 640
    assert Counter(
        (p.model, p.messages, p.params["temperature"], p.cap) for p in lab.simulator.received
    ) == Counter(
        (r["model"], tuple(map(tuple, r["messages"])), r["temperature"], r["max_tokens"])
        for r in recorded
    )
    assert printed == (trace / "show_result.txt").read_text()
    for name in ("gpt-4_single.jsonl", "gpt-4_pair.jsonl"):
        ours, theirs = (
            {frozenset(map(str, (row | {"tstamp": 0}).items())) for row in read_jsonl(path)}
            for path in (Path("data/mt_bench/model_judgment", name), trace / f"{name}.gz")
        )
        assert ours == theirs


def test_a_whole_script_resumes_and_running_it_again_changes_nothing(lab, script):
    script("gen_api_answer --model weak --question-begin 2 --max-tokens 500")
    assert [row["question_id"] for row in read_jsonl(ANSWERS / "weak.jsonl")] == [3, 4]
    script("gen_api_answer --model good --force-temperature 0.3")
    lines = [
        "gen_api_answer --model weak --max-tokens 500",
        "gen_judgment --judge-model judge --first-n 1",
        "gen_judgment --judge-model judge",
        "gen_judgment --judge-model judge --mode pairwise-baseline --baseline-model good",
    ]
    assert [script(line) and lab.billed.total() for line in lines] == [4, 4, 12, 16]
    files = {path: path.read_bytes() for path in Path("data").rglob("*.jsonl")}
    del lines[1]  # The line after it asks for the same and more.
    assert [script(line) and lab.billed.total() for line in lines] == [0] * 3
    assert {path: path.read_bytes() for path in Path("data").rglob("*.jsonl")} == files
    assert {p.cap for p in lab.sent("weak")} == {500}
    assert {p.params["temperature"] for p in lab.sent("good")} == {0.3}
    assert {row["model_2"] for row in read_jsonl(JUDGMENTS / "judge_pair.jsonl")} == {"good"}
    assert lab.sql("select label from models order by all") == [("good",), ("weak",)]


def test_failures_reach_no_file_and_the_next_run_fills_the_gaps(lab, script):
    lab.script("weak", lambda p: error(400) if "slogan" in str(p.messages) else None)
    script("gen_api_answer --model weak --allow-missing 0.2")
    assert [row["question_id"] for row in read_jsonl(ANSWERS / "weak.jsonl")] == [1, 3, 4]
    script("gen_judgment --judge-model judge", status=3)
    assert lab.sql("select label from models") == [("weak",)]  # The gap starts no version.
    lab.unscript()
    script("gen_api_answer --model weak")
    assert lab.billed == {"weak": 1}
    lab.script("judge", lambda p: error(400) if "slogan" in str(p.messages) else None)
    script("gen_judgment --judge-model judge", status=3)
    assert len(read_jsonl(JUDGMENTS / "judge_single.jsonl")) == 7


def test_an_answer_file_names_its_model_and_keeps_what_it_held(lab, script):
    path = write_jsonl(ANSWERS / "mine.jsonl", answer_rows("Old")[2:])
    path.write_text(path.read_text() + '{"cut')
    script(f"gen_api_answer --model weak --answer-file {path} --question-end 1 --num-choices 2")
    assert lab.billed == {"weak": 4}
    first, *others = path.read_text().splitlines()
    assert ('"index": 1' in first, "Old, 3" in others[0], others[-1]) == (True, True, '{"cut')


def test_an_edited_answer_is_judged_again_and_only_that(lab, script):
    rows = answer_rows("One")
    write_jsonl(ANSWERS / "m.jsonl", rows)
    script("gen_judgment --judge-model judge")
    rows[0]["choices"][0]["turns"][1] = "Edited."
    write_jsonl(ANSWERS / "m.jsonl", rows)
    script("gen_judgment --judge-model judge")
    assert lab.billed == {"judge": 1}
    assert "Edited." in read_jsonl(JUDGMENTS / "judge_single.jsonl")[8]["user_prompt"]


def test_new_answers_are_not_mixed_with_the_old_and_the_old_are_not_lost(lab, script):
    write_jsonl(ANSWERS / "weak.jsonl", answer_rows("Old"))
    lab.script("weak", lambda p: error(400) if "slogan" in str(p.messages) else None)
    for _ in range(2):
        done = script("gen_api_answer --model weak", status=3)
    assert "--revision" in done.stderr
    assert "Old" not in (ANSWERS / "weak.jsonl").read_text()
    assert lab.sql("select model, count(*) from answers where text like 'Old%' group by all") == [
        ("weak@v1", 8)
    ]


@pytest.mark.parametrize("mode", ["single", "pairwise-all"])
def test_an_old_judgment_does_not_stand_in_for_a_new_one_that_failed(lab, script, mode):
    judge, show = (
        f"{s} --judge-model judge --mode {mode}" for s in ("gen_judgment", "show_result")
    )
    for model in "mx":
        write_jsonl(ANSWERS / f"{model}.jsonl", answer_rows(model))
    script(judge)
    write_jsonl(ANSWERS / "m.jsonl", answer_rows("New"))
    whole = script(show).stderr
    lab.script("judge", lambda p: Completion("Hmm.") if "New, 1" in str(p.messages) else None)
    assert "--retry unparsed" in script(judge, status=3).stderr
    assert f"{3 if mode == 'single' else 6} results: m" in script(show).stderr
    lab.unscript()
    script(f"{judge} --retry unparsed")
    assert lab.billed == {"judge": 2 if mode == "single" else 4}
    assert script(show).stderr.endswith(whole)


def test_answers_in_a_folder_are_judged_only_when_named(lab, script):
    (ANSWERS / "old").mkdir()
    for name, word in (("m", "New"), ("old/m", "Old")):
        write_jsonl(ANSWERS / f"{name}.jsonl", answer_rows(word))
    assert "--model-list: old/m" in script("gen_judgment --judge-model judge").stderr
    assert lab.billed == {"judge": 8}
    script("gen_judgment --judge-model judge --model-list old/m")
    assert lab.billed == {"judge": 8}


def test_references_come_from_the_judges_file_and_else_from_gpt_4s(lab, script):
    write_jsonl(ANSWERS / "m.jsonl", answer_rows("One"))
    Path("data/own/reference_answer").mkdir()
    write_jsonl("data/own/reference_answer/gpt-4.jsonl", answer_rows("Stock"))
    write_jsonl("data/own/reference_answer/judge2.jsonl", answer_rows("Mended"))
    for judge, word in (("judge", "Stock"), ("judge2", "Mended")):
        script(f"gen_judgment --judge-model {judge}")
        assert sum(word in str(p.messages) for p in lab.sent(judge)) == 2  # Only for math.


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("gen_judgment --model-list mm", "holds no answers of 'mm'. Did you mean 'm'"),
        ("gen_judgment --mode pairwise-baseline", "no answers of 'gpt-3.5-turbo'"),
        ("gen_api_answer --question-begin 81", "positions from 0 to 4, not ids"),
        ("gen_api_answer --answer-file data", "cannot be written"),
        ("show_result", "gpt-4_single.jsonl"),
    ],
)
def test_a_mistake_is_refused_before_any_call(lab, script, line, message):
    write_jsonl(ANSWERS / "m.jsonl", answer_rows("One"))
    with pytest.raises(InputError, match=message):
        script(line)
    assert not lab.simulator.received


def test_a_script_judges_an_exports_answers_under_the_files_name(lab, script):
    script("gen_api_answer --model weak")
    rows = [row | {"definition_id": "d1", "tags": ["x"]} for row in answer_rows("Theirs")]
    write_jsonl(ANSWERS / "weak.jsonl", rows)
    assert "these parts are left out: 'tags'" in script("gen_judgment --judge-model judge").stderr
    assert ["Theirs" in str(prompt.messages) for prompt in lab.sent("judge")] == [True] * 8
