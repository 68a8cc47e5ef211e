"""A Python function in place of a chat model."""

import asyncio
import json
import sys
import threading
import time
from pathlib import Path

import pytest

import mtjudge
from support import invoke

BOT = """
import json, pathlib, sqlite3
from retriever import DOCUMENT

LOG = pathlib.Path(__file__).with_name("log.jsonl")
index = sqlite3.connect(":memory:")  # It refuses any other thread.

def note(what):
    with LOG.open("a") as log:
        print(json.dumps(what), file=log)

def answer(messages):
    note(messages)
    index.execute("select 1")
    tool = {"role": "tool", "tool_call_id": "1", "content": "found"}
    text = "On " + messages[-1]["content"]
    return {"text": text, "context": [DOCUMENT], "messages": [tool], "cost_usd": 0.25}

note("imported")
"""
ANY = [{"name": "any", "check": "regex", "value": "."}]


def write_bot(folder, document):
    Path(folder).mkdir()
    Path(folder, "bot.py").write_text(BOT)
    Path(folder, "retriever.py").write_text(f"DOCUMENT = {document!r}")


def taken(folder):
    log = Path(folder, "log.jsonl")
    lines = log.read_text().splitlines() if log.exists() else []
    log.unlink(missing_ok=True)
    return [*map(json.loads, lines)]


def test_a_function_is_called_once_until_its_file_is_edited(lab):
    write_bot("a", "Old shelf")
    write_bot("b", "New shelf")
    models = [{"name": name, "python": f"{name}/bot.py:answer", "system": "Hi."} for name in "ab"]
    keys = {"models": models, "judges": ANY, "limits": {"python": {"concurrency": 1}}}
    assert lab.plan(**keys) == {"a": 8, "b": 8, "any": 0}
    assert taken("a") == []

    assert lab.run(**keys).complete
    first, *calls = taken("a")
    assert (first, len(calls)) == ("imported", 8)
    assert [
        {"role": "system", "content": "Hi."},
        {"role": "user", "content": "Name a bakery."},
        {"role": "assistant", "content": "On Name a bakery."},
        {"role": "user", "content": "Add a slogan."},
    ] in calls
    assert lab.sql("select distinct model, context from answers order by 1") == [
        ("a", ["Old shelf"]),
        ("b", ["New shelf"]),
    ]
    assert lab.sql("select name, count(*), sum(cost_usd) from calls group by 1 order by 1") == [
        ("a", 8, 2),
        ("b", 8, 2),
    ]

    taken("b")
    lab.db.rename("a", "c")
    models[0]["name"] = "c"
    assert lab.run(**keys).complete
    assert taken("a") == taken("b") == []

    Path("a/bot.py").write_text(BOT + "# Edited.")
    planned = mtjudge.plan(mtjudge.Sweep(**lab.keys(**keys)), lab.db.path)
    assert [row["cost_usd"] for row in planned] == [2, 0, 0]
    lab.run(**keys)
    assert (len(taken("a")), taken("b")) == (9, [])
    assert lab.sql("select distinct model from answers order by 1") == [("b",), ("c",), ("c@v1",)]


@pytest.mark.parametrize("is_async", [False, True])
def test_whatever_a_function_does_fails_only_its_own_turn(lab, is_async, monkeypatch, capsys):
    monkeypatch.setenv("BOT_API_KEY", key := "sk-9f8e7d6c5b4a")
    release = threading.Event()

    def plain(messages):
        print("thinking")
        match messages[-1]["content"]:
            case "raise":
                raise ValueError(f"no luck with {key}")
            case "exit":
                sys.exit(3)
            case "block":
                release.wait()
            case "typo":
                return {"text": "a", "contexts": []}
            case "fine":
                return "Fine."
        return None

    async def awaited(messages):
        await asyncio.sleep(60 if messages[-1]["content"] == "wait" else 0.01)
        return plain(messages)

    asked = ["raise", "exit", "block", "wait", "typo", "none", "fine"]
    lab.questions([{"id": word, "question": word} for word in asked])
    model = {"name": "bot", "python": awaited if is_async else plain, "timeout": 0.3}
    try:
        run = lab.run(models=[model], judges=ANY)
    finally:
        release.set()
    assert dict(lab.sql("select question_id, cause from answers")) == {
        "raise": "exception",
        "exit": "exception",
        "block": "hung",
        "wait": "hung" if is_async else "bad_return",
        "typo": "bad_return",
        "none": "bad_return",
        "fine": None,
    }
    said = dict(lab.sql("select question_id, message from answers"))
    assert said["raise"].startswith("test_own_functions.py:")
    assert said["raise"].endswith("ValueError: no luck with [redacted]")
    assert "Did you mean 'context'?" in said["typo"]
    assert all("Mend" in failure["remedy"] for failure in run.status[0]["failures"])
    assert "thinking" not in capsys.readouterr().out


