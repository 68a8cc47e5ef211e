"""What is exported comes back the same."""

import shutil
from pathlib import Path

import duckdb
import pytest

from importing import MemoryDatabase, notes
from mtjudge import InputError
from mtjudge.simulator import Completion, SimulatedModel, Simulator
from mtjudge.store.connections import held_to_write, open_to_read
from support import QUESTIONS, THREE, Lab, grade_row, read_jsonl, write_jsonl

FIGURES = ["scores", "category_scores", "win_rates", "head_to_head", "matches", "questions"]
JUDGE = {"name": "judge", "model": "sim-openai/judge"}
POLITE = {"name": "polite", "model": "sim-openai/judge", "rubric": "Polite, from 1 to 5."}
SECRETS = {"data_sources": [{"endpoint": "https://search.test", "key": "hunter"}]}
PRIVATE = JUDGE | {"name": "private", "params": SECRETS, "revision": "s3://weights"}
COLLEAGUES = {
    "ann": {"models": THREE[:2], "judges": [JUDGE]},
    "other model": {
        "models": [{"name": "weak", "model": THREE[2]}],
        "judges": [JUDGE | {"model": "sim-openai/judge2"}],
    },
    "other params": {"models": THREE[2:], "judges": [JUDGE | {"params": {"temperature": 1}}]},
    "same judges": {
        "models": [{"model": THREE[1], "params": SECRETS}],
        "judges": [JUDGE, POLITE | {"scale": [1, 5]}, PRIVATE],  # The scale is the rubric's own.
    },
}


@pytest.fixture(scope="module")
def exports(tmp_path_factory, empty_database):
    """The exports of people who each ran one sweep of COLLEAGUES on the same bench."""
    qualities = {"weak": 3, "fair": 5.5, "good": 8, "judge": None, "judge2": None}
    folders = {name: tmp_path_factory.mktemp("colleague") for name in COLLEAGUES}
    with Simulator({name: SimulatedModel(q) for name, q in qualities.items()}) as simulator:
        for name, folder in folders.items():
            shutil.copy(empty_database, folder)
            lab = Lab(simulator, folder)
            lab.run(bench=str(folder / "small.jsonl"), **COLLEAGUES[name])
            lab.db.export(folder / "out")
    return {name: folder / "out" for name, folder in folders.items()}


def rounded(connection, query):
    rows = connection.sql(f"from {query} order by all").fetchall()
    return [[round(v, 9) if isinstance(v, float) else v for v in row] for row in rows]


def round_trip(lab, views):
    lab.db.export("out")
    other = MemoryDatabase()
    assert not any(report["left_out"] for report in other.import_files("out"))
    with open_to_read(lab.db.path) as own:
        for view in views:
            assert rounded(other.connection, view) == rounded(own, view), view
    return other


def board(db):
    return db.sql("select judge, model, count(score) from grades group by all order by all")


def test_scores_and_win_rates_survive_with_failures_versions_and_scales(lab):
    lab.script("judge", lambda p: Completion("Hmm.") if "bakery" in str(p.messages) else None)
    lab.script("good", lambda p: Completion("Cut", "length") if "ice" in str(p.messages) else None)
    polite = {"name": "../a/polite", "model": "sim-openai/judge2", "rubric": "Polite, from 1 to 5."}
    keys = {"modes": ["single", "pairwise-all"], "judges": ["sim-openai/judge", polite]}
    lab.run(models=THREE, **keys)
    lab.run(models=[{"model": THREE[0], "system": "Be brief."}, {"name": "weak@v1"}], **keys)
    assert lab.value("select sum(truncated) > 0 and min(graded) = 6 from scores")
    texts = "model, question_id, turn, text from answers", "status, text from verdicts"
    round_trip(lab, [*FIGURES, *(f"(select {query})" for query in texts)])
    assert {path.parts[:3] for path in Path("out").rglob("*.jsonl")} == {("out", "data", "small")}


