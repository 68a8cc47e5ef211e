"""A question's images and tools: read however they are written, or refused by line."""

import base64
import csv
import hashlib
import json
import os
from pathlib import Path

import pyarrow
import pytest
import yaml
from pyarrow import parquet

from mtjudge import InputError
from mtjudge.benches.files import image_files
from mtjudge.benches.files.questions import read_questions
from mtjudge.providers.image_tokens import tokens_of_image
from pictures import data_url, parts, picture
from support import write_jsonl

RED, BLUE = picture("red"), picture("blue")


@pytest.fixture(autouse=True)
def folder():
    Path("bench/pics").mkdir(parents=True)
    Path("bench/red.png").write_bytes(RED)
    Path("bench/pics/blue.png").write_bytes(BLUE)


def read(*rows):
    return read_questions(write_jsonl("bench/q.jsonl", rows))


def refusal(row):
    with pytest.raises(InputError) as caught:
        read({"turns": "a", "image": "red.png", "tools": [{"name": "a"}]}, {"turns": "b"} | row)
    return str(caught.value).removeprefix("bench/q.jsonl:2: ")


def files_of(question):
    return [[base64.b64decode(image.base64) for image in own] for own in question.images]


def user(content):
    return {"role": "user", "content": content}


def test_every_way_of_writing_the_same_images_gives_one_question():
    source = {"type": "base64", "data": base64.b64encode(BLUE).decode()}
    anthropic = [{"type": "image", "source": source}, {"type": "text", "text": "b"}]
    found = [
        read(row)[0][0]
        for row in [
            {"turns": ["a", "b"], "image": "red.png", "Image 2": "pics/blue.png"},
            {
                "turn 1": "a",
                "turn 2": "b",
                "Turn 1 image": " ./red.png",
                "image_2": "pics\\blue.png",
            },
            {"turns": ["a", "b"], "images": [["red.png"], [data_url(BLUE, "image/gif")]]},
            {"turns": ["a", "b"], "images": '[["red.png"], "pics/blue.png"]'},
            {"turns": [parts("a", "red.png"), parts("b", data_url(BLUE))]},
            {"turn 1": parts("a", "red.png"), "turn 2": json.dumps(parts("b", "pics/blue.png"))},
            {"messages": [user(parts("a", str(Path("bench/red.png").resolve()))), user(anthropic)]},
        ]
    ]
    assert all(question == found[0] for question in found)
    assert (found[0].turns, files_of(found[0])) == (("a", "b"), [[RED], [BLUE]])
    assert found[0].images[0][0][:4] == (hashlib.sha256(RED).hexdigest(), "image/png", 40, 30)


def test_rows_that_differ_only_in_their_image_are_two_questions_and_share_what_is_the_same():
    (one, two), _ = read(
        {"question": "What?", "image": "red.png"},
        {"question": "What?", "image": [data_url(RED), "pics/blue.png"]},
    )
    assert one.id != two.id
    assert one.images[0][0] is two.images[0][0]


def test_a_parquet_file_may_hold_the_images_themselves():
    rows = [{"question": "a", "image": {"bytes": RED, "path": "gone.png"}}]
    parquet.write_table(pyarrow.Table.from_pylist(rows), "bench/q.parquet")
    assert files_of(read_questions(Path("bench/q.parquet"))[0][0]) == [[RED]]


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "WEBP"])
def test_the_type_is_told_by_the_bytes_and_a_file_that_is_cut_short_is_refused(kind):
    file = picture(kind=kind, size=(300, 200), path="bench/e\u0301")
    [[image]] = read({"turns": "a", "image": "\u00e9"})[0][0].images
    assert image[1:4] == (f"image/{kind.lower()}", 300, 200)
    assert "is damaged" in refusal({"image": data_url(file[:-20])})


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"image": "red.pgn"}, "Did you mean 'red.png'?"),
        ({"image": "none"}, "the image 'none' is not a file in"),
        ({"image": "x" * 300 + ".png"}, "cannot be read"),
        ({"image": "a\0.png"}, "is not a path"),
        ({"image": "https://example.com/a.png?key=1"}, "a.png...' is not a path or a base64"),
        ({"image": "https://example.com/a.png"}, "To keep the column as plain data, rename it."),
        ({"image": "../outside.png"}, "is outside this file's folder"),
        ({"image": "link.png"}, "is outside this file's folder"),
        ({"image": "pipe.png"}, "is not a file"),
        ({"image": "q.jsonl"}, "is damaged, or no PNG"),
        ({"image": data_url(picture(kind="BMP"))}, "is damaged, or no PNG"),
        ({"image": data_url(picture(size=(8001, 1)))}, "more than 8,000 pixels"),
        ({"image": "large.png"}, "is larger than 5 MB"),
        ({"image": ["red.png"] * 21}, "more than 20 images"),
        ({"image": ["full.png"] * 3}, "more than 14 MB together"),
        ({"image 2": "red.png"}, "has an image for turn 2, but the question has 1 turn"),
        ({"turns": parts("b", "red.png"), "image": "pics/blue.png"}, "but they differ"),
        ({"turns": parts(" ", "red.png")}, "has an image with no text"),
        ({"turns": [{"type": "image"}, {"text": "b"}]}, "has an image with no path"),
        ({"turns": [{"role": "system", "content": parts("s", "red.png")}]}, "not the user's"),
        ({"tools": '[{"name": "a"'}, "in 'tools', the text is not JSON."),
        ({"tools": "tools.json"}, "a file is named"),
        ({"tools": [{"name": "a.b"}]}, "tool 1 is named 'a.b', which providers refuse"),
        ({"tools": [{"name": "a"}, "b"]}, "not JSON"),
        ({"tools": [{"name": "a"}, {"name": "a"}]}, "two tools are named 'a'"),
        ({"tools": [{"name": "a", "paramters": {}}]}, "Did you mean 'parameters'?"),
        ({"tools": [{"name": "a", "parameters": {"x": "text"}}]}, "not the JSON Schema"),
        ({"tools": [{"type": "web_search"}]}, "only a 'function' can be offered"),
    ],
)
def test_what_cannot_be_sent_is_refused_by_line(row, message):
    Path("bench/link.png").symlink_to(write_jsonl("outside.png", []).resolve())
    Path("outside.png").write_bytes(RED)
    os.mkfifo("bench/pipe.png")
    for name, size in ("full", 5 * 2**20), ("large", 5 * 2**20 + 1):
        Path(f"bench/{name}.png").write_bytes(RED)
        os.truncate(f"bench/{name}.png", size)
    assert message in refusal(row)


