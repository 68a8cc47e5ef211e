"""Other tools' files in a database: their figures, their versions, and sweeps that use them."""

import csv
import json
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import duckdb
import pyarrow.parquet
import pytest

import mtjudge
from importing import ARENA_VOTES, MemoryDatabase, everything, log_row, notes
from mtjudge import InputError
from support import answer_rows, grade_row, invoke, pair_row, write_jsonl


@pytest.fixture
def db():
    return MemoryDatabase()


def take(db, rows, name="file.jsonl", bench="small.jsonl", **options):
    [report] = db.import_files(write_jsonl(name, rows), bench=bench, **options)
    return report


def test_lmsys_scores_give_the_published_means(lab, data):
    done = invoke("import", data / "lmsys_judgments/gpt-4_single.jsonl")
    assert "mt-bench is assumed" in done.stderr
    assert len(done.stdout.splitlines()) == 3  # With the four scores of -1, and the halves.
    assert "took 5,440 of 5,440 rows into mt-bench: 5,440 grades, 5,436 ok" in done.stdout
    with (data / "lmsys_judgments/expected_means.csv").open() as file:
        expected = {row["model"]: row for row in csv.DictReader(file)}
    scores = lab.db.sql("from scores")
    assert len(scores) == len(expected) == 34
    for row in scores:
        published = expected[row["model"]]
        assert (row["score"], row["turn1"], row["turn2"]) == pytest.approx(
            [float(published[name]) for name in ("overall", "turn_1", "turn_2")], abs=1e-6
        )
        assert (row["graded"], row["expected"]) == (int(published["valid_scores"]), 160)


def test_what_is_reported_of_other_peoples_files_is_what_they_hold(db, data):
    codes = ["no_turn", "winner_error", "score_minus_1", "score_out_of_range", "fractional_score"]
    codes += ["list_score", "error_text", "single_bracket_rating", "conflicting_ratings"]
    columns = {code: code for code in codes} | {"duplicate_rows": "duplicate"}
    columns |= {"empty_turn": "blank_answer", "non_string_turn": "null_answer"}
    with (data / "third_party/expected.csv").open() as file:
        files = list(csv.DictReader(file))
    assert len(files) == 13
    with pytest.raises(InputError, match=r"run from 20 to 95.*--scale 0-100"):
        db.import_files(data / "third_party" / files.pop()["file"], bench="zh")
    for expected in files:
        name = expected["file"]
        bench = None if name.startswith("en_") else name.partition(".")[0]
        [report] = db.import_files(data / "third_party" / name, bench=bench)
        counts = Counter({note["code"]: note["rows"] for note in report["notes"]})
        found = {column: counts[code] for column, code in columns.items()}
        found |= {"rows": report["rows"], "distinct_keys": report["taken"]}
        assert found == {column: int(expected[column]) for column in found}, name
    assert db.sql("select min(score), max(score) from grades") == [(1, 10)]
    assert db.sql("select count(*) from answers where text like '%$ERROR$%'") == [(0,)]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("ko_exaone_single.jsonl", r":1: the question in this row is not that of mt-bench"),
        ("ja_kunlp_pair.jsonl", "80 of its 80 question ids are not in mt-bench"),
    ],
)
def test_another_benchs_file_is_not_taken_for_mt_bench(data, name, cause):
    db = mtjudge.connect()
    with pytest.raises(InputError, match=f"{cause}.*--bench"):
        db.import_files(data / "lmsys_answers/gpt-4.jsonl", data / "third_party" / name)
    assert not db.path.exists()


def test_lmsys_verdicts_agree_with_their_votes(db, data):
    db.import_files(data / "human_votes", data / "lmsys_judgments/gpt-4_pair_with_text.jsonl.gz")
    assert db.sql("select voter_group, count(*) from votes group by all order by all") == [
        ("author", 687),
        ("expert", 2668),
        ("gpt4_pair", 2400),
    ]
    assert db.sql(
        "select count(*), count_if(matches.winner = votes.winner)::int from matches"
        " join votes using (model_a, model_b, question_id, turn) where voter = 'gpt4_pair'"
    ) == [(1762, 1762)]