def test_a_rows_system_prompt_documents_and_history_survive(lab):
    rich = {"system": "Be kind.", "context": ["A note."], "tags": ["x"], "history": ["Yes."]}
    rich |= {"required_temperature": 0}
    lab.questions([QUESTIONS[0] | rich | {"question_id": "007", "first_turn": 2}, QUESTIONS[2]])
    lab.run()
    assert lab.sent("weak")[0].params["temperature"] == 0
    round_trip(lab, ["questions", "tag_scores"])


@pytest.mark.usefixtures("data")
def test_a_public_bench_comes_back_as_itself(lab):
    for bench in ("mt-bench", "mt-bench-101", "arena-hard-v0.1"):
        lab.run(bench=bench, questions={"limit": 13})
    # An export does not say which questions a run asked for.
    round_trip(lab, [f"(select * exclude wanted from {view})" for view in ("scores", "win_rates")])


def test_votes_and_a_bench_without_text_survive(lab):
    vote = {"question_id": 2, "model_a": "x", "model_b": "m", "winner": "model_a", "judge": "e_1"}
    files = write_jsonl("j.jsonl", [grade_row(1, 4)]), write_jsonl("v.jsonl", [vote, vote])
    lab.db.import_files(*files, bench="ours")
    round_trip(lab, ["scores", "votes"])


def test_rows_hold_the_prompt_that_was_sent_and_have_the_baseline_as_model_2(lab):
    lab.run(models=THREE, modes=["single", "pairwise-baseline"], baseline="good")
    lab.db.export("data")
    grades = read_jsonl(Path("data/small/model_judgment/judge_single.jsonl"))
    pairs = read_jsonl(Path("data/small/model_judgment/judge_pair.jsonl"))
    prompts = {v for row in grades + pairs for k, v in row.items() if k.endswith("user_prompt")}
    assert prompts == {prompt.messages[-1][1] for prompt in lab.sent("judge")}
    assert [row["question_id"] for row in grades if "math" in row["judge"][1]] == [3] * 6
    assert {row["model_2"] for row in pairs} == {"good"}  # FastChat's --model-list needs that.


def test_files_that_differ_are_replaced_only_when_asked(lab):
    lab.take([grade_row(1, 4)])
    lab.db.export("out")
    lab.db.export("out")
    mine = Path("out/data/planted/model_judgment/j_single.jsonl")
    mine.write_text("mine")
    with pytest.raises(InputError, match=r"j_single\.jsonl: exists already.*--overwrite"):
        lab.db.export("out")
    assert mine.read_text() == "mine"
    lab.db.export("out", overwrite=True)
    assert len(read_jsonl(mine)) == 1


def test_parquet_holds_every_view_or_its_rows_of_one_bench(lab):
    lab.take([grade_row(1, 4)], bench="another")
    lab.run(models=THREE, modes=["single", "pairwise-all"])
    with held_to_write(lab.db.path) as connection:
        connection.execute('create view "my.""own" as select 1 as n')
    rows = {Path(f["file"]).stem: f["rows"] for f in lab.db.export("out", "parquet", bench="small")}
    assert (rows["verdicts"], rows["grades"], rows["my.%22own"]) == (48, 24, 1)
    with open_to_read(lab.db.path) as own:
        assert len(rows) == len(own.sql("show tables").fetchall())
        for view, only in (("scores", "where bench = 'small'"), ("models", "")):
            assert rounded(duckdb, f"'out/{view}.parquet'") == rounded(own, f"{view} {only}")
    with pytest.raises(InputError, match="is a view"):
        lab.db.import_files("out/grades.parquet")
    with pytest.raises(InputError, match="holds no answers"):
        lab.db.import_files("out", bench="small.jsonl")


def test_versions_with_the_same_results_stay_two_and_a_label_that_moves_leaves_no_file(lab):
    lab.script("weak", lambda _: Completion("The same."))
    for revision in "aba":
        lab.run(models=[{"model": THREE[0], "revision": revision}])
        lab.db.export("out", overwrite=True)
    names = {path.name for path in Path("out/data/small/model_answer").iterdir()}
    assert names == {"weak.jsonl", "weak@v2.jsonl"}
    other = round_trip(lab, ["scores"])
    assert not any(report["new"] for report in other.import_files("out"))
    assert board(other) == [("judge", "weak", 8), ("judge", "weak@v2", 8)]


