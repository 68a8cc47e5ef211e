"""The sandbox and the scoring rules of AgentBench's database tasks."""

import hashlib
import json

import pytest

from mtjudge.checks import sqlite_process
from mtjudge.checks.agentbench import Task, check, run, same_values
from mtjudge.checks.sqlite_process import play
from mtjudge.config.definitions import Question
from mtjudge.providers.values import Answer

TABLE = {"name": "my pets", "columns": ["name", "age"], "rows": [["Rex", "3"], ["Tom", "12"]]}
ENDLESS = "with recursive n(i) as (select 1 union all select i + 1 from n) "


def hash_of(*rows):
    def md5(text):
        return hashlib.md5(text.encode()).hexdigest()

    return md5(",".join(sorted(md5(row)[:5] for row in rows)))


def calling(*calls):
    functions = [{"name": name, "arguments": json.dumps(given)} for name, given in calls]
    return {"role": "assistant", "tool_calls": [{"function": each} for each in functions]}


def sql(query):
    return "execute_sql", {"query": query}


def test_harmful_statements_fail_and_leave_the_table_and_the_disk_alone(tmp_path):
    harmful = {
        f"attach '{tmp_path}/a.db' as a": "not authorized",
        f"vacuum into '{tmp_path}/b.db'": "authoriz",
        f"select load_extension('{tmp_path}/c')": "not authorized",
        "pragma temp_store = file": "not authorized",
        "pragma writable_schema = on": "not authorized",
        "create virtual table v using fts5(a)": "not authorized",
        ENDLESS + "select count(*) from n": "too long",
        "select zeroblob(1000000000)": "too big",
        "select randomblob(1000000000)": "too big",
        ENDLESS + "insert into `my pets` select zeroblob(90000), i from n": "64 MB",
        "select 1; drop table `my pets`": "one statement",
        "select '\0'": "null",
        "select '\ud800'": "surrogate",
    }
    sound = [ENDLESS + "select i from n", "select age from `my pets` where name = 'REX'"]
    [*errors, long, found], table = play(TABLE, [*harmful, *sound])
    for error, cause in zip(errors, harmful.values(), strict=True):
        assert error.startswith("Error: ")
        assert cause in error
    assert long.endswith("[Cut off at 8,000 characters.]")
    assert len(long) < 8100
    assert (found, table) == ("[('3',)]", hash_of("Rex,3", "Tom,12"))
    assert not [*tmp_path.iterdir()]


def test_a_statement_that_is_slow_inside_one_function_is_stopped(monkeypatch):
    monkeypatch.setattr(sqlite_process, "SECONDS", 0.2)
    slow = ENDLESS + "select max(length(replace(hex(zeroblob(40000 + i % 2)), '0', '1'))) from n"
    question = Question("1", "SELECT", ("?",), meta={"table": TABLE})
    assert run(question, [], {"query": slow}) == "Error: the SQL took more than 0.2 s"


def test_chance_and_the_clock_are_the_same_in_every_replay():
    statements = [
        "insert into `my pets` values (random(), hex(randomblob(8)))",
        "select date('now', '+1 day'), current_timestamp, time(), strftime('%Y'), date(2451545)",
    ]
    first = play(TABLE, statements)
    assert first == play(TABLE, statements)
    assert (
        first[0][1] == "[('2024-01-02', '2024-01-01 00:00:00', '00:00:00', '2024', '2000-01-01')]"
    )


def test_a_write_is_scored_by_what_went_through_before_the_commit():
    def score(*messages):
        answer = Answer.of("", json.dumps({"messages": messages}))
        return check(answer, Task(False, [hash_of("Tom,12")], TABLE)).score

    right, drop = sql("delete from `my pets` where age = '3'"), sql("drop table `my pets`")
    commit, failed = ("commit_final_answer", {}), {"role": "tool", "content": "Error: too slow"}
    assert score(calling(right, commit, drop)) == 1
    assert score(calling(drop), failed, calling(right, commit)) == 1
    assert score(calling(right, drop, commit)) == 0
    assert score(calling(commit, right)) == 0
    assert score(calling(right)) == 0
    assert score(calling(("execute_sql", {"query:": right[1]["query"]}), commit)) == 1


def test_an_argument_is_taken_under_any_name():
    question = Question("1", "SELECT", ("?",), meta={"table": TABLE})
    assert run(question, [], {"sql": "select 1"}) == "[(1,)]"
    assert run(question, [], {"why": "To see.", "query": "select 2"}) == "[(2,)]"
    assert run(question, [], {}).startswith("Error: 'query' must be")


@pytest.mark.parametrize(
    ("given", "expected", "is_same"),
    [
        (["1,200", " '7%' "], ["7", "1200.004"], True),
        (["1.02"], ["1"], False),
        (["1", "1"], ["1"], False),
        (["None"], ["0"], True),
        (["b", "a", "a"], ["a", "b"], True),
        (["Vienna"], ["vienna"], False),
    ],
)
def test_values_are_compared_by_the_rules_of_the_tools_protocol(given, expected, is_same):
    assert same_values(given, expected) is is_same
