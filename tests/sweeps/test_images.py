"""Images go to the model and the judge, are stored once, and are paid for once."""

import base64
import json
import shutil
from pathlib import Path

import mtjudge
from mtjudge.benches.files.questions import read_questions
from mtjudge.store.earlier_runs import answers_to_the_same
from mtjudge.store.excerpt import excerpt
from mtjudge.store.reader import reading
from pictures import data_url, parts, picture
from support import PRICES, THREE, error, invoke

RED, BLUE = picture("red"), picture("blue", (600, 400), "JPEG")
ROWS = [
    {"id": 1, "turns": ["What is this?", "And this?"], "image": "red.png", "image 2": "blue.jpg"},
    {"id": 2, "turns": ["What is this?"], "image": "blue.jpg"},
    {"id": 3, "turns": ["What is this?"]},
]


def write_bench(lab, rows=ROWS):
    Path("red.png").write_bytes(RED)
    Path("blue.jpg").write_bytes(BLUE)
    lab.questions(rows)


def files_in(prompt):
    return [[file for _, file in turn.images] for turn in prompt.turns if turn.role == "user"]


def test_each_turns_images_reach_every_protocol_and_every_kind_of_judge(lab):
    write_bench(lab, ROWS[:1])
    judges = ["sim-openai/judge", {"model": "sim-gemini/judge2", "criteria": ["It is kind."]}]
    lab.run(models=THREE, judges=judges[:1], modes=["single", "pairwise-all"])
    lab.run(models=THREE, judges=judges[1:])
    for model in ("weak", "fair", "good"):
        assert [*map(files_in, lab.sent(model))] == [[[RED]], [[RED], [BLUE]]]
    judged = lab.sent("judge") + lab.sent("judge2")
    assert len(judged) == 2 * (3 + 6 + 3)
    for prompt in judged:
        is_second = "And this?" in prompt.text
        assert prompt.images == (("image/png", RED), ("image/jpeg", BLUE))[: 1 + is_second]
        assert ("Image 2 came with the user's turn 2." in prompt.text) == is_second
    assert lab.sql("from failures") == []

    lab.script("judge2", lambda _: error(400, "image_url is only supported by certain models."))
    lab.run(judges=["sim-openai/judge2"])
    assert "seems to take no images" in invoke("status", "--db", lab.db.path).stdout


def test_only_an_edit_of_an_image_is_paid_for_and_a_stored_bench_needs_no_file(lab):
    write_bench(lab)
    lab.run()
    assert lab.billed == {"weak": 4, "judge": 4}

    Path("red.png").rename("moved.png")
    moved = [ROWS[0] | {"image": "moved.png"}, ROWS[1] | {"image": data_url(BLUE)}, ROWS[2]]
    lab.questions(moved)
    lab.run()
    assert (lab.billed, lab.value("select count(*) from benches")) == ({}, 1)

    green = picture("green", path="blue.jpg")
    lab.run()
    assert lab.billed == {"weak": 1, "judge": 1}
    assert lab.value("select count(*) from _store.images where number = 0") == 3
    assert lab.sql(
        "select i.turn, i.media_type, i.width from"
        " (select unnest(images) as i from questions where bench = 'small' and question_id = '1')"
    ) == [(1, "image/png", 40), (2, "image/png", 40)]

    for name in ("moved.png", "blue.jpg", "small.jsonl"):
        Path(name).unlink()
    other = mtjudge.connect("other.duckdb")
    other.merge(lab.db.path)
    lab.db = other
    lab.run(bench="small", models=["sim-openai/weak", "sim-anthropic/fair"])
    assert lab.billed == {"fair": 4, "judge": 4}
    wanted = [[[]], [[RED]], [[BLUE]], [[RED], [green]]]
    assert sorted(map(files_in, lab.sent("fair"))) == sorted(wanted)

    shown = invoke("show", 1, "weak", "--bench", "small", "--db", other.path).stdout
    assert "And this?\n[image: PNG, 40 x 30, " in shown
    assert base64.b64encode(RED).decode()[:20] not in shown
    with excerpt(other.path, [1, 2, 3], 0) as copy:
        query = "select list(piece order by number) from _store.images group by digest"
        assert {b"".join(own) for (own,) in copy.execute(query).fetchall()} == {RED, BLUE, green}


def test_an_export_holds_the_images_and_an_answer_is_reused_only_with_the_same(lab):
    write_bench(lab)
    lab.run(answers_only=True)
    assert invoke("export", "out", "--format", "fastchat", "--db", lab.db.path).exit_code == 0
    [exported] = Path("out").rglob("question.jsonl")
    questions, _ = read_questions(Path("small.jsonl"))
    assert read_questions(exported)[0] == questions

    shutil.copyfile("red.png", "blue.jpg")
    edited = dict(enumerate(read_questions(Path("small.jsonl"))[0], 1))
    with reading(lab.db.path) as reader:
        model = reader.versions().find("model", "weak").id
        same = answers_to_the_same(reader, dict(enumerate(questions, 1)), model)
        assert sorted(each.key.question_key for each in same) == [1, 1, 2, 3]
        assert [each.key.question_key for each in answers_to_the_same(reader, edited, model)] == [3]


def test_a_function_gets_images_and_a_service_that_would_not_is_warned_of(lab):
    write_bench(lab, ROWS[1:2])
    Path("bot.py").write_text("import json\ndef echo(messages): return json.dumps(messages)\n")
    lab.run(models=[{"name": "bot", "python": "bot.py:echo"}], answers_only=True)
    asked = parts("What is this?", data_url(BLUE, "image/jpeg"))
    assert json.loads(lab.value("select text from answers")) == [{"role": "user", "content": asked}]

    http = {"url": lab.simulator.url, "body": {"query": "{question}"}, "text": "answer"}
    said = invoke("plan", lab.file(models=[{"name": "web", "http": http}])).output
    assert "web is not sent the images" in said


def test_the_plan_and_the_budget_count_an_image(lab):
    def input_tokens():
        sweep = mtjudge.Sweep(**lab.keys(models=["sim-openai/gpt-4o"], judges=["sim-openai/gpt-5"]))
        return [row["input_tokens"] for row in mtjudge.plan(sweep, lab.db.path)]

    lab.questions(ROWS[2:])
    plain = input_tokens()
    lab.questions([ROWS[2] | {"image": data_url(picture(size=(1024, 1024)))}])
    for_model, for_judge = (a - b for a, b in zip(input_tokens(), plain, strict=True))
    assert for_model == 765
    assert 630 < for_judge < 630 + 40  # The judge is also told whose image it is.

    # At $3 a million, the text and a reply of ten tokens fit in this, and the image does not.
    model = {"model": "sim-openai/weak", "params": {"max_tokens": 10}}
    keys = {"models": [model], "prices": PRICES, "budget_usd": 0.003, "answers_only": True}
    lab.run(**keys)
    assert (lab.value("select status from runs"), lab.billed) == ("budget", {})
    lab.questions(ROWS[2:])
    lab.run(**keys)
    assert lab.billed == {"weak": 1}
