"""Benches and judges that were stored under an earlier reading of their files keep it."""

import gzip
import shutil
from pathlib import Path

import duckdb
import pytest
import yaml

import mtjudge
from importing import MemoryDatabase
from mtjudge.store.connections import open_to_write
from support import RELEASE, grade_row, read_jsonl, write_jsonl


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    path = tmp_path_factory.mktemp("upgraded") / "old.duckdb"
    path.write_bytes(gzip.decompress((RELEASE / "results.duckdb.gz").read_bytes()))
    open_to_write(path).close()
    return path


@pytest.fixture
def old(old, upgraded):
    """The database of format 1, already migrated, since that is slow and is tested elsewhere."""
    shutil.copyfile(upgraded, old.path)
    return old


def keys_of(name):
    return yaml.safe_load(Path(f"{name}.yaml").read_text())


def run(db, keys):
    return mtjudge.run(mtjudge.Sweep(**keys), db.path, workers=0)


def column(db, query):
    return [value for row in db.sql(query) for value in row.values()]


def test_an_id_stored_with_its_point_is_found_under_either_spelling(old, simulator):
    for id_ in ("4", "4.0"):
        assert run(old, keys_of("first") | {"questions": {"ids": [id_]}}).complete
        assert {row["question_id"] for row in old.show(id_, "base")} == {"4.0"}
    [file] = old.import_files("imported.jsonl", bench="desk.jsonl")
    assert (file["rows"], file["new"]) == (4, 0)
    assert not simulator.received
    assert column(old, "select max(version) from benches") == [1]


def test_it_keeps_its_results_and_its_reference_when_the_bench_grows(old, simulator):
    write_jsonl(
        "desk.jsonl", [*read_jsonl(Path("desk.jsonl")), {"question_id": 5.0, "turns": ["?"]}]
    )
    rows = [{"id": 4.0, "reference": "Seven thirteens"}, {"id": "sum", "reference": ["42", "21"]}]
    write_jsonl("r.jsonl", rows)
    judges = [{"name": "strict", "model": "sim/judge", "references": "r.jsonl"}]
    run(old, keys_of("rubrics") | {"judges": judges})
    answered = "select question_id from answers where (bench, model) = ('desk', 'imported')"
    assert "4.0" in column(old, answered)
    assert "5" in column(old, "select question_id from questions")
    assert any("Seven thirteens" in prompt.text for prompt in simulator.received)


def test_a_stored_judge_keeps_its_rubric_and_scale_when_another_key_is_edited(
    old, simulator, capsys
):
    keys = keys_of("rubrics")
    keys["judges"] = [judge | {"parser": "fastchat"} for judge in keys["judges"]]
    run(old, keys)
    assert not simulator.received
    scales = "select distinct scale_max from scores where judge in ('slips', 'slips@v1')"
    assert column(old, scales) == [3]
    said = capsys.readouterr().err
    assert "but slips scores from 1 to 3" in said
    assert "nothing fills {must_include}" in said
    assert "the rubric says 'PASS if polite" in said


def test_a_stored_scale_gives_way_to_one_that_is_set_and_returns_for_free(old, simulator):
    keys = keys_of("rubrics")
    for more, top in (({"scale": [1, 10]}, 10), ({}, 3)):
        simulator.received.clear()
        run(old, keys | {"judges": [keys["judges"][0] | more]})
        assert column(old, "select distinct scale_max from scores where judge = 'slips'") == [top]
    assert not simulator.received


@pytest.mark.parametrize(
    ("name", "restated", "words"),
    [("slips", True, "from 1 to 3."), ("must", False, "must: {must_include}")],
)
def test_a_judge_that_follows_a_stored_one_takes_its_text_and_scale(
    old, simulator, name, restated, words
):
    judge = {"name": "next", "model": "sim/judge2"}
    if restated:
        judge |= {"rubric": keys_of("rubrics")["judges"][0]["rubric"]}
    mtjudge.rejudge(judge, "rubrics.yaml", old.path, old=name, workers=0)
    assert {words in prompt.text for prompt in simulator.received} == {True}


def test_an_import_with_no_question_file_reads_a_whole_number_id_without_its_point():
    rows = [grade_row(1.0, 7), grade_row(2.0, 4), grade_row("3.0", 9)]
    db = MemoryDatabase()
    db.import_files(write_jsonl("j.jsonl", rows), bench="new")
    assert db.sql("select question_id from grades order by all") == [("1",), ("2",), ("3.0",)]


def test_an_import_of_a_folder_finds_an_id_that_is_stored_with_its_point(old):
    Path("desk/model_answer").mkdir(parents=True)
    shutil.copy("desk.jsonl", "desk/question.jsonl")
    shutil.copy("imported.jsonl", "desk/model_answer")
    [file] = old.import_files("desk")
    assert (file["rows"], file["new"]) == (4, 0)
    assert column(old, "select max(version) from benches") == [1]


def test_a_style_controlled_fit_that_format_1_stored_is_kept_up(old):
    with duckdb.connect(old.path) as db:  # As its `results --style-control` left them.
        db.execute(
            "insert into _store.ratings select * replace (true as style_control, 0 as evidence)"
            " from _store.ratings where judge_id <> 0"
        )
    query = "select distinct stale from ratings where style_control"
    assert column(old, query) == [True]
    run(old, keys_of("second"))
    assert column(old, query) == [False]
