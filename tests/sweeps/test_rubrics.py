"""A judge's own standard: a rubric with its scale, or whole prompts."""

import re

import pytest

from mtjudge import InputError
from mtjudge.cli.options import Format
from mtjudge.cli.render.leaderboard import print_results
from mtjudge.simulator import Completion
from support import QUESTIONS, write_jsonl

TONE = "Is it polite, `{always}`?\n5 = warm\n1 = rude"


def judge(name="judge", **keys):
    return {"name": name, "model": "sim-openai/judge", **keys}


def test_several_rubrics_judge_the_same_answers_and_show_side_by_side(lab, capsys):
    lab.questions([row | {"context": "The harbour is small."} for row in QUESTIONS])
    scores = {"Coherence": 9, "Task completion": 6, "Groundedness": 0, TONE: 4}
    lab.script(
        "judge",
        lambda p: Completion(next(f"[[{n}]]" for words, n in scores.items() if words in p.text)),
    )
    run = lab.run(
        judges=[
            judge("flow", rubric="coherence"),
            judge("done", rubric="Task completion"),
            judge("true", rubric="groundedness", scale="0-1"),
            judge("tone", rubric=TONE),
        ]
    )

    assert lab.billed == {"weak": 8, "judge": 32}
    assert lab.sql("select judge, score, scale_min, scale_max from scores order by score") == [
        ("true", 0, 0, 1),
        ("tone", 4, 1, 5),
        ("done", 6, 1, 10),
        ("flow", 9, 1, 10),
    ]
    referenced = [p.text for p in lab.sent("judge") if "forty-two" in p.text]
    assert {w for w in scores for text in referenced if w in text} == {"Task completion", TONE}
    print_results(run.results, Format.TABLE)
    out, err = capsys.readouterr()
    assert "tone scores from 1 to 5" in err
    assert "judged by tone for its own rubric, from 1 to 5" in out
    assert re.search(r"for groundedness, from 0 to 1\s+model .* turn 1 +turn 2", out)
    assert re.search(r"done \(1-10\) +flow \(1-10\) +tone \(1-5\) +true \(0-1\)", out)
    assert re.search(r"weak +" + " +".join(rf"{n}\.00 \(8 of 8\)" for n in (6, 9, 4, 0)), out)


def test_a_score_off_the_rubrics_scale_is_no_score(lab):
    lab.script("judge", lambda p: Completion("[[8]]" if "snow" in p.text else "[[3]]"))
    lab.run(judges=[judge(rubric=TONE)])
    assert lab.sql("select score, graded, expected from scores") == [(3, 7, 8)]
    assert lab.sql("select status, score from grades where status <> 'ok'") == [("unparsed", None)]


def test_a_rubric_decides_pairs_too_and_is_named_above_them(lab, capsys):
    models = ["sim-openai/weak", "sim-openai/good"]
    run = lab.run(models=models, modes="pairwise-all", judges=[judge(rubric="coherence")])
    assert ["Coherence across turns" in p.text for p in lab.sent("judge")] == [True] * 16
    print_results(run.results, Format.TABLE)
    assert "Win rates on small, judged by judge for coherence" in capsys.readouterr().out


def test_an_edited_rubric_pays_for_grades_alone_and_its_undoing_for_nothing(lab):
    lab.run(judges=[judge(rubric=TONE)])
    lab.run(judges=[judge(rubric=f"{TONE}\nBe strict.")])
    assert lab.billed == {"judge": 8}
    lab.run(judges=[judge(rubric=f"{TONE}\n")])
    assert not lab.billed
    assert lab.sql("select judge from scores order by all") == [("judge",), ("judge@v2",)]


def test_a_scale_that_contradicts_the_rubric_gets_a_notice(lab, capsys):
    lab.plan(judges=[judge(rubric=TONE, scale=[1, 10])])
    assert "says '5 = warm', but judge scores from 1 to 10" in capsys.readouterr().err