def test_arena_hards_folder_is_that_bench_and_its_baseline_the_published_one(lab, data):
    lab.db.import_files(data / "arena_hard/v0.1")
    models = [{"name": "gpt-3.5-turbo-0125"}]
    lab.run(bench="arena-hard-v0.1", questions={"limit": 3}, models=models)
    assert lab.billed == {"judge": 6}
    assert lab.sql("select model, count(*) from answers group by all order by all") == [
        ("gpt-3.5-turbo-0125", 500),
        ("gpt-4-0314", 500),
    ]


def test_arena_hard_games_keep_their_order_and_weights(db):
    def row(uid, *scores, **more):
        games = [score and {"score": score, "judgment": {"answer": "Why."}} for score in scores]
        return {"uid": uid, "judge": "j", "model": "new", "games": games} | more

    rows = [row("u1", "B>>A", "B>A", baseline="old"), row("u2", "A>B", None, baseline="old")]
    report = take(db, rows, bench="hard")
    assert (report["results"], report["ok"], notes(report)) == (4, 3, {"null_game": [2]})
    # A strong win as B, and a slight loss as A.
    assert db.sql("select weighted_win_rate from win_rates where model = 'new'") == [(0.75,)]


def test_a_cut_line_a_repeated_key_and_a_strange_id_are_counted_and_named(lab):
    rows = [grade_row(1, 3), grade_row(2, 5), grade_row(99, 9), grade_row(1, 7)]
    rows += [grade_row(3, 4, turn=3), grade_row(3, 4, turn="x"), {"note": "hello"}]
    path = write_jsonl("j.jsonl", rows)
    path.write_text(path.read_text() + json.dumps(grade_row(4, 10))[:30])
    done = invoke("import", path, "--bench", "small.jsonl")
    assert (done.exit_code, "took 2 of 8 rows" in done.stdout) == (0, True)
    for cause, line in [("same key", 1), ("this id", 3), ("this turn", 5), ("'turn' is not", 6)]:
        assert any(cause in said and f"(line {line})" in said for said in done.stdout.splitlines())
    assert "(line 7)" in done.stdout
    assert "(line 8)" in done.stdout
    assert lab.sql("select question_id, score from grades order by all") == [("1", 7), ("2", 5)]


def test_no_failure_becomes_a_score_and_scores_are_kept_as_written(db):
    rows = [
        grade_row(1, 7.5, judgment="Rating: [[2]]"),
        grade_row(1, -1, turn=2),
        grade_row(2, 0),
        grade_row(2, 85, turn=2),
        grade_row(3, 5, judgment="$ERROR$"),
        grade_row(3, 1, turn=2, user_prompt="Halve it.\n$ERROR$\n"),
        grade_row(4, [6, -1, 9]),
        grade_row(4, None, turn=2),
    ]
    take(db, rows)
    assert db.sql("select status, score from grades order by question_id, turn") == [
        ("ok", 7.5),
        *[("unparsed", None)] * 3,
        *[("failed", None)] * 2,
        ("ok", 7.5),
        ("unparsed", None),
    ]
    take(db, [grade_row(1, 85, judge="percent")], scale="0-100")
    assert db.sql("select score, scale_max from scores where judge = 'percent'") == [(85, 100)]


def test_imported_answers_are_judged_with_no_candidate_call_and_failures_are_not(lab):
    rows = answer_rows("Mine")
    rows[0]["choices"][0]["turns"] = ["$ERROR$", "Sorry about that error."]
    rows[1]["choices"][0]["turns"][1] = " "
    report = take(lab.db, rows, "old.jsonl")
    assert notes(report).keys() == {"error_text", "after_failure", "blank_answer", "renamed"}
    run = lab.run(models=[{"name": "old"}])
    assert (lab.billed, run.complete) == ({"judge": 5}, False)
    assert not any("ERROR" in str(prompt.messages) for prompt in lab.sent("judge"))


def stored(lab):
    with duckdb.connect(lab.db.path, read_only=True) as connection:
        return everything(connection)


def test_importing_twice_changes_nothing(lab):
    Path("data/own/model_answer").mkdir(parents=True)
    Path("data/own/model_judgment").mkdir()
    shutil.copy("small.jsonl", "data/own/question.jsonl")
    write_jsonl("data/own/model_answer/m.jsonl", answer_rows("One"))
    write_jsonl("data/own/model_judgment/a_single.jsonl", [grade_row(1, 3), grade_row(2, -1)])
    write_jsonl("data/own/model_judgment/b_single.jsonl", [grade_row(1, 4)])
    write_jsonl("data/own/model_judgment/j_pair.jsonl", [pair_row(1, "tie", "error")])
    vote = {"question_id": 1, "model_a": "m", "model_b": "x", "winner": "tie", "turn": 1}
    write_jsonl("data/own/model_judgment/votes.jsonl", [vote, vote])
    assert [report["new"] for report in lab.db.import_files("data")] == [8, 2, 1, 2, 2]
    before = stored(lab)
    assert [report["new"] for report in lab.db.import_files("data")] == [0] * 5
    assert stored(lab) == before
    assert lab.sql("select bench, judge, score from scores order by all") == [
        ("own", "j", 3),
        ("own", "j@v2", 4),
    ]


