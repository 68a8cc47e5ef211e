from pathlib import Path

import PIL.Image
import pytest

from mtjudge.benches import gaia
from mtjudge.errors import InputError
from mtjudge.simulator import Completion
from support import invoke, read_jsonl, write_jsonl

AGENTS = """
from pathlib import Path

def reads(messages, files):
    return "FINAL ANSWER: " + (Path(files[0]).read_text("latin-1")[:3] if files else "none")

def plain(messages):
    return "none"
"""
MODELS = ["sim-openai/weak", *({"name": n, "python": f"a.py:{n}"} for n in ("reads", "plain"))]


def task(id_, answer, file="", level=1):
    row = {"task_id": id_, "Question": f"What of {id_}?", "Level": level, "Final answer": answer}
    return row | {"file_name": file, "Annotator Metadata": {"Steps": "SECRET"}}


def split(folder, *tasks):
    Path(folder).mkdir(parents=True)
    return write_jsonl(Path(folder, "metadata.jsonl"), tasks)


def test_attachments_go_to_whoever_can_take_them(lab):
    tasks = task("a", "none"), task("b", "oak", "b.txt"), task("c", "elm", "c.xlsx", "2")
    folder = split("data/2023/validation", *tasks, task("d", "red", "d.png", 3)).parent
    (folder / "b.txt").write_text("oak trees")
    (folder / "c.xlsx").write_bytes(b"elm\0")
    PIL.Image.new("RGB", (2, 2)).save(folder / "d.png")
    Path("a.py").write_text(AGENTS)
    ran = invoke("run", lab.file(bench="data", models=MODELS, judges=None), "--workers", 0)
    assert ran.exit_code == 0
    assert "weak cannot be sent the attachments of 1 question" in ran.stderr
    assert "Without tools: weak." in ran.stderr and "Without tools: weak." in ran.stdout
    sent = sorted(lab.sent("weak"), key=lambda prompt: prompt.messages[-1][1].split("What of")[1])
    assert ["oak trees" in str(p.messages) for p in sent] == [False, True, False, False]
    assert [len(prompt.images) for prompt in sent] == [0, 0, 0, 1]
    assert "SECRET" not in str([prompt.body for prompt in sent] + lab.sql("from questions"))
    passed = "select model, question_id, category from grades where passed order by all"
    assert lab.sql(passed) == [
        ("plain", "a", "1"),
        *[("reads", "a", "1"), ("reads", "b", "1"), ("reads", "c", "2")],
    ]

    moved = folder.rename("moved")
    assert lab.plan(bench="moved/metadata.jsonl", models=MODELS, judges=None).total() == 0
    (moved / "c.xlsx").write_bytes(b"ash\0")
    assert +lab.plan(bench="moved", models=MODELS, judges=None) == {
        "weak": 1,
        "reads": 1,
        "plain": 1,
    }
    with pytest.raises(InputError, match="does not hold the files that reads, plain"):
        lab.plan(bench="gaia", models=MODELS, judges=None)


def test_the_test_split_is_answered_and_exported_but_never_scored(lab, caplog):
    split("test", task("a", "?"), task("b", "?"))
    with pytest.raises(InputError, match="never scored"):
        lab.run(bench="test")
    lab.script("weak", lambda p: Completion("So.\nFINAL ANSWER: 7" * ("of a" in p.messages[-1][1])))
    lab.run(bench="test", judges=None)
    assert lab.sql("from grades") == []
    invoke("export", "out", "--format", "gaia")
    assert "weak has answered 1 of the 2 questions" in caplog.text
    assert read_jsonl(Path("out/gaia-test/weak.jsonl")) == [
        {"task_id": "a", "model_answer": "7", "reasoning_trace": "So.\nFINAL ANSWER: 7"}
    ]


def test_a_submission_is_scored_by_its_answers_and_not_its_reasoning(lab):
    split("g", *(task(id_, "7") for id_ in "abcd"))
    given = {"a": 7, "b": "8", "c": "", "d": None}
    trace = {"reasoning_trace": "FINAL ANSWER: 7"}
    write_jsonl("bot.jsonl", [{"task_id": k, "model_answer": v} | trace for k, v in given.items()])
    with pytest.raises(InputError, match="--bench"):
        lab.db.import_files("bot.jsonl")
    lab.db.import_files("bot.jsonl", bench="g")
    lab.run(bench="g", models=[{"name": "bot"}], judges=None)
    graded = "select question_id, score from grades where status = 'ok' order by all"
    assert lab.sql(graded) == [("a", 1), ("b", 0), ("c", 0)]


def test_the_made_up_submission_scores_three_of_five(lab, data):
    folder = data / "gaia/made_up"
    as_lines, as_table = (gaia.load(p) for p in sorted(folder.glob("2023/validation/metadata.*")))
    assert as_lines.questions == as_table.questions
    lab.db.import_files(folder / "submission.jsonl", bench=folder)
    lab.run(bench=str(folder), models=[{"name": "submission"}], judges=None)
    by_level = "select category, sum(score), count(*) from grades group by all order by all"
    assert lab.sql(by_level) == [("1", 2, 2), ("2", 1, 2), ("3", 0, 1)]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (task("b", "x", "../own.txt"), "leads outside"),
        (task("b", "x", "link.txt"), "leads outside"),
        (task("b", "x", "gone.txt"), "is not a file"),
        (task("b", "x", "x" * 300), "is not a file"),
        (task("b", "x", "metadata.jsonl"), "holds the answers"),
        (task("b", "x", "pointer.png"), "git lfs pull"),
        (task("b", "x", level=4), "'Level' is not"),
        (task("a", "x"), "used twice"),
    ],
)
def test_a_faulty_row_is_refused_with_its_line(tmp_path, row, cause):
    path = split(tmp_path / "g", task("a", "x"), row)
    (tmp_path / "own.txt").write_text("private")
    (tmp_path / "g/link.txt").symlink_to(tmp_path / "own.txt")
    (tmp_path / "g/pointer.png").write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(InputError, match=f"metadata.jsonl:2: .*{cause}"):
        gaia.load(path)