def test_few_calls_are_made_at_once_and_reported_costs_count_against_the_budget(lab, capsys):
    running, most = [], []

    def bot(messages):
        running.append(1)
        most.append(len(running))
        time.sleep(0.005)
        running.pop()
        return {"text": "Yes.", "cost_usd": 0.01}

    lab.many_questions(100)
    run = lab.run(models=[{"name": "bot", "python": bot}], judges=ANY, budget_usd=0.8)
    assert run.outcome == "budget"
    assert 75 <= len(most) <= 80
    assert max(most) <= 4
    assert "counts only the 'cost_usd' returned by bot" in capsys.readouterr().err


@pytest.mark.parametrize("use", ["run", "doctor"])
def test_a_later_run_does_not_import_from_an_earlier_ones_folder(lab, monkeypatch, use):
    for folder in ("earlier", "installed", "later"):
        Path(folder).mkdir()
        Path(folder, "bot.py").write_text("import shelf\nanswer = lambda messages: shelf.WORD")
    for folder in ("earlier", "installed"):
        Path(folder, "shelf.py").write_text(f"WORD = {folder!r}")
    monkeypatch.syspath_prepend(lab.folder / "installed")
    lab.one_question()
    earlier = lab.file(models=[{"name": "a", "python": "earlier/bot.py:answer"}], judges=ANY)
    assert invoke(use, earlier, *(["--workers", 0] if use == "run" else [])).exit_code == 0

    lab.run(models=[{"name": "b", "python": "later/bot.py:answer"}], judges=ANY)
    assert lab.value("select text from answers where model = 'b'") == "installed"


@pytest.mark.parametrize("with_init", ["", "a", "b", "ab"])
def test_each_bot_has_its_own_package_with_or_without_an_init_file(lab, with_init):
    for bot in "ab":
        Path(bot, "lib/deep").mkdir(parents=True)
        Path(bot, "lib/deep/helper.py").write_text(f"WORD = {bot!r}")
        Path(bot, f"only_{bot}.py").write_text("END = '!'")
        Path(bot, "bot.py").write_text(
            "from lib.deep import helper\n"
            f"answer = lambda messages: helper.WORD + __import__('only_{bot}').END"
        )
    for bot in with_init:
        Path(bot, "lib/__init__.py").touch()
    lab.one_question()
    lab.run(models=[{"name": bot, "python": f"{bot}/bot.py:answer"} for bot in "ab"], judges=ANY)
    assert lab.sql("select model, text from answers order by 1") == [("a", "a!"), ("b", "b!")]

    Path("b/lib/deep/helper.py").write_text("WORD = 'edited'")
    lab.run(models=[{"name": "c", "python": "b/bot.py:answer"}], judges=ANY)
    assert lab.value("select text from answers where model = 'c'") == "edited!"


def test_a_module_is_found_without_being_imported_and_a_broken_one_costs_nothing(lab):
    Path("shop").mkdir()
    Path("shop/__init__.py").write_text("open('imported', 'w').close()")
    Path("shop/bot.py").write_text("def answer(messages): return 'Yes.'")
    models = ["sim-openai/weak", {"name": "bot", "python": "shop.bot:anser"}]
    assert invoke("plan", lab.file(models=models)).exit_code == 0
    assert not Path("imported").exists()
    with pytest.raises(mtjudge.InputError, match=r"has no 'anser'\. Did you mean 'answer'"):
        lab.run(models=models)
    assert not lab.simulator.received
    assert lab.sql("from models") == []
    assert lab.run(models=[{"name": "bot", "python": "shop.bot:answer"}], judges=ANY).complete
