"""What is exported comes back the same."""

from pathlib import Path

import duckdb
import pytest

import mtjudge
from mtjudge import InputError
from mtjudge.simulator import Completion
from mtjudge.store.connections import held_to_write
from support import QUESTIONS, THREE, Lab, cli, grade_row, read_jsonl, write_jsonl

FIGURES = ["scores", "category_scores", "win_rates", "head_to_head", "matches", "questions"]


def rounded(rows):
    return [{k: round(v, 9) if isinstance(v, float) else v for k, v in r.items()} for r in rows]


def round_trip(lab, views=FIGURES):
    lab.db.export("out")
    other = mtjudge.connect("other.duckdb")
    reports = other.import_files("out")
    assert not any(report["left_out"] for report in reports)
    for view in views:
        query = f"from {view} order by all"
        assert rounded(other.sql(query)) == rounded(lab.db.sql(query)), view
    return other


def test_scores_and_win_rates_survive_with_failures_versions_and_scales(lab):
    lab.script("judge", lambda p: Completion("Hmm.") if "bakery" in str(p.messages) else None)
    lab.script("good", lambda p: Completion("Cut", "length") if "ice" in str(p.messages) else None)
    polite = {"name": "../a/polite", "model": "sim-openai/judge2", "rubric": "Polite, from 1 to 5."}
    keys = {"modes": ["single", "pairwise-all"], "judges": ["sim-openai/judge", polite]}
    lab.run(models=THREE, **keys)
    lab.run(models=[{"model": THREE[0], "system": "Be brief."}, {"name": "weak@v1"}], **keys)
    assert lab.value("select sum(truncated) > 0 and min(graded) = 6 from scores")
    other = round_trip(lab)
    for query in ("model, question_id, turn, text from answers", "status, text from verdicts"):
        assert [*other.sql(f"select {query} order by all")] == [
            *lab.db.sql(f"select {query} order by all")
        ]
    assert {path.parts[:3] for path in Path("out").rglob("*.jsonl")} == {("out", "data", "small")}


def test_a_rows_system_prompt_documents_and_history_survive(lab):
    rich = {"system": "Be kind.", "context": ["A note."], "tags": ["x"], "history": ["Yes."]}
    rich |= {"required_temperature": 0}
    lab.questions([QUESTIONS[0] | rich | {"question_id": "007", "first_turn": 2}, QUESTIONS[2]])
    lab.run()
    assert lab.sent("weak")[0].params["temperature"] == 0
    round_trip(lab, [*FIGURES, "tag_scores"])


@pytest.mark.usefixtures("data")
@pytest.mark.parametrize("bench", ["mt-bench", "mt-bench-101", "arena-hard-v0.1"])
def test_a_public_bench_comes_back_as_itself(lab, bench):
    lab.run(bench=bench, questions={"limit": 13})
    # An export does not say which questions a run asked for.
    round_trip(lab, [f"(select * exclude wanted from {view})" for view in ("scores", "win_rates")])


def test_votes_and_a_bench_without_text_survive(lab):
    vote = {"question_id": 2, "model_a": "x", "model_b": "m", "winner": "model_a", "judge": "e_1"}
    files = write_jsonl("j.jsonl", [grade_row(1, 4)]), write_jsonl("v.jsonl", [vote, vote])
    lab.db.import_files(*files, bench="ours")
    round_trip(lab, ["scores", "votes"])


def test_rows_hold_the_prompt_that_was_sent(lab):
    lab.run()
    lab.db.export("data")
    rows = read_jsonl(Path("data/small/model_judgment/judge_single.jsonl"))
    assert {row["user_prompt"] for row in rows} == {p.messages[-1][1] for p in lab.sent("judge")}
    assert [row["question_id"] for row in rows if "math" in row["judge"][1]] == [3, 3]