def test_removing_a_scale_goes_back_to_the_rubrics_own(lab):
    for keys in ({"scale": [0, 3]}, {}):
        lab.run(judges=[judge(rubric="Is it polite?", **keys)])
    assert lab.sql("select judge, scale_max from scores order by 1") == [
        ("judge", 10),
        ("judge@v1", 3),
    ]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"rubric": "coherance"}, "Did you mean 'coherence'?"),
        ({"rubric": "my rubrics/tone.md"}, "write your own here"),
        ({"rubric": "groundedness"}, "needs documents, and question 1, 3, 4, 2 has none"),
        ({"rubric": "correctness"}, "needs a reference, and question 1, 4, 2 has none"),
        ({"rubric": TONE, "pass": 7}, "'pass' is 7, but the scale runs from 1 to 5"),
        ({"pass": 0.5}, "'pass' is 0.5, but the scale runs from 1 to 10"),
        ({"criteria": ["Is kind"], "pass": 2}, "the share of criteria met runs from 0 to 1"),
        ({"criteria": ["Is kind", " "]}, "criteria: one is blank"),
        ({"criteria": ["Is kind"], "parser": "fastchat"}, "reads no pass, fail or criteria"),
        ({"criteria": ["Is about {catgory}"]}, "Did you mean 'category'?"),
        ({"criteria": [f"Says {n}" for n in range(51)]}, "has more than 50 criteria"),
        ({"rubric": "Is {answer} kind?"}, "The judge is shown the answer anyway"),
        ({"rubric": "Out of 5, how polite?"}, "judges[0].rubric: the rubric says 'Out of 5"),
        (
            {"rubric": "PASS if polite, otherwise FAIL"},
            "but judge scores from 1 to 10. For a pass or a fail, set 'scale: pass-fail'",
        ),
        ({"rubric": "The reply must: {must_include}"}, "put it in backticks: `{must_include}`."),
        ({"rubric": "Avoid {{Must not}}", "scale": [0, 1]}, "nothing fills {Must not}"),
        ({"rubric": TONE, "scale": [5, 1]}, "must rise from 0 or more"),
        ({"rubric": TONE, "prompts": "p.jsonl"}, "has both 'rubric' and 'prompts'"),
        ({"scale": [1, 5]}, "'scale' goes with 'rubric' or 'prompts'"),
    ],
)
def test_a_bad_rubric_is_refused_before_any_call(lab, keys, message):
    with pytest.raises(InputError, match=re.escape(message)):
        lab.run(judges=[judge(**keys)])
    assert not lab.simulator.received


@pytest.mark.parametrize(
    ("name", "template", "keys", "message"),
    [
        ("singel", "{answer}", {}, "Did you mean 'single'?"),
        ("single:maths", "{answer}", {}, "names no category. Did you mean 'math'?"),
        ("pair", "{answer_a} {answer_b}", {}, "would use none of these prompts"),
        ("single", "{answer} {reference}", {}, "uses {reference}, which has no text at turn 1"),
        ("single", "{answer} {question_2}", {}, "uses {question_2}, which has no text at turn 1"),
        ("single", "{question}", {}, "does not show the answer"),
        ("single-v1", "{answer}", {"scale": [1, 5]}, "'scale' does not fit the bench's prompts"),
    ],
)
def test_bad_prompts_are_refused_before_any_call(lab, name, template, keys, message):
    write_jsonl("p.jsonl", [{"name": name, "prompt_template": template}])
    with pytest.raises(InputError, match=re.escape(message)):
        lab.run(judges=[judge(prompts="p.jsonl", **keys)])
    assert not lab.simulator.received


def test_the_most_particular_prompt_serves_and_every_placeholder_is_filled(lab):
    row = {"question_id": 1, "category": "Math", "turns": ["Q1", "Q2"], "reference": [None, "R2"]}
    lab.questions([row | {"system": "S", "context": "D"}, {"question_id": 2, "turns": ["Q"]}])
    lab.script("weak", lambda p: Completion(f"A{len(p.messages)}"))
    lab.script("judge", lambda _: Completion("[[0]]"))
    templates = {
        "single": "{QUESTION} {answer}",
        "single:math": "{system} {context} {answer}",
        "single-math-v1-multi-turn:math": "{reference} {answer_1} {dialogue}",
    }
    write_jsonl("p.jsonl", [{"name": n, "prompt_template": t} for n, t in templates.items()])
    lab.run(judges=[judge(prompts="p.jsonl", scale=[0, 4])])

    document = "<document>\nD\n</document>"
    assert {prompt.text for prompt in lab.sent("judge")} == {
        "Q A1",
        f"S {document} A2",
        f"R2 A2 System: S\n\nHuman: {document}\n\nQ1\n\nAssistant: A2\n\n"
        "Human: Q2\n\nAssistant: A4",
    }
    assert lab.sql("select score, graded, scale_max from scores") == [(0, 3, 4)]


@pytest.mark.parametrize(
    ("key", "rows", "message"),
    [
        (
            "prompts",
            [{"name": "single", "system": "Be strict.", "prompt_template": "{answer}"}],
            ":1: 'system' would not be sent",
        ),
        (
            "prompts",
            [{"name": n, "prompt_template": "{answer}"} for n in ("single:math", "single:Math")],
            ":2: name single:math is already used on line 1",
        ),
        (
            "references",
            [{"question_id": 3, "choices": [{"turns": ["42", "$ERROR$"]}]}],
            ":1: the reference of 3 is a failed call",
        ),
    ],
)
def test_a_file_that_would_mislead_the_judge_is_refused(lab, key, rows, message):
    write_jsonl("own.jsonl", rows)
    with pytest.raises(InputError, match=re.escape(message)):
        lab.run(judges=[judge(**{key: "own.jsonl"})])


def test_a_reference_for_no_question_gets_a_notice(lab, capsys):
    write_jsonl("r.jsonl", [{"id": id_, "reference": ["a", "b"]} for id_ in ("3", "4.0")])
    lab.plan(judges=[judge(references="r.jsonl")])
    assert "the bench has no question 4.0" in capsys.readouterr().err
