"""A user's questions: read as they were meant, with a notice of how, or refused by line."""

import json
from dataclasses import replace
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from mtjudge import InputError
from mtjudge.benches import question_file
from mtjudge.benches.files.judge_files import read_references
from mtjudge.benches.files.questions import read_questions
from mtjudge.config.definitions import Question
from support import write_jsonl


def read(*rows):
    return read_questions(write_jsonl("q.jsonl", rows))


def messages(*said):
    roles = {"s": "system", "u": "user", "a": "assistant", "t": "tool"}
    return [{"role": roles[text[0]], "content": text} for text in said]


OWN = [
    {"question_id": "007", "category": "café", "turns": ["Où est\r\nl\u2019école ?", "Merci"]}
    | {"reference": ["là", "7"], "system": "Be brief.", "context": ["A", "B"], "tags": ["x", "y"]},
    {"question_id": "8", "category": "math", "turns": ["2 + 2?"], "reference": ["4"]},
]
SPREAD = [
    {"ID": "007", "Topic": "café", "Turn 1": "Où est\r\nl\u2019école ?", "Turn 2": "Merci"}
    | {"Expected 1": "là", "Expected 2": "7", "System prompt": "Be brief."}
    | {"Context 1": "A", "Context 2": "B", "Tags": "x, y"},
    {"ID": "8", "Topic": "math", "Turn 1": "2 + 2?", "Expected 1": "4"},
]
QUESTIONS = [
    Question(
        "007",
        "café",
        ("Où est\nl\u2019école ?", "Merci"),
        ("là", "7"),
        "Be brief.",
        ("A", "B"),
        tags=("x", "y"),
    ),
    Question("8", "math", ("2 + 2?",), ("4",)),
]
WRITERS = {
    "jsonl": write_jsonl,
    "json": lambda path, rows: path.write_text(json.dumps({"questions": rows})),
    "yaml": lambda path, rows: path.write_text(yaml.dump(rows)),
    "csv": lambda path, rows: pd.DataFrame(rows).to_csv(path, index=False, encoding="cp1252"),
    "tsv.gz": lambda path, rows: pd.DataFrame(rows).to_csv(path, sep="\t", encoding="utf-16"),
    "xlsx": lambda path, rows: pd.DataFrame(rows).to_excel(path, startrow=2, startcol=1),
    "parquet": lambda path, rows: pd.DataFrame(rows).to_parquet(path),
}


@pytest.mark.parametrize("rows", [OWN, SPREAD], ids=["lists", "columns"])
@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_gives_the_same_bench(suffix, rows):
    WRITERS[suffix](path := Path(f"gold-1.2.{suffix}"), rows)
    bench = question_file.load(path)
    assert (bench.name, bench.questions) == ("gold-1.2", QUESTIONS)


@pytest.mark.parametrize("suffix", ["jsonl", "json", "xlsx", "parquet"])
def test_a_whole_number_is_an_id_without_its_point(suffix):
    rows = [{"id": id_, "question": "?", "reference": "x"} for id_ in (1.0, 20.0, 2.5)]
    WRITERS[suffix](path := Path(f"q.{suffix}"), rows)
    assert [question.id for question in read_questions(path)[0]] == ["1", "20", "2.5"]
    assert list(read_references(path)) == ["1", "20", "2.5"]


def test_text_and_other_numbers_keep_their_point():
    Path("q.jsonl").write_text(
        '{"id": "1.0", "question": "?", "reference": 2.0}\n'
        '{"id": 1.10, "question": "?"}\n{"id": 3E+01, "question": "?"}'
    )
    found = [(each.id, each.reference) for each in read_questions(Path("q.jsonl"))[0]]
    assert found == [("1.0", ("2.0",)), ("1.10", ()), ("30", ())]