def test_files_that_differ_are_replaced_only_when_asked(lab):
    lab.run()
    lab.db.export("out")
    lab.db.export("out")
    mine = Path("out/data/small/model_answer/weak.jsonl")
    mine.write_text("mine")
    with pytest.raises(InputError, match=r"weak\.jsonl: exists already.*--overwrite"):
        lab.db.export("out")
    assert mine.read_text() == "mine"
    lab.db.export("out", overwrite=True)
    assert len(read_jsonl(mine)) == 4


def test_parquet_holds_every_view(lab):
    lab.run(models=THREE, modes=["single", "pairwise-all"])
    done = cli("export", "out", "--format", "parquet")
    assert "verdicts.parquet: 48 rows" in done.stdout
    for view in ("scores", "grades", "calls"):
        rows = duckdb.sql(f"from 'out/{view}.parquet'").to_arrow_table().to_pylist()
        assert rounded(rows) == rounded(lab.db.sql(f"from {view} order by all"))
    with pytest.raises(InputError, match="is a view"):
        lab.db.import_files("out/grades.parquet")
    with pytest.raises(InputError, match="holds no answers"):
        lab.db.import_files("out", bench="small.jsonl")


def test_a_second_export_leaves_no_file_under_a_label_that_has_moved(lab):
    for system in (None, "Be brief."):
        lab.run(models=[{"model": THREE[0], "system": system}])
    lab.db.export("out")
    lab.run(models=THREE[:1])
    lab.db.export("out", overwrite=True)
    names = {path.name for path in Path("out/data/small/model_answer").iterdir()}
    assert names == {"weak.jsonl", "weak@v2.jsonl"}
    round_trip(lab)


def test_a_baseline_is_model_2_as_fastchats_model_list_needs(lab):
    lab.run(models=THREE, modes=["pairwise-baseline"], baseline="good")
    lab.db.export("data")
    rows = read_jsonl(Path("data/small/model_judgment/judge_pair.jsonl"))
    assert {row["model_2"] for row in rows} == {"good"}


def test_versions_with_the_same_results_stay_two(lab):
    lab.script("weak", lambda _: Completion("The same."))
    for revision in "ab":
        lab.run(models=[{"model": THREE[0], "revision": revision}])
    other = round_trip(lab)
    assert not any(report["new"] for report in other.import_files("out"))
    assert [row["model"] for row in other.sql("from scores order by all")] == ["weak", "weak@v1"]


def colleague(lab, name, **keys):
    """The export of someone who ran a sweep on the same bench."""
    (lab.folder / name).mkdir()
    other = Lab(lab.simulator, lab.folder / name)
    other.run(**keys)
    other.db.export(other.folder / "out")
    return other.folder / "out"


def board(lab):
    return lab.sql("select judge, model, graded from scores order by all")


@pytest.mark.parametrize(
    ("other", "together"),
    [({"model": "sim-openai/judge2"}, True), ({"params": {"temperature": 1}}, False)],
)
def test_judges_that_only_share_a_name_are_kept_apart(lab, capsys, other, together):
    judge = {"name": "judge", "model": "sim-openai/judge"}
    first = colleague(lab, "ann", models=THREE[:2])
    second = colleague(lab, "bo", models=THREE[2:], judges=[judge | other])
    for paths in [[first, second]] if together else [[first], [second]]:
        lab.db.import_files(*paths)
    assert board(lab) == [("judge", "fair", 8), ("judge", "weak", 8), ("judge@v2", "good", 8)]
    assert "as judge@v2" in capsys.readouterr().err


