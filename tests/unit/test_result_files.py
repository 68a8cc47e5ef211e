"""Other tools' files are read as they really are, and whatever is left out is named."""

import gzip
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from importing import ARENA_VOTES, chat, log_row, notes
from mtjudge import InputError
from mtjudge.benches.files.questions import read_questions
from mtjudge.interop.file_reader import read_results
from mtjudge.interop.inputs import read_inputs
from support import QUESTIONS, answer_rows, grade_row, pair_row, write_jsonl


def read(path, bench="new"):
    write_jsonl("small.jsonl", QUESTIONS)
    [(_, [file])] = read_inputs([Path(path)], bench, None, lambda _: None, print)
    return file


def values(file, *fields):
    return [tuple(getattr(entry, field) for field in fields) for _, entry in file.entries()]


def test_every_spelling_of_a_tie_is_one_and_nothing_else_is():
    winners = ["tie", "tie (bothbad)", "both_bad", "tie (inconsistent)", "draw?", None]
    rows = [{"id": 1, "model_a": "a", "model_b": "b", "winner": winner} for winner in winners]
    file = read(write_jsonl("v.jsonl", [*rows, rows[0] | {"anony": False}]))
    assert (file.rows, [item.votes[0].choice for item in file.items]) == (7, ["tie"] * 4)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("cp1252"),
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace('"score"', '"Score"').encode(),
        lambda text: f"[{text.strip().replace(chr(10), ',')}]".encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(save):
    rows = [grade_row(1, 7, judgment="Très bien \u2013 7"), grade_row(2, 8)]
    text = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    Path("saved.jsonl").write_bytes(save(text))
    clean, saved = (read_results(p) for p in (write_jsonl("j.jsonl", rows), Path("saved.jsonl")))
    assert [entry for _, entry in saved.entries()] == [entry for _, entry in clean.entries()] != []


@pytest.mark.parametrize(
    ("path", "bench", "message"),
    [
        ("small.jsonl", None, "holds no answers, judgments or votes.*goes after --bench"),
        ("absent.jsonl", None, "absent.jsonl"),
        ("j.jsonl", "typo.csv", "no such file of questions"),
        (".", "new@v2", "cannot name a new bench"),
    ],
)
def test_what_cannot_be_imported_says_why(path, bench, message):
    write_jsonl("j.jsonl", [grade_row(1, 5)])
    with pytest.raises(InputError, match=message):
        read(path, bench)


VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers(-1, 3) | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["turns", "content", "role", "score"]), inner, max_size=2)
    ),
    max_leaves=4,
)

SOUND = [grade_row(1, 5), pair_row(1, "tie", "tie"), answer_rows("One")[0]]

SOUND += [{"model_a": "a", "model_b": "b"} | row for row in ARENA_VOTES.values()]

SOUND += [{"uid": 1, "judge": "j", "model": "m", "games": [{"score": "A>B"}]}]

OTHER_FIELDS = ["scale", "status", "messages", "user_prompt", "definition_id", "prompt"]


@given(st.data())
def test_a_row_with_any_value_in_any_field_is_taken_or_named(tmp_path_factory, draw):
    row = draw.draw(st.sampled_from(SOUND))
    field = draw.draw(st.sampled_from([*row, *OTHER_FIELDS]))
    path = tmp_path_factory.getbasetemp() / "any.jsonl"
    try:
        file = read_results(write_jsonl(path, [row | {field: draw.draw(VALUES)}]))
    except InputError as refusal:
        assert (field, "--scale" in str(refusal)) == ("score", True)
        return
    left_out = sum(len(lines) for note, lines in file.notes.items() if note.effect == "left out")
    assert len(file.items) + left_out == file.rows == 1
    for _, entry in file.entries():
        has_value = (entry.text, entry.score, entry.choice) != (None, None, None)
        assert has_value == (entry.status == "ok")


def test_a_file_that_went_through_pandas_or_a_spreadsheet():
    Path("gpt-4_single.csv").write_text(
        "bench,category,question_id,model,score,turn\n"
        "small,x,1.0,m,7.5E+00,1.0\n"
        "small,x,1.0,m,2.0,\n"
    )
    file = read("gpt-4_single.csv", "small.jsonl")
    assert notes(file.report("small"))["unreadable"] == [3]
    assert file.items[0].question_id == "1"
    assert values(file, "judge", "turn", "score") == [("gpt-4", 1, 7.5)]