def test_reading_stops_at_the_row_that_passes_the_limit_of_a_bench(monkeypatch):
    monkeypatch.setattr(image_files, "MAX_BENCH_BYTES", len(RED) + 1)
    with pytest.raises(InputError, match=r"^bench/q.jsonl:3: [^\n]* bench's images past [^\n]*$"):
        read(*({"turns": "a", "image": x} for x in ["red.png"] * 2 + ["pics/blue.png", "no.png"]))


def test_columns_that_only_have_these_names_stay_meta_and_change_no_key():
    other = {"tools": ["search", "python"], "image": "a cat and/or a dog", "photo": "red.png"}
    [plain, _], _ = read({"turns": "a"}, {"turns": "b"})
    [question, _], notices = read({"turns": "a"} | other, {"turns": "b", "image": "n/a"})
    assert (question.meta, question.key("q", "file")) == (other, plain.key("q", "file"))
    said = "\n".join(notices)
    assert "no tool is defined in 'tools'" in said
    assert "no image is named in 'image'" in said
    assert "not shown the images in 'photo'" in said


@pytest.mark.parametrize(
    "row",
    [
        *({"image": x} for x in ["library/nginx:1.25", "https://ghcr.io/a", "q.jsonl", "os.iso"]),
        *({"tools": x} for x in ["package.json", '{"linter": "ruff"}', "{a}", {"type": "cli"}]),
        {"tools": [{"name": "pytest", "license": "MIT"}]},
    ],
)
def test_what_looks_like_no_image_or_tool_is_plain_data(row):
    [question], notices = read({"turns": "a"} | row)
    assert (question.meta, question.images, question.tools) == (row, (), None)
    assert "none from there" in notices[-1]


@pytest.mark.parametrize("tools", ['[{"name": "a"', [{"name": "a", "paramters": {}}]])
def test_a_faulty_tool_is_not_taken_for_plain_data(tools):
    with pytest.raises(InputError, match="To keep the column as plain data, rename it"):
        read({"turns": "a", "tools": tools})


def test_what_is_read_otherwise_than_it_may_be_meant_is_noted():
    low = [{"text": "c"}, {"type": "image_url", "image_url": {"url": "red.png", "detail": "low"}}]
    _, notices = read({"turns": ["a", "b"], "images": ["red.png"] * 2}, {"turns": low})
    assert "all goes with turn 1" in notices[-2]
    assert "'detail' is not sent" in notices[-1]


@pytest.mark.parametrize("suffix", ["jsonl", "yaml", "csv", "parquet"])
def test_tools_and_expected_calls_keep_their_numbers_and_capitals(suffix):
    properties = {"cityName": {"type": "string", "minLength": 2, "default": "7"}}
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    tools = [{"name": "getWeather", "parameters": schema}, {"name": "now"}]
    calls = [{"name": "getWeather", "arguments": {"cityName": "7", "maxAge": 1.5}}, {"name": "now"}]
    row, path = {"question": "a", "tools": tools, "expected": calls}, Path(f"q.{suffix}")
    if suffix == "parquet":
        parquet.write_table(pyarrow.Table.from_pylist([row]), path)
    elif suffix == "csv":
        with path.open("w") as file:
            csv.writer(file).writerows([row, ["a", json.dumps(tools), json.dumps(calls)]])
    else:
        path.write_text(yaml.safe_dump([row]) if suffix == "yaml" else json.dumps(row))
    [question], _ = read_questions(path)
    functions = [tools[0], {"name": "now", "parameters": {"type": "object", "properties": {}}}]
    assert json.loads(question.tools) == [{"type": "function", "function": f} for f in functions]
    assert [*map(json.loads, question.reference)] == [calls]


def test_expected_calls_go_by_turn_or_end_the_messages():
    call = {"name": "now"}
    ending = {"role": "assistant", "content": None, "tool_calls": [call]}
    (by_turn, ended), _ = read(
        {"turns": ["a", "b"], "expected": [call, [call, call]]}, {"messages": [user("c"), ending]}
    )
    assert [*map(json.loads, by_turn.reference + ended.reference)] == [call, [call, call], [call]]


@pytest.mark.parametrize(
    ("model", "width", "height", "tokens"),
    [  # These are examples from the vendors' guides, and counts that others have published.
        ("gpt-4o", 1024, 1024, 765),
        ("gpt-4o", 2048, 4096, 1105),
        ("gpt-4o-mini", 1024, 1024, 25_501),
        ("gpt-5.5", 1920, 1080, 2448),
        ("gpt-6", 4032, 3024, 14_364),
        ("claude-sonnet-5-5", 2356, 1530, 4675),
        ("us.anthropic.claude-haiku-4-5", 1000, 1000, 1296),
        ("gemini-2.0-flash", 384, 384, 258),
    ],
)
def test_an_image_counts_as_its_vendor_counts_it(model, width, height, tokens):
    assert tokens_of_image(model, width, height) == pytest.approx(tokens, rel=0.015)
