"""What is read from a rubric's text: its scale, words that contradict it, and placeholders."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mtjudge.config.definitions import JudgeDefinition
from mtjudge.judging.placeholders import placeholders
from mtjudge.judging.rubrics import make_rubric, misfit, prompts_for


@pytest.mark.parametrize(
    ("text", "scale"),
    [
        ("Is the reply polite?", (1, 10)),
        ("No one should need two readings.", (1, 10)),
        ("回答是否礼貌", (1, 10)),
        ("Is it polite, `{always}`?\n5 = warm\n1 = rude", (1, 5)),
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
    judge = JudgeDefinition(model="m", rubric=text, scale=rubric.scale)
    assert f"from {low} to {high}." in prompts_for(judge)["single-v1"].system