def test_without_a_turn_the_prompts_name_tells_it():
    row = {"question_id": 1, "model": "m"}
    prompts = {3: "single-v1", 8: "single-v1-multi-turn"}
    rows = [row | {"score": score, "judge": ["j", name]} for score, name in prompts.items()]
    assert values(read(write_jsonl("j.jsonl", rows)), "turn", "score") == [(1, 3), (2, 8)]


CALL = {"role": "assistant", "content": None, "tool_calls": [{"function": {"name": "look"}}]}

IMAGE = {"type": "image_url", "image_url": {"url": "cat.png"}}


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        (chat("assistant: Welcome!", "user: Hi", "assistant: Hello"), "assistant speaks first"),
        (
            chat("user: Hi", "user: Anyone?", "assistant: Yes", "user: Oh", "assistant: So"),
            "user writes twice",
        ),
        (chat("user: Hi", "assistant: Wait", "assistant: Yes"), "assistant writes twice"),
        (chat("user: Hi", "assistant: Yes", "system: Be curt", "user: Oh"), "in the middle"),
        (chat("user: Hi", "operator: Hello"), "role is not"),
        (chat("user: Weather?", CALL), "tool call"),
        (chat("user: Weather?", CALL, "tool: 7 C", "assistant: Cold"), "tool call"),
        (
            chat("user: Weather?", ["assistant", [{"type": "tool_use", "name": "look"}]]),
            "tool call",
        ),
        (chat("user: Draw a cat", ["assistant", [IMAGE]]), "only an image"),
    ],
)
@pytest.mark.parametrize("field", ["messages", "conversation_a", "conversation_b"])
def test_a_conversation_that_cannot_be_paired_is_refused_by_its_line(messages, cause, field):
    row = {"model": "m"} if field == "messages" else {"model_a": "a", "model_b": "b", "winner": "a"}
    sound = chat("User: Hi", "Assistant: Hello")
    rows = [row | {"id": id_, field: each} for id_, each in enumerate([sound, messages])]
    file = read_results(write_jsonl("m.jsonl", rows))
    assert [item.asked for item in file.items] == [{1: "Hi"}]
    [(note, lines)] = file.notes.items()
    assert (note.effect, cause in note.cause, lines) == ("left out", True, [2])


PLAIN = log_row(1, "user: Hi", "assistant: Hello")

GAME = {"score": "A>B", "prompt": chat("system: Judge.", "user: Which?"), "tokens": 9}


@pytest.mark.parametrize(
    ("row", "named"),
    [
        (log_row(1, "system: Be kind.", "user: Hi", "assistant: Hello"), "a system message"),
        (
            log_row(1, ["user", [{"text": "Hi"}, IMAGE]], "assistant: Hello"),
            "a message's 'image_url' part",
        ),
        (
            PLAIN
            | {"context": ["A note."], "tags": ["x"], "metadata": {"plan": "pro"}, "blank": []},
            "'context', 'metadata', 'tags'",
        ),
        (log_row(1, "user: Hi", ["assistant", {"answer": "Hello", "thought": "Hm"}]), "'thought'"),
        (
            log_row(1, "user: Hi", "assistant: Hello", "user: Bye"),
            "a last message that has no reply",
        ),
        (PLAIN | {"choices": [{"message": {"content": "Hey"}}]}, "'choices'"),
        ({"id": 1, "choices": [{"index": 0, "turns": ["Hello"], "seed": 0}]}, "'seed'"),
        (grade_row(1, 5, reviewer="Ann", tstamp=1), "'reviewer'"),
        (
            {"uid": 1, "judge": "j", "model": "m", "baseline": "b", "games": [GAME]},
            "'tokens', the rest of the judge's 'prompt'",
        ),
        (
            {"model_a": "a", "model_b": "b", "winner": "a", "conversation_a": PLAIN["messages"]},
            "the models' replies",
        ),
    ],
)
def test_whatever_is_left_out_of_a_row_is_named(row, named):
    [note] = read(write_jsonl("log.jsonl", [row])).report("new")["notes"]
    assert (note["cause"], note["lines"]) == (f"these parts are left out: {named}", [1])


def grades(*scores, **more):
    rows = [grade_row(id_, score, **more) for id_, score in enumerate(scores)]
    return write_jsonl("j.jsonl", rows)


