"""Models that call tools, with and without a function that carries the calls out."""

import asyncio
import json
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import duckdb
import pytest
from aiohttp import web

import mtjudge
from mtjudge.errors import InputError
from mtjudge.report.evidence import Case, transcripts
from mtjudge.report.voting import Ballots, PendingVotes
from mtjudge.simulator import Completion
from mtjudge.store.excerpt import excerpt
from mtjudge.store.reader import reading
from support import APIS, PRICES, invoke, read_jsonl
from tool_tasks import CODE, RUNS, agent, three_steps, tool_runs
from voters import fill, read_sheet

ANSWER = '{"doubled": 2} {"doubled": 20} {"doubled": 4}'
CHECK = {"name": "calls", "check": "tool-call"}
ANY = {"name": "any", "check": "regex", "value": "^"}
EVERY_API = [*map(agent, APIS), agent(name="responses") | {"api": "responses"}]


@pytest.fixture
def task(lab):
    Path("shop.py").write_text(CODE)
    lab.one_question()
    lab.script("good", three_steps)
    return lab


def test_a_task_runs_over_every_protocol_and_its_next_turn_carries_the_steps(task):
    task.one_question("Double these.", "Say it again.")
    assert task.plan(models=EVERY_API)["openai"] == 6

    run = task.run(models=EVERY_API, prices=PRICES)

    assert run.outcome == "complete"
    assert task.billed == {"good": 4 * len(EVERY_API), "judge": 2}
    assert sorted(tool_runs()) == sorted(RUNS * len(EVERY_API))
    answers = "select distinct turn, text, truncated, len(step_call_ids) from answers order by 1"
    assert task.sql(answers) == [(1, ANSWER, False, 3), (2, ANSWER, False, 1)]
    last = {prompt.api: prompt for prompt in task.sent("good")}
    assert last.keys() == {model["name"] for model in EVERY_API}
    for prompt in last.values():
        roles = "user assistant tool tool assistant tool assistant user"
        assert [role for role, _ in prompt.messages] == roles.split()
    assert json.dumps(last["anthropic"].body).count('"signature"') == 2
    assert json.dumps(last["gemini"].body).count('"thoughtSignature"') == 2
    for prompt in task.sent("judge"):
        assert '<tool_result>\ndouble: {"doubled": 20}\n</tool_result>' in prompt.text
    assert task.value("select sum(total_usd) from candidate_costs") == pytest.approx(task.spent())
    answering = task.value("select sum(cost_usd) from calls where name = 'gemini'")
    per_1000 = task.value("select usd_per_1000_answers from value_for_money where model = 'gemini'")
    assert per_1000 == pytest.approx(1000 * answering / 2)
    assert task.value("select calls from latency where name = 'gemini'") == 4
    shown = invoke("show", "1", "gemini", "--db", task.db.path).stdout
    assert shown.count('--- tool_call ---\ndouble({"n": 10})') == 1

    assert [(row["outcome"], row["results"]) for row in task.db.verify()] == [("same", 8)]
    with duckdb.connect(task.db.path) as connection:
        connection.execute("update _store.results set score = score + 1 where turn = 2")
    assert [row["turn"] for row in task.db.verify() if row["outcome"] == "differs"] == [2] * 4


def test_a_voter_sees_the_documents_and_tools_that_the_judge_saw_but_no_name(task):
    Path("bot.py").write_text(
        "def answer(messages):\n"
        "    return {'text': 'Four, says bot-2.', 'context': ['Sums, for\\nagent-1.']}\n"
    )
    models = [agent(name="agent-1"), {"name": "bot-2", "python": "bot.py:answer"}]
    task.run(models=models, modes=["pairwise-all"])
    task.db.rename("bot-2", "renamed")
    task.db.ballots(sheet := Path("sheet.csv"), n=1)
    [row] = read_sheet(sheet)
    found, used = sorted((row["answer_a"], row["answer_b"]))
    assert found == (
        "Retrieved document 1:\nSums, for\n[name hidden].\n\nReply:\nFour, says [name hidden]."
    )
    assert 'Tool call:\ndouble({"n": 10})\n\nTool result:\ndouble: {"doubled": 2}' in used
    assert used.endswith(f"Reply:\n{ANSWER}")
    assert task.db.import_files(fill(sheet, [row], "team_1"))[0]["new"] == 1
    with reading(task.db.path) as reader:
        ballot = Ballots(PendingVotes(task.db.path), "me").next_ballot(reader)
    traces = [step for side in ballot["answers"] for step in side[1]["trace"]]
    assert ("Tool call", 'double({"n": 10})') in traces
    assert ("Retrieved document 1", "Sums, for\n[name hidden].") in traces
    assert not any(name in str(ballot) for name in ("agent-1", "bot-2"))


