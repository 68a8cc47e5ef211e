"""AgentBench's database tasks on the simulator, and its published results."""

import json
import subprocess
import sys

import pytest

from mtjudge import InputError
from mtjudge.benches.agentbench import BENCHES
from mtjudge.checks import sqlite_process
from mtjudge.simulator.protocols import Completion
from support import THREE, error, invoke, read_jsonl, write_jsonl

DEV = {"bench": "agentbench-db-dev", "judges": None}
# A process for each task is slow, and SQLite's limit on memory would outlast a test in this one.
EVERY_HASH = """
import json, runpy, sys
own = runpy.run_path(sys.argv[1])
for table, statement in json.load(sys.stdin):
    own["_result"](db := own["_open"](**table), statement)
    print(own["_hash"](db, table["name"], table["columns"]))
    db.close()
"""


def sql(*queries):
    return Completion("", tool_calls=tuple(("execute_sql", {"query": each}) for each in queries))


def commit(*answers):
    return Completion("", tool_calls=(("commit_final_answer", {"answers": answers}),))


def gold_player(tasks):
    def respond(prompt):
        task = next(task for task in tasks if task["description"] in prompt.text)
        if "answer_md5" not in task:
            return commit(*task["label"])
        return commit() if prompt.tool_results else sql(task["label"][0])

    return respond


def test_the_gold_statements_pass_dev_tasks_of_every_kind(lab, data):
    lab.script("weak", gold_player(read_jsonl(data / "agentbench/dev.jsonl.gz")))
    lab.run(**DEV, questions={"ids": [*range(0, 60, 10)]})
    assert lab.billed == {"weak": 2 + 2 * 4}
    [row] = lab.db.results()
    assert (row["judge"], row["score"], row["graded"]) == ("agentbench-sqlite", 1, 6)
    assert "SQLite's" in row["caveat"]


@pytest.mark.parametrize(
    ("name", "split", "size", "doubtful"),
    [
        ("agentbench-db", "standard", 200, ("164", "180", "206", "225", "242")),
        ("agentbench-db-dev", "dev", 40, ()),
    ],
)
def test_the_gold_statements_fail_only_on_the_doubtful_tasks(data, name, split, size, doubtful):
    bench, tasks = BENCHES[name].load(), read_jsonl(data / f"agentbench/{split}.jsonl.gz")
    writes = [pair for pair in zip(bench.questions, tasks, strict=True) if "answer_md5" in pair[1]]
    given = json.dumps([(question.meta["table"], task["label"][0]) for question, task in writes])
    command = sys.executable, "-I", "-S", "-c", EVERY_HASH, sqlite_process.__file__
    hashes = subprocess.check_output(command, input=given, text=True).split()
    failing = tuple(
        question.id
        for (question, task), found in zip(writes, hashes, strict=True)
        if found not in task["answer_md5"]
    )
    assert (len(writes), failing, bench.defaults.wrong_references) == (size, doubtful, doubtful)


def test_a_task_outlives_harmful_steps_and_resumes_with_its_table(lab, data):
    task = read_jsonl(data / "agentbench/dev.jsonl.gz")[29]
    count = f"select count(*) from `{task['table']['table_name']}`"
    endless = "with recursive n(i) as (select 1 union all select i + 1 from n) select max(i) from n"
    harmful = f"attach '{lab.folder}/a.db' as a", endless, "select zeroblob(1e9)"
    steps = {0: sql(task["label"][0], *harmful, count), 5: error(400)}
    lab.script("weak", lambda prompt: steps[len(prompt.tool_results)])
    keys = DEV | {"questions": {"ids": [29]}}
    lab.run(**keys)
    assert not [*lab.db.sql("from grades where score is not null")]

    steps |= {5: sql(count), 6: commit()}
    lab.run(**keys)
    assert lab.billed == {"weak": 2}
    results = [text for _, text in lab.simulator.bills[-1].prompt.tool_results]
    rows = len(task["table"]["table_info"]["rows"]) + 1
    assert [text[:6] for text in results[:4]] == ["[]", *["Error:"] * 3]
    assert results[4:] == [f"[({rows},)]"] * 2

    lab.run(**keys | {"judges": [{"name": "again", "check": "agentbench-sqlite"}]})
    assert not lab.billed
    assert [row["score"] for row in lab.db.sql("from grades")] == [1, 1]