@pytest.mark.parametrize(
    ("row", "fields"),
    [
        *(({name: "u1"}, {}) for name in ["question", "Prompt", "input", "query", "instruction"]),
        *(
            ({"turns": "u1", name: 4}, {"reference": ("4",)})
            for name in ["expected", "expectedOutput", "answer", "ideal", "Ground truth"]
        ),
        ({"question": "u1", "answer": "old", "expected": "new"}, {"reference": ("new",)}),
        ({"question": "u1", "answer": "old", "expected": None}, {}),
        ({"question": "u1", "prompt": "u1"}, {}),
        ({"question": "u1", "expected": '["a", "b"]'}, {"reference": ('["a", "b"]',)}),
        ({"question": '["a", "b"]'}, {"turns": ('["a", "b"]',)}),
        ({"instruction": "Add.", "input": "1 2"}, {"turns": ("Add.\n\n1 2",)}),
        ({"instruction": "u1", "input": "", "output": True}, {"reference": ("true",)}),
        ({"turns": [{"content": "u1"}]}, {}),
        ({"Question": "a", "Follow-up": "b", "Follow-up 2": "c"}, {"turns": ("a", "b", "c")}),
        ({"First turn": "a", "Second turn": "b"}, {"turns": ("a", "b")}),
        ({f"Q{n}": f"{n}" for n in range(12, 0, -1)}, {"turns": tuple(map(str, range(1, 13)))}),
        (
            {"question": "a", "question 2": "b", "Turn 2 expected": "c"},
            {"turns": ("a", "b"), "reference": (None, "c")},
        ),
        ({"query": "u1", "documents": [{"title": "T", "text": "d"}]}, {"context": ("T\nd",)}),
        ({"query": "u1", "context": '[{"a": "b"}]'}, {"context": ('[{"a": "b"}]',)}),
        ({"messages": messages("s", "u1", "u2")}, {"system": "s", "turns": ("u1", "u2")}),
        ({"messages": json.dumps(messages("u1", "a1")), "prompt": "u1"}, {"reference": ("a1",)}),
        ({"messages": [{"role": "user", "content": [{"type": "text", "text": "u1"}]}]}, {}),
        ({"conversations": [{"from": "human", "value": "u1"}]}, {}),
        *(
            (
                row,
                {
                    "turns": ("u1", "u2"),
                    "history": ("a1",),
                    "first_turn": 2,
                    "reference": (None, "a2"),
                },
            )
            for row in [
                {"messages": messages("u1", "a1", "u2", "a2")},
                {"input": messages("u1", "a1", "u2"), "ideal": "a2"},
                {
                    "turns": ["u1", "u2"],
                    "history": ["a1"],
                    "first_turn": 2,
                    "reference": [None, "a2"],
                },
            ]
        ),
        ({"turns": ["a", "b"], "history": ["c"]}, {"turns": ("a", "b"), "history": ("c",)}),
    ],
)
def test_the_usual_names_and_shapes_are_understood(row, fields):
    assert [replace(each, meta={}) for each in read({"uid": 1} | row)[0]] == [
        replace(Question("1", "general", ("u1",)), **fields)
    ]


@given(
    st.lists(st.text().filter(lambda t: t.strip() and "\r" not in t), min_size=1, max_size=4),
    st.booleans(),
)
def test_any_text_survives_reading(tmp_path_factory, turns, escaped):
    file = tmp_path_factory.getbasetemp() / "any.jsonl"
    file.write_bytes(json.dumps({"question_id": 1, "turns": turns}, ensure_ascii=escaped).encode())
    assert read_questions(file)[0][0].turns == tuple(turns)


def test_one_notice_says_how_the_columns_were_read():
    assert read(*OWN)[1] == []
    assert read({"Prompt": "a", "Follow-up": "b", "Answer": "c", "Expected": ["d", "e"]})[1] == [
        "q.jsonl: read 'prompt' as turns, 'follow_up' as turn 2, 'expected' as reference. "
        "These columns are kept as meta: answer. "
        "There are no ids, so each is made from the text of its question."
    ]


def test_what_may_be_a_slip_gets_a_notice():
    first = {"question_id": 1, "category": "Math", "turns": ["a", "b"], "reference": ["c", ""]}
    assert read(first, {"question_id": 2, "category": "math", "turns": "a"})[1] == [
        "q.jsonl: these count as different categories: 'Math' and 'math'.",
        "q.jsonl: a turn with a blank reference is judged without one (ids 1).",
    ]


@pytest.mark.parametrize("head", ["question,notes", "My questions\nquestion,notes,more"])
def test_a_first_row_that_looks_like_numbered_columns_is_a_question(head):
    Path("mine.csv").write_text(f"{head}\nQ1,A1\nQ2,A2\n")
    questions, _ = read_questions(Path("mine.csv"))
    assert [each.turns for each in questions] == [("Q1",), ("Q2",)]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("frage,antwort\nQ1,A1\nQ2,A2\n", 2),
        ("Question 1;Answer 1;Math\n\nQuestion 2;Answer 2;Code\n", 1),
        ("Prompt 1\nPrompt 2\n", 1),
        ("Q01,What is 2+2?,4\nQ03,Capital of Peru?,Lima\n", 1),
    ],
)
def test_a_first_row_is_not_lost_for_want_of_a_known_header(text, line):
    Path("mine.csv").write_text(text)
    with pytest.raises(InputError, match=f"mine.csv:{line}: .* may be data. Put a header"):
        read_questions(Path("mine.csv"))


def saved(suffix, *rows):
    if suffix == "csv":
        Path("mine.csv").write_text("\n".join(rows))
    else:
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row.split(","))
        book.save("mine.xlsx")
    return Path(f"mine.{suffix}")


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("title", ["Questions,Billing bot", "Prompt,v3", "Topic,Billing"])
def test_numbered_columns_are_found_under_a_title_with_a_known_word(suffix, title):
    questions, _ = read_questions(saved(suffix, title, "", "Question 1,Question 2", "Why?,How?"))
    assert [each.turns for each in questions] == [("Why?", "How?")]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_row_that_may_be_the_header_or_a_question_is_refused(suffix):
    with pytest.raises(InputError, match=f"mine.{suffix}:2: this row may be the header"):
        read_questions(saved(suffix, "question,notes", "Q1,A1", "Why?,Because."))