def test_a_reply_that_only_calls_a_tool_is_an_answer(lab):
    own = {"name": "double", "description": "Of the question.", "parameters": {}}
    reference = [{"name": "double", "arguments": {"n": 1.0}}, "none"]
    lab.questions([{"id": 1, "turns": ["Go.", "Stop."], "reference": reference, "tools": [own]}])
    lab.script("good", lambda _: Completion("", tool_calls=(("double", {"n": 1}),)))
    Path("tools.yaml").write_text("- {name: double}\n- {name: other, strict: true}")
    models = [{**each, "tools": "tools.yaml", "run_tools": None} for each in EVERY_API]

    assert lab.run(models=models, judges=[CHECK, "sim-openai/judge"]).outcome == "complete"

    assert lab.sql("select distinct status, text, truncated from answers") == [("ok", "", False)]
    grades = "select distinct turn, score, text from grades where judge = 'calls' order by turn"
    assert lab.sql(grades) == [
        (1, 1, 'the answer calls double({"n": 1})'),
        (2, 0, 'double({"n": 1}) is called, and is not expected'),
    ]
    for prompt in lab.sent("good"):
        assert [*prompt.tools] == ["other", "double"]
        assert "Of the question." in json.dumps(prompt.body)
    results = [each for prompt in lab.sent("good") for each in prompt.tool_results]
    assert results == [("double", "The tool was not run.")] * len(EVERY_API)
    assert all('<tool_call>\ndouble({"n": 1})' in prompt.text for prompt in lab.sent("judge"))
    first, *_, last = lab.sent("judge")
    assert 'calls are expected, in any order:\n{"name": "double"' in first.text
    assert "No tool call is expected.\n</reference_answer>" in last.text
    with reading(lab.db.path) as reader:
        page = transcripts(reader, [Case("small", "1", 1, "gemini", None)])
    [by_turn] = page["answers"].values()
    assert by_turn[1]["trace"] == [("Tool call", 'double({"n": 1})')]
    assert invoke("export", "out", "--db", lab.db.path).exit_code == 0
    [exported] = Path("out").rglob("model_answer/gemini.jsonl")
    assert "double" in read_jsonl(exported)[0]["details"][0]
    other = mtjudge.connect("other.duckdb")
    other.import_files(exported, bench="again")
    assert [row["status"] for row in other.sql("from answers")] == ["ok", "ok"]


def test_an_answer_that_was_stored_without_its_calls_gets_no_grade(lab):
    lab.questions([{"id": n, "question": f"Go {n}.", "reference": "none"} for n in (1, 2)])
    call = Completion("Let me look.", tool_calls=(("double", {}),))
    lab.script("good", lambda prompt: call if "Go 1." in prompt.text else Completion("No."))
    tools = [{"type": "function", "function": {"name": "double"}}]
    models = [{"model": "sim-openai/good", "params": {"tools": tools}}]
    lab.run(models=models, judges=[ANY])
    with duckdb.connect(lab.db.path) as db:
        db.execute("update _store.results set details = null")

    lab.run(models=models, judges=[CHECK])

    grades = "select score, cause from grades where judge = 'calls' order by question_id"
    assert lab.sql(grades) == [(None, "calls_not_kept"), (1, None)]


def test_what_goes_wrong_in_a_tool_is_its_result(lab, monkeypatch, capsys):
    monkeypatch.setenv("SHOP_API_KEY", key := "sk-planted-0123456789abcdef")

    async def run(name, arguments):
        if arguments["n"] == 1:
            raise PermissionError(f"bad key {key}")
        return key + "x" * 200_000 if arguments["n"] == 2 else (int(n) for n in "1x")

    calls = [("double", "{broken"), ("double", "[1]"), ("duble", "{}")]
    calls += [("double", '{"n": 1}'), ("double", '{"n": 2}'), ("double", '{"n": 3}')]
    written = [
        {"id": f"c{n}", "type": "function", "function": {"name": name, "arguments": arguments}}
        for n, (name, arguments) in enumerate(calls)
    ]
    choice = {"message": {"content": None, "tool_calls": written}, "finish_reason": "tool_calls"}
    lab.script("good", lambda _: web.json_response({"choices": [choice]}))
    lab.one_question()

    lab.run(models=[agent(run_tools=run, max_steps=2)], judges=[ANY])

    [_, second] = lab.sent("good")
    broken, listed, unknown, raised, long, lazy = (text for _, text in second.tool_results)
    assert broken.startswith("Error: the arguments are not valid JSON")
    assert listed == "Error: the arguments must be a JSON object."
    assert unknown == "Error: there is no tool 'duble'. Did you mean 'double'?"
    assert raised.endswith("PermissionError: bad key [redacted]")
    assert "ValueError: invalid literal" in lazy
    said = " ".join(capsys.readouterr().err.split())
    assert "2 of openai's 3 tool calls raised an exception" in said
    assert "PermissionError: bad key [redacted]. If the tool is at fault" in said
    assert long.startswith("[redacted]x")
    assert long[100_000:] == "\n[Cut off: the result has 200,010 characters.]"
    assert lab.sql("select status, truncated, cause from answers") == [("ok", True, "max_steps")]