def test_other_answers_start_a_version_and_grades_find_the_answers_that_they_saw(db):
    take(db, answer_rows("One")[:2], "m.jsonl")
    take(db, answer_rows("One"), "m.jsonl")
    take(db, answer_rows("Two"), "m.jsonl")
    assert db.said("This starts version 2")
    take(db, [grade_row(1, 2, user_prompt="Describe a harbour. One, 1, 1.")])
    take(db, [grade_row(1, 9, user_prompt="Describe a harbour. Two, 1, 1.")])
    take(db, [grade_row(1, 2)])
    assert db.sql("select judge, model, score from grades order by all") == [
        ("j", "m", 9),
        ("j", "m@v1", 2),
    ]


def test_an_imported_model_or_judge_is_never_a_live_one(lab):
    lab.run()
    take(lab.db, [grade_row(1, 2, model="weak", judge="judge")])
    assert lab.sql("select judge, model, graded from scores order by all") == [
        ("judge", "weak", 1),
        ("judge@v1", "weak@v1", 8),
    ]
    lab.run()
    assert (lab.billed, lab.value("select graded from scores where model = 'weak'")) == ({}, 8)


def test_a_later_file_puts_a_failure_right_and_fills_in_texts(db):
    take(db, [grade_row(1, -1, judgment="$ERROR$"), grade_row(2, 6)])
    take(db, [grade_row(1, 8, judgment="Good."), grade_row(2, 6, judgment="Fair.")])
    assert db.sql("select judge, score, text from grades order by all") == [
        ("j", 6, "Fair."),
        ("j", 8, "Good."),
    ]


def test_an_unknown_bench_is_made_from_the_files_and_runs_once_they_give_its_text(lab):
    take(lab.db, answer_rows("One")[:1], "m.jsonl", bench="ours")
    with pytest.raises(InputError, match="did not hold the text of question 1"):
        lab.run(bench="ours", models=[{"name": "m"}])
    rows = [grade_row(1, 5, question="Hello?"), grade_row(1, 6, turn=2, question="And?")]
    take(lab.db, rows, bench="ours")
    lab.run(bench="ours", models=[{"name": "m"}])
    assert lab.billed == {"judge": 2}


@pytest.mark.parametrize("release", ARENA_VOTES)
def test_chatbot_arenas_votes_are_the_same_in_every_format(db, release):
    row = {"model_a": "zebra", "model_b": "ant"} | ARENA_VOTES[release]
    write_jsonl("v.jsonl", [row])
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([row]), "v.parquet")
    with Path("v.csv").open("w", newline="") as file:
        csv.writer(file).writerows([row, row.values()])
    reports = db.import_files("v.csv", "v.jsonl", "v.parquet", bench="arena")
    assert [report["new"] for report in reports] == [1, 0, 0]
    assert db.sql("select model_a, turn, position_order, winner from votes") == [
        ("ant", 2, "ba", "model_b")
    ]
    assert db.sql("select turns from questions") == [(["Hi", "More"],)]


def test_a_small_rerun_in_a_folder_does_not_push_the_main_results_aside(db, data):
    db.import_files(data / "lmsys_judgments")
    assert db.sql("select judge, count(*) from matches group by all order by all") == [
        ("gpt-4", 1762),
        ("gpt-4@v2", 664),
    ]
    assert db.sql("select count(distinct model) from grades where judge = 'gpt-4'") == [(34,)]


def folder(bench, answers, **judgments):
    for name in ("model_answer", "model_judgment"):
        Path("data", bench, name).mkdir(parents=True, exist_ok=True)
    shutil.copy("small.jsonl", f"data/{bench}/question.jsonl")
    write_jsonl(f"data/{bench}/model_answer/m.jsonl", answers)
    for name, rows in judgments.items():
        write_jsonl(f"data/{bench}/model_judgment/{name}.jsonl", rows)