def test_a_task_ends_at_a_commit_a_reply_with_no_call_or_the_last_round(lab, data):
    lab.script("weak", lambda _: Completion("March 19, 1998"))
    lab.script("fair", lambda _: sql("select 1"))
    lab.run(**DEV, models=THREE, questions={"ids": [0]})
    assert lab.billed == {"weak": 1, "fair": 15, "good": 2}
    grades = {row["model"]: (row["score"], row["text"]) for row in lab.db.sql("from grades")}
    assert grades["weak"] == grades["fair"] == (0, "no answer was committed")
    assert grades["good"][1].endswith('and not ["March 19, 1998"]')
    with pytest.raises(InputError, match="'python' does not go with it"):
        lab.plan(**DEV, models=[{"name": "own", "python": "json:loads"}])
    with pytest.raises(InputError, match="'judges' is missing"):
        lab.plan(judges=None)


def test_imported_runs_give_the_published_figures(lab, data):
    lab.db.import_files(data / "agentbench/results")
    expected = json.loads((data / "agentbench/expected.json").read_text())
    scores = {row["model"]: row["score"] for row in lab.db.sql("from scores")}
    assert scores.pop("os-qwen-8b") == pytest.approx(52 / 134)
    counts = "select model, category, [sum(score), count(score)] as n from grades group by all"
    found = {(row["model"], row["category"]): row["n"] for row in lab.db.sql(counts)}
    for model in "text", "tools-qwen-8b", "tools-gemma2-9b":
        own = expected[f"results/{model}"]
        assert scores[model] == pytest.approx(own["overall_cat_accuracy"])
        assert {kind: found[model, kind] for kind in own["correct"]} == own["correct"]
    assert len(lab.db.sql("from answers where status = 'failed'")) == 15 + 10

    lab.run(bench="agentbench-db", judges=None, questions={"ids": [0]})
    shown = " ".join(invoke("results", "--bench", "agentbench-db").stdout.split())
    assert "judge overall 95% interval result missing" in shown
    assert "text agentbench 53.7% " in shown and "46.7%" not in shown
    assert "(all judges)" not in shown  # No model has met both.


def test_a_task_that_never_began_is_not_taken_for_another(lab, data):
    """The run in the text protocol numbered its tasks anew, and the other did not."""
    stub = {"index": 7, "error": None, "output": {"status": "task error", "history": []}}
    for model in "text", "tools-qwen-8b":
        played = read_jsonl(data / f"agentbench/results/{model}/runs.jsonl.gz")[0]
        (folder := lab.folder / "outputs" / model).mkdir(parents=True)
        write_jsonl(folder / "runs.jsonl", [stub, played])
        write_jsonl(folder / "error.jsonl", [{"index": 8, "error": "AGENT_FAILED", "output": None}])
    lab.db.import_files(lab.folder / "outputs")
    assert lab.sql("select bench, model, count(*) from answers group by all order by all") == [
        ("agentbench-db", "text", 1),
        ("agentbench-db", "tools-qwen-8b", 3),
    ]


def test_any_environment_imports_and_a_later_run_replaces_an_error(lab):
    def line(index, result=None):
        output = result and {"status": "completed", "result": result, "history": []}
        return {"index": index, "error": None if result else "AGENT_FAILED", "output": output}

    (folder := lab.folder / "outputs/bot/webshop-std").mkdir(parents=True)
    results = {"reward": 0.5}, {"result": True}, {"predict": ["m.01"]}
    write_jsonl(folder / "runs.jsonl", [line(*each) for each in enumerate(results)])
    write_jsonl(folder / "error.jsonl", [line(0), line(3)])
    lab.db.import_files(lab.folder / "outputs")
    [row] = lab.db.sql("select bench, model, score, graded, expected from scores")
    assert [*row.values()] == ["agentbench-webshop", "bot", 0.75, 2, 4]
    assert [r["question_id"] for r in lab.db.sql("from answers where status <> 'ok'")] == ["3"]