@pytest.mark.parametrize("together", [True, False])
def test_judges_that_only_share_a_name_are_kept_apart(exports, together):
    db, both = MemoryDatabase(), [exports["ann"], exports["other params"]]
    for paths in [both] if together else [both[:1], both[1:]]:
        db.import_files(*paths)
    assert board(db) == [("judge", "fair", 8), ("judge", "weak", 8), ("judge@v2", "good", 8)]
    assert db.said("as judge@v2")


@pytest.mark.parametrize("import_first", [False, True])
def test_a_colleagues_results_join_the_same_judge(lab, exports, import_first):
    # An export holds only a digest of the private one, so a sweep must have stored it before.
    judges = [each | {"meta": {"team": "a"}} for each in (JUDGE, POLITE, PRIVATE)]
    judges = judges[:2] if import_first else judges
    steps = [lambda: lab.run(judges=judges), lambda: lab.db.import_files(exports["same judges"])]
    for step in steps[::-1] if import_first else steps:
        step()
    joined = {(judge["name"], model, 8) for judge in judges for model in ("fair", "weak")}
    assert set(board(lab)) == joined | {("private", "fair", 8)}
    assert lab.value("select count(*) from judges where (meta ->> 'team') = 'a'") == len(judges)
    assert not lab.plan(models=[THREE[0], {"name": "fair"}], judges=judges).total()
    round_trip(lab, ["scores"])


def test_an_export_takes_no_name_from_a_judge_or_a_model_that_is_called_here(lab, exports, capsys):
    lab.run()
    lab.db.import_files(exports["other model"])
    assert board(lab) == [("judge", "weak", 8), ("judge@v2", "weak@v2", 8)]
    said = capsys.readouterr().err
    assert 'now "sim-openai/judge2"' in said
    assert "kept apart, as weak@v2" in said


def test_models_that_only_share_a_name_are_kept_apart_though_no_answer_clashes(exports):
    db = MemoryDatabase()
    for id_, name in enumerate(["ann", "other model", "other model"], 1):
        rows = read_jsonl(exports[name] / "data/small/model_answer/weak.jsonl")
        db.import_files(write_jsonl("weak.jsonl", [rows[id_ - 1]]), bench="small.jsonl")
    counts = db.sql("select model, count(*) from answers group by all order by all")
    assert counts == [("weak", 4), ("weak@v1", 2)]


def test_a_databases_own_export_adds_nothing_and_changes_no_result(lab):
    lab.run(models=THREE[:2])
    with held_to_write(lab.db.path) as connection:  # A vote as `serve` stores one.
        connection.execute(
            "insert into _store.votes"
            " (vote_key, question_key, turn, voter, model_id, opponent_id, choice, written)"
            " select 'ballot', min(question_key), 1, 'me', min(model_id), max(model_id), 'tie',"
            " 'tie' from _store.results"
        )
    before = lab.sql("from scores order by all")
    lab.db.export("out")
    path = Path("out/data/small/model_judgment/judge_single.jsonl")
    first, *others = read_jsonl(path)
    write_jsonl(path, [first | {"score": 1.5}, *others])
    reports = lab.db.import_files("out")
    assert [report["new"] for report in reports] == [0] * 4
    assert notes(reports[2])["already_judged"] == [1]
    assert lab.sql("from scores order by all") == before


def test_an_export_with_no_definitions_imports_and_a_later_one_starts_no_version(exports):
    shutil.copytree(exports["other params"], "old")
    for path in Path("old").rglob("*.jsonl"):
        rows = [{k: v for k, v in row.items() if "definition" not in k} for row in read_jsonl(path)]
        write_jsonl(path, rows)
    db = MemoryDatabase()
    assert [report["new"] for report in db.import_files("old")] == [8, 8]
    assert [report["new"] for report in db.import_files(exports["other params"])] == [0, 0]
    assert board(db) == [("judge", "good", 8)]


def test_no_key_or_url_enters_an_export(exports):
    text = "".join(path.read_text() for path in exports["same judges"].rglob("*.jsonl"))
    assert all(name in text for name in ("sim-openai/judge", "data_sources"))
    assert not any(secret in text for secret in ("://", "hunter", "127.0.0.1"))