@pytest.mark.parametrize("rubric", [None, "Polite, from 1 to 5."])
@pytest.mark.parametrize("import_first", [False, True])
def test_a_colleagues_results_join_the_same_judge(lab, rubric, import_first):
    judge = {"model": "sim-openai/judge", "rubric": rubric, "meta": {"team": "a"}}
    theirs = judge | ({"scale": [1, 5]} if rubric else {})  # The same judge, written another way.
    export = colleague(lab, "ann", models=THREE[1:2], judges=[theirs])
    steps = [lambda: lab.run(judges=[judge]), lambda: lab.db.import_files(export)]
    for step in steps[::-1] if import_first else steps:
        step()
    assert board(lab) == [("judge", "fair", 8), ("judge", "weak", 8)]
    assert lab.value("select meta ->> 'team' from judges") == "a"
    lab.run(models=[THREE[0], {"name": "fair"}], judges=[judge])
    assert not lab.billed
    round_trip(lab, ["scores"])


def test_an_export_takes_no_name_from_a_judge_or_a_model_that_is_called_here(lab, capsys):
    lab.run()
    namesakes = {"name": "weak", "model": THREE[2]}, {"name": "judge", "model": "sim-openai/judge2"}
    lab.db.import_files(colleague(lab, "ann", models=namesakes[:1], judges=namesakes[1:]))
    assert board(lab) == [("judge", "weak", 8), ("judge@v2", "weak@v2", 8)]
    said = capsys.readouterr().err
    assert 'now "sim-openai/judge2"' in said
    assert "kept apart, as weak@v2" in said


def test_models_that_only_share_a_name_are_kept_apart_though_no_answer_clashes(lab):
    for id_, model in enumerate([THREE[0], THREE[1], THREE[1]], 1):
        keys = {"models": [{"name": "ft", "model": model}], "questions": {"ids": [id_]}}
        lab.db.import_files(colleague(lab, f"team{id_}", **keys))
    assert board(lab) == [("judge", "ft", 4), ("judge", "ft@v1", 2)]


def test_a_databases_own_export_adds_nothing_and_changes_no_result(lab):
    lab.run(models=THREE[:2])
    with held_to_write(lab.db.path) as connection:  # A vote as `serve` stores one.
        connection.execute(
            "insert into _store.votes select 'ballot', min(question_key), 1, 'ann', min(model_id),"
            " max(model_id), 'tie', 'tie' from _store.results"
        )
    before = lab.sql("from scores order by all")
    lab.db.export("out")
    path = Path("out/data/small/model_judgment/judge_single.jsonl")
    first, *others = read_jsonl(path)
    write_jsonl(path, [first | {"score": 1.5}, *others])
    reports = lab.db.import_files("out")
    assert [report["new"] for report in reports] == [0] * 4
    assert {"already_judged": [1]}.items() <= {
        n["code"]: n["lines"] for n in reports[2]["notes"]
    }.items()
    assert lab.sql("from scores order by all") == before


def test_an_export_with_no_definitions_imports_and_a_later_one_starts_no_version(lab):
    export = colleague(lab, "ann")
    for path in export.rglob("*.jsonl"):
        old = Path("old", path.relative_to(export))
        old.parent.mkdir(parents=True, exist_ok=True)
        write_jsonl(
            old,
            [{k: v for k, v in row.items() if "definition" not in k} for row in read_jsonl(path)],
        )
    assert [report["new"] for report in lab.db.import_files("old")] == [8, 8]
    assert [report["new"] for report in lab.db.import_files(export)] == [0, 0]
    assert board(lab) == [("judge", "weak", 8)]


def test_no_key_or_url_enters_an_export(lab):
    params = {"data_sources": [{"endpoint": "https://search.test", "key": "hunter"}]}
    judge = {"model": "sim-openai/judge", "params": params, "revision": "s3://weights"}
    export = colleague(lab, "ann", models=[{"model": THREE[1], "params": params}], judges=[judge])
    text = "".join(path.read_text() for path in export.rglob("*.jsonl"))
    assert "sim-openai/judge" in text
    assert not any(secret in text for secret in ("://", "hunter", "127.0.0.1"))
    lab.run(judges=[judge])
    lab.db.import_files(export)
    assert board(lab) == [("judge", "fair", 8), ("judge", "weak", 8)]
