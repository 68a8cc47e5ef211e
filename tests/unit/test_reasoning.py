"""Reasoning is taken off in every form that open models write, and nothing else is."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mtjudge.judging.markers import Context, read_score
from mtjudge.judging.reasoning import split_reasoning

FORMS = [
    *((f"<{tag}>", f"</{tag}>") for tag in ("think", "thought", "seed:think", "mm:think")),
    *((f"<{tag}>", f"</{tag}>") for tag in ("ernie:think", "ifm|think", "ifm|think_faster")),
    ("[THINK]", "[/THINK]"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("analysis", "assistantfinal"),
    ("<|channel>thought\n", "<channel|>"),
    ("◁think▷", "◁/think▷"),
    ("<|open|>think<|sep|>", "<|close|>think<|sep|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|inner_prefix|>", "<|inner_suffix|>"),
    (" to=self<|message|>", "<|eom|>"),
    ("Here is my thought process:\n", "\nHere is my response:\n"),
]
EACH_FORM = pytest.mark.parametrize(("opens", "closes"), FORMS)
DRAFT = "Perhaps a three.\nRating: [[3]]"


@EACH_FORM
def test_only_what_follows_the_reasoning_is_the_answer(opens, closes):
    assert split_reasoning(f"{opens}Is it 5?{closes}It is 4.").text == "It is 4."
    assert read_score(f"{opens}{DRAFT}{closes}Fine. [[8]]", Context(), (1, 10)) == 8
    assert read_score(f"{opens}{DRAFT}{closes}I pass.", Context(), (1, 10)) is None


@pytest.mark.parametrize("closes", [closes for _, closes in FORMS[:-1]])
def test_the_chat_template_may_have_written_the_opening(closes):
    assert split_reasoning(f'Is it "5"{closes}It is 4.').text == "It is 4."


@EACH_FORM
def test_reasoning_that_was_cut_off_leaves_no_answer_and_no_score(opens, closes):
    assert split_reasoning(opens + DRAFT, is_whole=False)[::2] == ("", True)
    assert read_score(opens + DRAFT, Context(cut_off=True), (1, 10)) is None


def test_harmonys_other_channels_and_its_last_token_are_no_part_of_the_answer():
    reply = (
        "<|channel|>analysis<|message|>5?<|end|><|start|>assistant<|channel|>commentary<|message|>"
        "Let me see.<|end|><|start|>assistant<|channel|>final<|message|>4<|return|>"
    )
    assert split_reasoning(reply).text == "4"
    assert split_reasoning("<|channel|>final<|message|>4").text == "4"


@pytest.mark.parametrize("is_whole", [True, False])
@pytest.mark.parametrize(
    "answer",
    [
        "  Indented.\n",
        "Wrap it in <think>these</think> tags.",
        "End with `</think>`.",
        "Put </think> last.",
        'Split it on "</think>" first.',
        "Such models write:\n```\nsome steps\n</think>\n```\nStrip all that.",
        "Like so:\n~~~xml\n</thought>\n~~~\nDone.",
        "1. Use this:\n   ```python\n   END = '''\n   [/THINK]\n   '''\n   ```",
        "Mistral uses [THINK] and [/THINK]; DeepSeek uses others.",
        "Here is some XML <thought> I am hungry.</thought>\nDone.",
        "The log ends in:\n\n    </think>\n\nand nothing more.",
        "Call `text.partition(</think>)[2]` for that.",
        "The entry:\n<thought>Tea?</thought>\nis valid XML.",
        "analysis of the data shows a rise.",
        "analysis = run(data)",
        "Thanks for asking. Here is my response: yes.",
    ],
)
def test_an_answer_without_leading_reasoning_is_left_byte_for_byte(answer, is_whole):
    assert split_reasoning(answer, is_whole) == (answer, None, False)


@pytest.mark.parametrize("answer", ["Here is my thought process: add them.", "analysis\nIt rose."])
def test_plain_words_are_reasoning_only_if_they_are_closed_or_cut_off(answer):
    assert split_reasoning(answer).text == answer


@pytest.mark.parametrize(
    "thought", ["Plan:\n- add\n    - maybe 5", "> 2+2, 5?", "The answer: ", "```py\nprint(5)\n"]
)
def test_untidy_reasoning_still_ends_at_its_closing_marker(thought):
    assert split_reasoning(f"{thought}</think> 4").text == "4"


def test_a_fence_that_was_cut_off_still_holds_code():
    assert split_reasoning("So:\n```\n</think>\nand", is_whole=False).reasoning is None


MARKERS = [marker.strip() for form in FORMS for marker in form]


@given(st.sampled_from(FORMS), st.lists(st.sampled_from([*MARKERS, "\n", " ", "x", "`y`"])))
def test_a_fenced_block_stays_whole_with_or_without_reasoning_before_it(form, pieces):
    answer = f"See:\n```\n{''.join(pieces)}\n```\nThat is all."
    assert split_reasoning(answer).text == answer
    assert split_reasoning(f"{form[0]}Hmm.{form[1]}{answer}").text == answer