def current_results(db):
    judged = "model = 'm' and judge = 'j'"
    queries = [
        f"bench, question_id, score from grades where {judged}",
        "bench, question_id, winner from matches where (model_a, judge) = ('m', 'j')",
        "bench, text from answers where model = 'm'",
    ]
    return [db.sql(f"select {query} order by all") for query in queries]


def rejudge_one():
    folder("a", answer_rows("One"), j_single=[grade_row(1, 3), grade_row(2, 4), grade_row(1, 9)])


def answer_again():
    folder("a", answer_rows("Two"), j_single=[shown("Two", 3)], j_pair=[])
    Path("data/a/model_judgment/j_pair.jsonl").unlink()


def add_a_small_rerun():
    folder("a", answer_rows("One"), rerun=[grade_row(1, 9)])


def shown(word, score):
    return grade_row(1, score, user_prompt=f"Describe a harbour. {word}, 1, 1.")


@pytest.mark.parametrize("change", [rejudge_one, answer_again, add_a_small_rerun])
def test_a_folder_that_has_changed_gives_what_a_first_import_of_it_would(db, change):
    for bench in "ab":
        pairs = [pair_row(id_, "model_1", "model_1") for id_ in (1, 2, 3)]
        folder(bench, answer_rows("One"), j_single=[shown("One", 3), grade_row(2, 4)], j_pair=pairs)
    db.import_files("data")
    change()
    db.import_files("data")
    results, before = current_results(db), everything(db.connection)
    db.import_files("data")
    assert everything(db.connection) == before
    fresh = MemoryDatabase()
    fresh.import_files("data")
    assert current_results(fresh) == results
    assert all(results)


def test_votes_of_two_people_both_count_and_nameless_ones_get_a_notice(db):
    votes = [{"id": id_, "model_a": "a", "model_b": "b", "winner": "tie"} for id_ in (1, 2)]
    assert [take(db, [votes[0] | {"Annotator": name}])["new"] for name in "xy"] == [1, 1]
    assert [take(db, rows)["new"] for rows in (votes[:1], votes)] == [1, 1]
    assert db.said("1 of its votes name no voter")


def test_a_file_deep_in_a_benchs_folder_is_still_that_benchs(db):
    folder("a", answer_rows("One"))
    Path("data/a/model_judgment/old/2023").mkdir(parents=True)
    write_jsonl("data/a/model_judgment/old/2023/j_single.jsonl", [grade_row(1, 5)])
    assert {report["bench"] for report in db.import_files("data")} == {"a"}


LOGS = {
    "long": [
        log_row(1, "user: Where is my parcel?", "assistant: It left the depot on Monday night."),
        log_row(2, "user: Hi", "assistant: Hello!", "user: Refund?", "assistant: Within 30 days."),
    ],
    "short": [
        log_row(1, "user: Open today?", "assistant: Nope."),
        log_row(2, "user: 2+2?", "assistant: Five."),
    ],
    "with a blank column of references": [
        log_row(1, "user: Open today?", "assistant: Nope.", reference=""),
        log_row(2, "user: 2+2?", "assistant: Five.", reference=None),
    ],
}


def times_shown(lab, rows):
    prompts = [prompt.messages[-1][1] for prompt in lab.sent("judge")]
    return [sum(p.count(row["messages"][-1]["content"]) for p in prompts) for row in rows]


@pytest.mark.parametrize("kind", LOGS)
def test_a_log_that_is_its_own_bench_is_stored_with_no_reference(db, kind):
    take(db, LOGS[kind], "log.jsonl", bench="log.jsonl")
    assert db.sql("select len(reference) from _store.questions") == [(0,), (0,)]


def test_a_log_that_is_its_own_bench_is_judged_with_no_reference(lab, capsys):
    rows = LOGS["short"]
    take(lab.db, rows, "log.jsonl", bench="log.jsonl")
    assert "without 2 references" in capsys.readouterr().err
    with pytest.raises(InputError, match=r"'log' would be judged against itself.*question 1, 2"):
        lab.run(bench="log.jsonl", models=[{"name": "log"}])
    assert lab.run(bench="log", models=[{"name": "log"}]).complete
    assert times_shown(lab, rows) == [1, 1]


