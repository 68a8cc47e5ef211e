import json
from urllib.error import HTTPError, URLError

import aiohttp
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mtjudge.checks import CHECKS
from mtjudge.config.definitions import BenchDefaults, JudgeDefinition, ModelDefinition, Question
from mtjudge.config.yaml_file import read_yaml
from mtjudge.engine.user_code import is_outage
from mtjudge.judging.steps import read_step
from mtjudge.judging.tool_calls import for_a_judge
from mtjudge.planning.expected_tools import unoffered
from mtjudge.providers.values import Answer, Message, Reply

CHECK = CHECKS["tool-call"]
ADD = {"name": "add", "arguments": {"a": 1, "b": [2.5, "x"]}}
MADE = "add", '{"b": [2.50, "x"], "a": 1.0}'
OPENAI = {"id": "1", "type": "function", "function": {"name": "add", "arguments": MADE[1]}}
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: (
        st.lists(inner | st.text(max_size=3), max_size=3)
        | st.dictionaries(
            st.sampled_from(["name", "function", "arguments", "tool_calls"]), inner, max_size=2
        )
    ),
    max_leaves=6,
)


def checked(reference, *calls, before=()):
    made = [{"function": {"name": name, "arguments": arguments}} for name, arguments in calls]
    messages = [*before, {"role": "assistant", "tool_calls": made}]
    reading = CHECK.test(
        Answer.of("", json.dumps({"messages": messages})), CHECK.prepare(reference)
    )
    return reading.score, reading.message


@pytest.mark.parametrize(
    "reference",
    [
        *(ADD, [ADD], json.dumps(ADD), repr([ADD]), OPENAI, {"name": "add"}),
        {"role": "assistant", "content": None, "tool_calls": [OPENAI]},
        {"type": "tool_use", "id": "1", "name": "add", "input": ADD["arguments"]},
    ],
)
def test_a_reference_is_read_as_people_write_it(reference):
    assert checked(reference, MADE)[0] == 1
    assert checked(reference, ("sub", MADE[1]))[0] == 0


@pytest.mark.parametrize("reference", ["none", " No call. ", "[]", [], {"tool_calls": None}])
def test_a_reference_may_expect_no_call(reference):
    assert CHECK.test("Hello.", CHECK.prepare(reference)).message == "the answer calls no tool"
    assert checked(reference, ("add", "")) == (0, "add({}) is called, and is not expected")


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ('{"a": true, "b": {"c": 2}}', "add: 'a' is true, and not 1"),
        ('{"a": "1", "b": {"c": 2}}', "add: 'a' is \"1\", and not 1"),
        ('{"a": 1, "b": {"d": 2}}', "add: 'b.c' is missing; add: 'b.d' is not expected"),
        ("{a", 'add: the arguments are not a JSON object: "{a"'),
        ("[]", "add: the arguments are not a JSON object: []"),
    ],
)
def test_the_reason_says_what_differs(arguments, reason):
    reference = {"name": "add", "arguments": {"a": 1, "b": {"c": 2}}}
    assert checked(reference, ("add", arguments)) == (0, reason)


def test_each_expected_call_needs_one_of_its_own():
    assert checked([{"name": "add"}, ADD], MADE, ("add", "{}"))[0] == 1
    assert checked([ADD, ADD], MADE) == (0, 'add({"a": 1, "b": [2.5, "x"]}) is not called')


def test_a_function_may_answer_with_a_call_and_no_text():
    details = json.dumps({"messages": [{"role": "assistant", "tool_calls": [OPENAI]}]})
    reading = read_step(Reply("", details=details), (Message("user", "Add."),))
    assert CHECK.test(reading.answer, CHECK.prepare(ADD)).score == 1


def test_calls_of_earlier_turns_do_not_count():
    before = [{"role": "assistant", "tool_calls": [OPENAI]}, {"role": "user", "content": "More."}]
    assert checked(ADD, MADE, before=before)[0] == 1


@pytest.mark.parametrize(
    "reference",
    ["add", "add(1)", 3, {"name": "add", "argumnets": {}}, {"name": "a", "args": "{"}, [[ADD]]],
)
def test_an_unreadable_reference_is_refused(reference):
    with pytest.raises(ValueError, match=r"^has "):
        CHECK.prepare(reference)


@settings(max_examples=40)
@given(st.lists(JSON, max_size=3), st.randoms(use_true_random=False))
def test_calls_agree_with_themselves_in_any_order(values, random):
    reference = [{"name": "f", "arguments": {"v": value}} for value in values]
    calls = [("f", json.dumps({"v": value})) for value in random.sample(values, len(values))]
    assert checked(reference, *calls)[0] == 1
    assert checked(reference, *calls, ("f", "{}"))[0] == 0


@pytest.mark.parametrize("reference", [None, "Paris", "42", '{"name": "Alice"}'])
def test_a_reference_that_calls_no_offered_tool_goes_to_a_judge_as_it_is(reference):
    assert for_a_judge(reference, {"add"}) == reference


def test_a_tool_that_only_some_models_lack_is_no_fault():
    own = {"a": "add", "b": "sub"}
    models = {name: ModelDefinition(model="m", tools=[{"name": own[name]}]) for name in own}
    models["bot"] = ModelDefinition(model="python/bot", source="bot.py:0")
    judge = JudgeDefinition(model="check/tool-call", check="tool-call", value=ADD)
    found = unoffered(
        BenchDefaults.model_construct(), judge, models, [Question("1", "", ("Add.",))]
    )
    assert [*found] == [("question 1 expects a call of 'add', which b is not offered.", False)]


def test_an_outage_is_told_from_a_call_that_is_wrong():
    wrapped = RuntimeError()
    wrapped.__cause__ = TimeoutError()
    down = [BrokenPipeError(), aiohttp.ServerDisconnectedError(), URLError(ConnectionError())]
    down += [type(name, (Exception,), {})() for name in ("ConnectError", "ReadTimeout")]
    assert all(map(is_outage, [*down, wrapped, ExceptionGroup("", [wrapped])]))
    wrong = KeyError("Timeout"), FileNotFoundError(), HTTPError("", 404, "", {}, None)
    assert not any(map(is_outage, wrong))


def test_numbers_in_a_sweeps_tools_and_expected_calls_stay_numbers(tmp_path):
    text = "models: [{tools: [{maximum: 5}], name: 5}]\njudges: [{check: tool-call, value: {n: 5}}]"
    (file := tmp_path / "sweep.yaml").write_text(text)
    sweep, _ = read_yaml(file)
    assert sweep["models"] == [{"tools": [{"maximum": 5}], "name": "5"}]
    assert sweep["judges"][0]["value"] == {"n": 5}