def test_a_tool_that_hangs_or_is_down_is_run_again_and_nothing_else_is(task):
    ran = []

    async def run(name, arguments):
        ran.append(arguments["n"])
        await asyncio.sleep(60 * (ran == [1, 10]))
        if ran == [1, 10, 10]:
            raise ConnectionRefusedError

    keys = {"models": [agent(run_tools=run, timeout=0.2)], "judges": [ANY]}
    task.run(**keys)
    assert task.sql("select status, cause from answers") == [("failed", "hung")]
    assert task.plan(**keys)["openai"] == 2
    assert not task.run(**keys).complete
    assert task.sql("select status, cause from answers") == [("failed", "tool_down")]
    shown = invoke("show", "1", "openai", "--db", task.db.path).stdout
    assert (shown.count("--- tool_call"), shown.count("--- tool_result")) == (2, 1)

    task.run(**keys)

    assert (ran, task.billed["good"]) == ([1, 10, 10, 10, 2], 2)
    assert task.value("select text from answers") == "null null null"


def test_identical_requests_share_their_steps_in_batches_too(task):
    task.questions([{"id": n, "question": "The same."} for n in range(3)])
    models = [agent(), agent("anthropic", batch=True)]

    assert task.run(models=models, judges=[ANY]).outcome == "complete"

    assert [bill.batched for bill in task.simulator.bills].count(True) == 3
    assert task.billed == {"good": 6}
    assert sorted(tool_runs()) == sorted(RUNS * 2)
    assert task.sql("select text, count(*) from answers group by all") == [(ANSWER, 6)]


def test_retry_asks_again_for_the_last_step_alone(task):
    task.script("good", lambda p: Completion("") if p.tool_results[2:] else three_steps(p))
    task.run(models=[agent()], judges=[ANY])
    assert task.sql("select status, json_array_length(messages) from answers") == [("empty", 5)]
    task.script("good", three_steps)

    task.run(models=[agent()], judges=[ANY], retry=["empty"])

    assert (task.billed["good"], tool_runs()) == (1, RUNS)
    assert task.value("select text from answers") == ANSWER


def test_a_task_that_the_budget_stops_goes_on_after_a_merge(task, empty_database):
    def costly(prompt):
        return replace(three_steps(prompt), reasoning_tokens=900)

    task.script("good", costly)
    keys = {"models": [agent(params={"max_tokens": 1000})], "judges": [ANY], "prices": PRICES}
    assert task.run(**keys, budget_usd=0.04).outcome == "budget"
    assert (task.billed["good"], task.sql("from answers")) == (2, [])
    first, task.db = task.db.path, mtjudge.connect(shutil.copyfile(empty_database, "b.duckdb"))
    task.db.merge(first)
    assert task.plan(**keys)["openai"] == 1

    task.run(**keys)

    assert (task.billed["good"], tool_runs()) == (1, RUNS)
    [(model,)] = task.sql("select id from _store.definitions where kind = 'model'")
    with excerpt(task.db.path, [model], 0) as part:
        counts = "select calls, (select count(*) from _store.tool_results) from candidate_costs"
        assert part.execute(counts).fetchall() == [(3, 3)]
    # Another limit is another version, which reads the same steps and runs no tool.
    keys["models"][0]["max_steps"] = 5
    assert task.plan(**keys)["openai"] == 0
    task.run(**keys)
    assert (task.billed["good"], tool_runs()) == (0, RUNS)
    reuse = task.value("select reuse_usd from savings order by run_id desc limit 1")
    assert reuse == pytest.approx(task.spent())


def test_each_side_of_a_gate_runs_its_own_tools(task):
    Path("shop.py").write_text("from stock import COUNT\nrun = lambda name, arguments: COUNT")
    Path("stock.py").write_text("COUNT = 1")
    file = task.file(models=[agent()], judges=[ANY])
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com"]
    for words in (["init"], ["add", "*.py", "*.yaml", "*.jsonl"], ["commit", "-m", "Base"]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    Path("stock.py").write_text("COUNT = 22")

    invoke("gate", file, "--base-ref", "HEAD", "--db", task.db.path, "--workers", 0)

    answers = dict(task.sql("select model, text from answers"))
    assert answers == {"openai@v1": "1 1 1", "openai": "22 22 22"}


@pytest.mark.parametrize(
    ("model", "judge", "said"),
    [
        ({"tools": None}, ANY, "no tool is offered"),
        ({"run_tools": None, "max_steps": 3}, ANY, "'max_steps' goes with 'run_tools'"),
        ({"tools": [{"nmae": "a"}]}, ANY, "tool 1 has the unknown key 'nmae'"),
        ({"tools": "shop.json"}, ANY, "shop.json:2: is not JSON"),
        ({"run_tools": lambda name: name}, ANY, "must take two arguments"),
        ({}, CHECK | {"value": "double"}, "in place of a tool call"),
        ({}, CHECK, "to expect no call, write 'none'"),
        ({}, CHECK | {"value": {"name": "duble"}}, "is not offered. Did you mean 'double'"),
        (
            {"tools": None, "run_tools": None},
            CHECK | {"value": {"name": "double"}},
            "openai is offered no tools",
        ),
    ],
)
def test_bad_input_is_refused_before_any_call(task, model, judge, said):
    Path("shop.json").write_text("[\n{'name': 1}]")
    with pytest.raises(InputError, match=said):
        task.run(models=[agent(**model)], judges=[judge])
    assert not task.simulator.received