@pytest.mark.parametrize(
    ("scores", "prompt", "scale"),
    [
        ([5, 6, 7, 8, 10, *range(15, 100, 5)], None, (0, 100)),
        ([7, 9, 10, 8, 6, 9, 9, 14, 18, 20, 9, 8], None, (0, 100)),
        ([0, 3, 4, 5, 5, 4, 2, 3], None, (0, 5)),
        ([0, 9, 8, 7, 10] * 20, None, (0, 10)),
        ([0.2, 0.9, 1], None, (0, 1)),
        ([1, 1, 1, 1, 1, 0], None, (0, 1)),
        ([0, 9, 8, 7, 10], "Rate it on a scale of 0 to 10.", (0, 10)),
    ],
)
def test_scores_that_show_another_scale_are_refused_until_it_is_given(scores, prompt, scale):
    path = grades(*scores, user_prompt=prompt)
    with pytest.raises(InputError, match=r"j\.jsonl:\d+: .*as in --scale {}-{}\.".format(*scale)):
        read_results(path)
    assert [entry.score for _, entry in read_results(path, scale).entries()] == scores


def test_low_scores_and_a_zero_are_taken_where_the_prompts_ask_for_1_to_10():
    file = read_results(grades(0, 2, 3, 5, user_prompt="Rate it on a scale of 1 to 10."))
    assert [entry.score for _, entry in file.entries()] == [None, 2, 3, 5]


def test_a_stated_scale_stands_unless_most_scores_are_off_it():
    file = read_results(grades(0, 2, 3), (1, 10))
    assert [entry.score for _, entry in file.entries()] == [None, 2, 3]
    with pytest.raises(InputError, match="off the scale of 1 to 5"):
        read_results(grades(3, 70, 80), (1, 5))


@pytest.mark.parametrize(
    ("scores", "prompt"), [([1, 3, 4, 5] * 5, None), ([4, 5], "Rate it on a scale from 1 to 5.")]
)
def test_scores_that_fit_but_seem_to_be_on_a_shorter_scale_get_a_note(scores, prompt):
    path = grades(*scores, user_prompt=prompt)
    assert ["--scale" in note.cause for note in read_results(path).notes] == [True]
    assert not read_results(path, (1, 5)).notes


def test_a_value_that_the_judges_reply_contradicts_is_taken_and_named():
    replies = ["Poor. Rating: [[3]]", "First [[3]], but no. [[10]]", "Rating: 4", "[[0]]", "Good."]
    rows = [grade_row(id_, 10, judgment=reply) for id_, reply in enumerate(replies)]
    rows += [
        pair_row(1, "model_1", "model_1", g1_judgment="[[A]]", g2_judgment="[[B]]"),
        pair_row(2, "model_1", "model_1", g1_judgment="[[A]]", g2_judgment="[[A]]"),
        {"uid": 3, "judge": "j", "model": "m", "games": [{"score": "A>B", "judgment": "[[B>>A]]"}]},
    ]
    file = read(write_jsonl("j.jsonl", rows))
    found = notes(file.report("new"))
    assert (found["other_score"], found["other_winner"]) == ([1, 3, 4], [7, 8])
    assert values(file, "score")[:5] == [(10,)] * 5


@pytest.mark.parametrize("half", ["5E-01", "5.00e-1", "0,5", ".50", "+0.5", "5,0E-01"])
def test_numbers_are_read_as_spreadsheets_write_them(half):
    row = {"turns": ["a", "b"], "history": ["c"], "first_turn": "2.00E+00"}
    write_jsonl("q.jsonl", [row | {"required_temperature": half}])
    [question], _ = read_questions(Path("q.jsonl"))
    assert (question.required_temperature, question.first_turn) == (0.5, 2)
    assert [e.score for _, e in read_results(grades(half), (0, 1)).entries()] == [0.5]


def test_a_row_that_two_formats_recognise_is_read_as_its_judgment():
    vote = {"model_a": "m", "model_b": "x", "winner": "tie"}
    rows = {"verdicts": pair_row(1, "tie", "tie") | vote, "votes": grade_row(1, 5) | vote}
    for kind, row in (rows | {"grades": PLAIN | grade_row(1, 5)}).items():
        assert read_results(write_jsonl("mixed.jsonl", [row])).kind == kind
