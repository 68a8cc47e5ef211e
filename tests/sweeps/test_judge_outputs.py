import json
import re
from itertools import count

import pytest

import mtjudge
from mtjudge.simulator import Completion, SimulatedModel
from support import APIS, THREE, error, invoke


def test_json_is_asked_for_in_every_protocol_and_followed_by_rejudge(lab):
    lab.one_question()
    lab.simulator.models["judge2"] = SimulatedModel(refuses=("response_format",))
    judges = [{"name": api, "model": f"sim-{api}/judge", "output": "json"} for api in APIS]
    judges[1] |= {"rubric": "Is the reply right?", "scale": "pass-fail"}
    judges[2] |= {"rubric": "coherence", "scale": "1-5"}
    keys = {"models": THREE[:2], "modes": ["single", "pairwise-all"]}
    assert lab.run(judges=judges, **keys).complete
    for prompt in lab.sent("judge"):
        assert next(iter(prompt.schema["properties"])) == "reason"
        assert "one JSON object" in prompt.text
    for score, text, reason in lab.sql("select score, text, message from grades"):
        said = json.loads(text)
        assert (score, reason) == (said.get("score", said.get("verdict") == "PASS"), said["reason"])
    shown = invoke("show", 1, "weak", "-j", "openai", "--db", lab.db.path).stdout
    assert "--- reason ---\nA simulated judge puts" in shown
    worst = invoke("results", "--worst", 1, "-j", "openai", "--db", lab.db.path).stdout
    assert "reason:\n  A simulated judge puts" in worst

    sweep = mtjudge.Sweep(**lab.keys(judges=judges, **keys))
    assert mtjudge.rejudge(
        "sim-openai/judge2", sweep, lab.db.path, old="openai", workers=0
    ).complete
    assert [bool(prompt.schema) for prompt in lab.sent("judge2")] == [True] + [False] * 4
    assert lab.value("select bool_and(json_valid(text)) from verdicts where judge = 'judge2'")


def test_probabilities_weigh_scores_and_win_rates_and_are_read_again_for_free(lab):
    lab.one_question()
    judge = {"model": "sim-openai/judge", "output": "logprobs", "rubric": "coherence"}
    judge |= {"scale": "0-1"}
    keys = {"models": ["sim-openai/weak", "sim-openai/good"], "modes": ["single", "pairwise-all"]}
    assert lab.run(judges=[judge], **keys).complete
    # The simulator gives the written value 0.7, and each of its neighbours 0.15.
    scores = lab.sql("select score from grades order by model")
    assert scores == [(pytest.approx(0.7 / 0.85),), (pytest.approx(0.15 / 0.85),)]
    good = pytest.approx(0.7 + 0.15 / 2)
    assert lab.sql("select winner, probability_a from verdicts") == [("model_a", good)] * 2
    assert lab.sql("select winner, points_a from matches") == [("model_a", good)]
    assert lab.sql("select wins, win_rate from win_rates where model = 'good'") == [(1, good)]

    assert lab.run(judges=[judge | {"pass": 0.5}], **keys).complete
    assert not lab.billed
    assert lab.sql("select score from grades where judge = 'judge' order by model") == scores
    # Agreement between judges goes by the mark, and a comparison by the value.
    won = "select mark, value from _store.marks where opponent_id > 0 and value > 0.5"
    assert lab.sql(won) == [(1, good)] * 2


def test_a_judge_without_probabilities_is_stopped_after_one_call(lab, capsys):
    lab.script("judge", lambda _: Completion("Rating: [[7]]"))
    lab.simulator.models["judge2"] = SimulatedModel(refuses=("logprobs",))
    tokens = ("[[", {"[[": 0}), ("7", {"7": -0.1, "8": -3}), ("]]", {"]]": 0})
    turn = count()
    lab.script("fair", lambda _: Completion("[[7]]", logprobs=() if next(turn) == 1 else tokens))
    names = "judge", "judge2", "fair"
    judges = [{"model": f"sim-openai/{name}", "output": "logprobs"} for name in names]
    assert not lab.run(judges=judges).complete
    assert (len(lab.sent("judge")), len(lab.sent("judge2"))) == (1, 1)
    graded = lab.value("select count(*) from answers") - 1
    assert lab.sql("select judge, count(*) from grades where score > 0 group by 1") == [
        ("fair", graded)
    ]
    said = capsys.readouterr().err
    assert "fair is stopped" not in said
    assert "judge is stopped: it gives no log-probabilities. Remove 'output: logprobs'" in said
    assert re.search("judge2 is stopped: .*'logprobs' is not supported.*Remove 'output", said)
    assert lab.sql("select distinct cause from failures") == [("no_logprobs",)]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"model": "sim-anthropic/judge"}, "'anthropic' has no log-probabilities"),
        ({"batch": True}, "does not go with 'batch'"),
        ({"criteria": ["It is kind."]}, "and not criteria"),
        ({"rubric": "coherence", "scale": "pass-fail"}, "and not a pass or a fail"),
        ({"rubric": "coherence", "scale": "0-100"}, "and not scores from 0 to 100"),
        ({"output": "json", "parser": "fastchat"}, "reads no JSON"),
    ],
)
def test_an_output_that_cannot_work_is_refused_before_any_call(lab, keys, cause):
    with pytest.raises(mtjudge.InputError, match=cause):
        lab.run(judges=[{"model": "sim-openai/judge", "output": "logprobs"} | keys])
    assert not lab.simulator.received


@pytest.mark.parametrize("batch", [False, True])
def test_a_system_prompt_is_folded_when_stated_or_refused(lab, capsys, batch):
    def refuse_system(prompt):
        return error(400, "System role not supported") if has_system(prompt) else None

    def has_system(prompt):
        return prompt.messages[0][0] == "system"

    lab.one_question()
    lab.script("judge", refuse_system)
    model = {"model": "sim-anthropic/weak", "system": "Be brief.", "batch": batch}
    judges = [{"model": "sim-openai/judge", "batch": batch}]
    assert lab.run(models=[model | {"system_role": False}], judges=judges).complete
    assert lab.sent("weak")[0].messages == (("user", "Be brief.\n\nWhat is 2 + 2?"),)
    refused, taken = lab.sent("judge")
    assert taken.messages == (("user", "\n\n".join(text for _, text in refused.messages)),)
    assert capsys.readouterr().err.count("judge refuses a system message") == 1
    assert lab.value("select count(*) from calls where adaptations like '%system_role%'") == 2

    # What was learned is kept. What was stated ends with its key, and nothing is paid again.
    lab.questions([{"question_id": n, "turns": [f"What is 2 + {n + 1}?"]} for n in (1, 2)])
    assert lab.run(models=[model], judges=judges).complete
    assert [*map(has_system, lab.sent("weak"))] == [False, True]
    assert [*map(has_system, lab.sent("judge"))] == [True, False, False]