def test_numbered_columns_may_hold_numbered_text():
    Path("mine.csv").write_text("Turn 1,Turn 2\nQ1,Q2\nQ3,Q4\n")
    questions, _ = read_questions(Path("mine.csv"))
    assert [each.turns for each in questions] == [("Q1", "Q2"), ("Q3", "Q4")]


def test_a_made_id_depends_on_no_other_row():
    Path("q.yaml").write_text("- a\n- b\n- c\n")
    before = {question.turns: question.id for question in read_questions(Path("q.yaml"))[0]}
    after, notices = read(*({"prompt": text, "expected": "x"} for text in ["new", "c", "a", "a"]))
    assert [question.id for question in after[1:]] == [before["c",], before["a",]]
    assert after[0].id not in before.values()
    assert notices[1] == "q.jsonl: a row that repeats an earlier one is left out (lines 4)."
    assert len(read({"prompt": "a", "context": "x"}, {"prompt": "a", "context": "y"})[0]) == 2


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"id": "1", "turns": "b"}, "question_id 1 is already used on line 1."),
        ({"id": None, "turns": "b"}, "'id' is blank."),
        ({"turns": None}, "the question is blank."),
        ({"turns": ["b", " "]}, "'turns' has a blank entry."),
        ({"turns": "['a' 'b']"}, "'turns' is not a valid list."),
        ({"turns": ["b"] * 1001}, "the question has more than 1,000 turns."),
        ({"input": {"x": "b"}}, "'input' holds a list or an object where text belongs."),
        ({"question": "b", "input": "c"}, "'question' and 'input' could mean the same thing"),
        ({"turns": "b", "ideal": "c", "expected": "d"}, "'ideal' and 'expected' could mean"),
        ({"turn 1": "b", "turn 3": "c"}, "turn 2 is blank, but a later one is not."),
        ({"turn 0": "b", "turn 1": "c"}, "'turn_0' counts from 0."),
        ({"turns": ["b", "c"], "turn 2": "d"}, "the turns are both in a list and in numbered"),
        ({"turns": ["b", "c"], "ideal": "x"}, "the question has 2 turns, but its reference has 1."),
        ({"turns": "b", "expected 2": "x"}, "the question has 1 turn, but its reference has 2."),
        ({"turns": "b", "history": ["x"]}, "the question has 1 turn, but 'history' has 1."),
        ({"turns": "b", "first_turn": 2}, "'first_turn' must be the number of a turn"),
        ({"turns": ["b", "c"], "first_turn": 2}, "'first_turn' skips turns that have no reply."),
        ({"messages": messages("u", "a", "u", "u")}, "the roles in 'messages' must be"),
        ({"messages": messages("u", "t", "u")}, "the roles in 'messages' must be"),
        ({"messages": messages("s", "u"), "system": "x"}, "'the system message' and 'system'"),
        ({"messages": messages("u", "a"), "ideal": "x"}, "'the last assistant message' and"),
        (
            {"messages": [{"role": "user", "content": [{"image": "x"}]}]},
            "'messages' has a part that is neither",
        ),
    ],
)
def test_a_bad_or_ambiguous_row_is_refused_by_line(row, message):
    with pytest.raises(InputError) as caught:
        read({"id": 1, "turns": ["a"]}, {"id": 2} | row)
    assert str(caught.value).startswith(f"q.jsonl:2: {message}")


def test_a_file_with_no_questions_says_what_it_has():
    with pytest.raises(InputError, match=r"q.jsonl:1: no column holds .* has: id, frage\."):
        read({"id": 1, "Frage": "a"})
    with pytest.raises(InputError, match=r"q\.jsonl: has no rows"):
        read()


def test_references_take_the_same_column_names():
    Path("r.csv").write_text("ID;Expected 1;Expected 2\n007;a;b\n8;;c\n9;;\n")
    assert read_references(Path("r.csv")) == {"007": ("a", "b"), "8": (None, "c"), "9": ()}


@pytest.mark.parametrize(
    ("name", "count", "turns", "referenced"),
    [
        ("mt_bench/question.jsonl", 80, 160, 39),
        ("references/mt_bench_inf.jsonl", 80, 160, 39),
        ("arena_hard/v0.1/question.jsonl", 500, 500, 0),
        ("arena_hard/v2.0/question.jsonl", 750, 750, 0),
    ],
)
def test_public_question_files_are_read(data, name, count, turns, referenced):
    questions, _ = read_questions(data / name)
    assert len(questions) == count
    assert sum(len(question.turns) for question in questions) == turns
    assert sum(bool(question.reference) for question in questions) == referenced
