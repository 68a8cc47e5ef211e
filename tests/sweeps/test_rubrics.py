"""A judge's own standard: a rubric with its scale, or whole prompts."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mtjudge import InputError
from mtjudge.cli.options import Format
from mtjudge.cli.render.leaderboard import print_results
from mtjudge.judging.rubrics import make_rubric, placeholders
from mtjudge.judging.scales import misfit
from mtjudge.simulator import Completion
from support import QUESTIONS, write_jsonl

TONE = "Is it polite, `{always}`?\n5 = warm\n1 = rude"


def judge(name="judge", **keys):
    return {"name": name, "model": "sim-openai/judge", **keys}


@pytest.mark.parametrize(
    ("text", "scale"),
    [
        ("Is the reply polite?", (1, 10)),
        ("No one should need two readings.", (1, 10)),
        ("回答是否礼貌", (1, 10)),
        (TONE, (1, 5)),
        ("Score it from 0 (rude) to 4 (warm).", (0, 4)),
        ("Rate its tone from one to five.", (1, 5)),
        ("Rate it from zero to a hundred.", (0, 100)),
        ("Give 1 to 5 stars for tone.", (1, 5)),
        ("It should have 1-3 sentences and under 100 words. Score 1-5.", (1, 5)),
        ("1-3: poor\n4-6: fair\n7-9: good\n10: perfect", (1, 10)),
        ("Scale: 1 - 10.\n1-3: poor\n4-9: fair", (1, 10)),
        ("Score 1: bad\nScore 2: fair\nScore 3: good", (1, 3)),
        ("**1** = PASS\n**0** = FAIL", (0, 1)),
        ("1 if it is right, 0 if it is wrong", (0, 1)),
        ("Check:\n1 - tone\n2 - length\nScore 1-10.", (1, 10)),
        ("1 - Poor\n2 - Fair\n3 - Good\n4 - Very good\n5 - Excellent", (1, 5)),
        ("1. Poor\n2. Fair\n3. Good\n4. Very good\n5. Excellent", (1, 5)),
        ("Poor (1), fair (2), good (3)", (1, 3)),
    ],
)
def test_the_scale_is_read_from_the_rubric(text, scale):
    assert make_rubric(text, None).scale == scale
    assert not misfit(text, scale)


@pytest.mark.parametrize(
    "text",
    [
        "Start at 10 and deduct 1 for each slip, 3 for a wrong fact",
        "Subtract 1 if it is rude, 3 if it is wrong.",
        "Deduct:\n- 1 if rude\n- 3 if wrong",
        "Step 1: read it. Step 2: check it. Step 3: decide.",
        "Check:\n1. tone\n2. length",
        "It should have 1-3 sentences.",
        "It must give the hours, 9:00 to 17:30.",
        "It must say that 1 + 1 = 2 and 2 + 2 = 4.",
        "Does it give a clear yes or no?",
        "The reply should say yes or no to the customer.",
        "It should start with a one-line summary, and give one or two short examples.",
    ],
)
def test_stray_numbers_and_words_leave_the_usual_scale(text):
    assert make_rubric(text, None).scale == (1, 10)
    assert not misfit(text, (1, 10))


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("PASS if polite, otherwise FAIL", "PASS if polite"),
        ("Is it polite? Answer yes or no.", "yes or no"),
        ("Give it a letter grade.", "letter grade"),
        ("Grade its tone, A-F.", "A-F"),
        ("Politeness, out of five.", "out of five"),
        ("Use a five-point scale.", "five-point"),
        ("Start at 100 and deduct 5 for each slip.", "Start at 100"),
        ("Notez de 1 à 5.", "1 à 5"),
        ("按1到5分打分", "1到5"),
        ("Rate whether it covers steps 1 to 3.", "1 to 3"),
        ("Check:\n1: tone\n2: length", "2: length"),
        ("Give 5 to a perfect reply and 1 to nonsense.", "Give 5 to"),
        ("Rate how well it suits children aged 1 to 5.", "1 to 5"),
        ("Rate the function, which should return a value between 0 and 1.", "0 and 1"),
        ("The code should return 0 if it is empty, and 100 if it is full.", "0 if"),
        ("Award 1 for tone, 3 for accuracy.", "3 for accuracy"),
        ("Rate tone 1-5 and accuracy 1-10.", "1-10"),
        ("Rate it from 1 to 10. Give 0 if it is unsafe.", "0 if"),
        ("-1 = wrong, 0 = unsure, 1 = right", "-1 = wrong"),
        ("1 = a source, 2 = two sources, and so on up to 10.", "up to 10"),
        ("Rate it from 1 to 1,000.", "1 to 1,000"),
        ("Rate it from 0 to 0.5.", "0 to 0.5"),
    ],
)
def test_words_that_do_not_fit_the_scale_are_named(text, named):
    assert named in misfit(text, make_rubric(text, None).scale)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("The reply must: {must_include}", ["{must_include}"]),
        (
            "{{Must not}}, { plan } or {{ user.name }}",
            ["{{Must not}}", "{ plan }", "{{ user.name }}"],
        ),
        ("必须包含{要点}", ["{要点}"]),
        ('It is JSON like {"a": {"b": 1}}, {a: 1} or {}.', []),
        ("It ends in \\boxed{answer}, \\frac{a}{b} or x^{n}, and names {1, 2} or {0}.", []),
        ("It has if (x) { return y } and `{name}`.\n```\nprint(f'{name}')\n```", []),
    ],
)
def test_only_a_name_in_braces_is_a_placeholder(text, names):
    assert placeholders(text) == names


FORMS = [
    "Score it from {} to {}.",
    "Scale: {}-{}",
    "Use a {}\u2013{} scale.",
    "Rate it between {} and {}.",
    "Politeness ({}..{})",
    "{1} = warm\n{0} = rude",
    "{}: rude\n{}: warm",
]
ASIDES = ["Be strict.", "It should have 2-4 sentences.", "It must cite 3 sources.", "Allow 1.5 s."]
asides = st.lists(st.sampled_from(ASIDES), max_size=2)


@given(asides, st.sampled_from(FORMS), st.integers(0, 1), st.integers(3, 100), asides)
def test_a_stated_scale_is_found_among_other_numbers(before, form, low, high, after):
    text = "\n".join([*before, form.format(low, high), *after])
    rubric = make_rubric(text, None)
    assert rubric.scale == (low, high)
    assert not misfit(text, rubric.scale)
    assert f"from {low} to {high}." in rubric.prompts["single-v1"].system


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
        ({"rubric": "Out of 5, how polite?"}, "judges[0].rubric: the rubric says 'Out of 5"),
        (
            {"rubric": "PASS if polite, otherwise FAIL"},
            "but judge scores from 1 to 10. Set 'scale'",
        ),
        ({"rubric": "The reply must: {must_include}"}, "put it in backticks: `{must_include}`."),
        ({"rubric": "Avoid {{Must not}}", "scale": [0, 1]}, "nothing fills {{Must not}}"),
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