def test_a_log_is_not_its_own_reference_in_a_bench_that_was_stored_before(lab):
    rows = [LOGS["short"][0], LOGS["with a blank column of references"][1]]
    lab.run(bench=write_jsonl("log.jsonl", rows).name, answers_only=True)
    lab.db.import_files("log.jsonl", bench="log")
    lab.run(bench="log", models=[{"name": "log"}])
    assert times_shown(lab, rows) == [1, 1]


def test_no_run_judges_a_copy_of_the_references_by_them(lab, capsys):
    rows = LOGS["long"]
    write_jsonl("log.jsonl", rows)
    copied = [
        {"id": row["id"], "choices": [{"turns": [m["content"] for m in row["messages"][1::2]]}]}
        for row in rows
    ]
    take(lab.db, copied, "m.jsonl", bench="log.jsonl")
    assert "No run will judge them by those references" in capsys.readouterr().err
    take(lab.db, [grade_row(1, 10)], bench="log")
    answers = answer_rows("An answer that is rather long")
    take(lab.db, answers, "x.jsonl")
    for start in (
        lambda: lab.run(bench="log", models=[{"name": "m"}]),
        lambda: lab.run(
            bench="log.jsonl", models=[{"name": "m"}, "sim-openai/good"], modes=["pairwise-all"]
        ),
        lambda: mtjudge.rejudge(
            "judge", lab.file(bench="log", models=[{"name": "m"}]), lab.db.path
        ),
        lambda: lab.run(
            models=[{"name": "x"}], judges=[{"model": "sim-openai/judge", "references": "x.jsonl"}]
        ),
    ):
        with pytest.raises(InputError, match="would be judged against itself"):
            start()
    assert not lab.simulator.received


@pytest.mark.parametrize("file", ["m.jsonl", "sums.jsonl"])
def test_a_short_answer_that_equals_a_real_reference_is_graded_against_it(lab, file):
    row = log_row(1, "user: What is 17 + 25?", "assistant: 42")
    write_jsonl(file, [row])
    write_jsonl("sums.jsonl", [row | {"expected": "42"}])
    lab.db.import_files(file, bench="sums.jsonl")
    lab.run(bench="sums.jsonl", models=[{"name": Path(file).stem}])
    assert times_shown(lab, [row]) == [2]


def test_what_the_bench_keeps_is_not_said_to_be_left_out(db):
    said = "system: Be kind.", "user: Hi", "assistant: Hello", "user: And?", "assistant: Bye"
    row = log_row(1, *said, context="A note.", tags=["x"], category="c")
    assert take(db, [row], "log.jsonl", bench="log.jsonl")["notes"] == []
    other = log_row(1, "system: Be rude.", "user: Hi", "assistant: Go", *said[3:], category="d")
    assert take(db, [other], "b.jsonl", bench="log")["notes"][-1]["cause"] == (
        "these parts are left out: 'category', a system message, "
        "earlier replies that are not the bench's history"
    )


def test_fastchats_own_bookkeeping_is_named_once_for_all_files(lab, capsys):
    rows = [row | {"answer_id": "x", "tstamp": 1.5} for row in answer_rows("One")]
    folder("a", rows, j_single=[grade_row(1, 5, tstamp=2)])
    assert [report["notes"] for report in lab.db.import_files("data")] == [[], []]
    assert capsys.readouterr().err == "These fields are not stored: 'answer_id', 'tstamp'.\n"


def test_a_database_is_called_one_whatever_its_name(lab, empty_database):
    for name in ("other.duckdb", "results.jsonl"):
        with pytest.raises(InputError, match=f"is a DuckDB database.*export DIR --db {name}"):
            lab.db.import_files(shutil.copy(empty_database, name))
    with closing(sqlite3.connect("logs.db")) as other:
        other.execute("create table logs (id)")
    with pytest.raises(InputError, match="is an SQLite database"):
        lab.db.import_files("logs.db")


def test_a_vote_counts_once_however_its_letters_and_digits_are_spelled(db):
    vote = {
        "id": 1,
        "model_a": "a",
        "model_b": "b",
        "winner": "tie",
        "voter": "Jos\u00e9",
        "turn": 2,
    }
    others = [{"voter": "Jose\u0301"}, {"id": "\uff11", "turn": "\uff12"}, {"id": "1.00"}]
    reports = [take(db, [vote | other]) for other in [{}, *others]]
    assert [(report["taken"], report["new"]) for report in reports] == [(1, 1), *[(1, 0)] * 3]
