"""Other tools' files, as they really are."""

import csv
import gzip
import json
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import duckdb
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mtjudge
from mtjudge import InputError
from mtjudge.benches.questions import read_questions
from mtjudge.interop.file_reader import read_results
from mtjudge.interop.inputs import read_inputs
from support import answer_rows, cli, grade_row, pair_row, write_jsonl


def take(lab, rows, name="file.jsonl", bench="small.jsonl", **options):
    [report] = lab.db.import_files(write_jsonl(name, rows), bench=bench, **options)
    return report


def notes(report):
    return {note["code"]: note["lines"] for note in report["notes"]}


def everything(lab):
    with duckdb.connect(lab.db.path, read_only=True) as db:
        tables = db.sql("select table_name from duckdb_tables() order by all").fetchall()
        return [db.sql(f"from _store.{name} order by all").fetchall() for (name,) in tables]


def test_lmsys_scores_give_the_published_means(lab, data):
    done = cli("import", data / "lmsys_judgments/gpt-4_single.jsonl")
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


def test_what_is_reported_of_other_peoples_files_is_what_they_hold(lab, data):
    codes = ["no_turn", "winner_error", "score_minus_1", "score_out_of_range", "fractional_score"]
    codes += ["list_score", "error_text", "single_bracket_rating", "conflicting_ratings"]
    columns = {code: code for code in codes} | {"duplicate_rows": "duplicate"}
    columns |= {"empty_turn": "blank_answer", "non_string_turn": "null_answer"}
    with (data / "third_party/expected.csv").open() as file:
        files = list(csv.DictReader(file))
    assert len(files) == 13
    with pytest.raises(InputError, match=r"run from 20 to 95.*--scale 0-100"):
        lab.db.import_files(data / "third_party" / files.pop()["file"], bench="zh")
    for expected in files:
        name = expected["file"]
        bench = None if name.startswith("en_") else name.partition(".")[0]
        [report] = lab.db.import_files(data / "third_party" / name, bench=bench)
        counts = Counter({note["code"]: note["rows"] for note in report["notes"]})
        found = {column: counts[code] for column, code in columns.items()}
        found |= {"rows": report["rows"], "distinct_keys": report["taken"]}
        assert found == {column: int(expected[column]) for column in found}, name
    assert lab.sql("select min(score), max(score) from grades") == [(1, 10)]
    assert lab.value("select count(*) from answers where text like '%$ERROR$%'") == 0


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("ko_exaone_single.jsonl", r":1: the question in this row is not that of mt-bench"),
        ("ja_kunlp_pair.jsonl", "80 of its 80 question ids are not in mt-bench"),
    ],
)
def test_another_benchs_file_is_not_taken_for_mt_bench(lab, data, name, cause):
    with pytest.raises(InputError, match=f"{cause}.*--bench"):
        lab.db.import_files(data / "lmsys_answers/gpt-4.jsonl", data / "third_party" / name)
    assert not lab.db.path.exists()


def test_lmsys_verdicts_agree_with_their_votes(lab, data):
    lab.db.import_files(
        data / "human_votes", data / "lmsys_judgments/gpt-4_pair_with_text.jsonl.gz"
    )
    assert lab.sql("select voter_group, count(*) from votes group by all order by all") == [
        ("author", 687),
        ("expert", 2668),
        ("gpt4_pair", 2400),
    ]
    assert lab.sql(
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


def test_arena_hard_games_keep_their_order_and_weights(lab):
    def row(uid, *scores, **more):
        games = [score and {"score": score, "judgment": {"answer": "Why."}} for score in scores]
        return {"uid": uid, "judge": "j", "model": "new", "games": games} | more

    rows = [row("u1", "B>>A", "B>A", baseline="old"), row("u2", "A>B", None, baseline="old")]
    report = take(lab, rows, bench="hard")
    assert (report["results"], report["ok"], notes(report)) == (4, 3, {"null_game": [2]})
    # A strong win as B, and a slight loss as A.
    assert lab.value("select weighted_win_rate from win_rates where model = 'new'") == 0.75


def test_a_cut_line_a_repeated_key_and_a_strange_id_are_counted_and_named(lab):
    rows = [grade_row(1, 3), grade_row(2, 5), grade_row(99, 9), grade_row(1, 7)]
    rows += [grade_row(3, 4, turn=3), grade_row(3, 4, turn="x"), {"note": "hello"}]
    path = write_jsonl("j.jsonl", rows)
    path.write_text(path.read_text() + json.dumps(grade_row(4, 10))[:30])
    done = cli("import", path, "--bench", "small.jsonl")
    assert (done.returncode, "took 2 of 8 rows" in done.stdout) == (0, True)
    for cause, line in [("same key", 1), ("this id", 3), ("this turn", 5), ("'turn' is not", 6)]:
        assert any(cause in said and f"(line {line})" in said for said in done.stdout.splitlines())
    assert "(line 7)" in done.stdout
    assert "(line 8)" in done.stdout
    assert lab.sql("select question_id, score from grades order by all") == [("1", 7), ("2", 5)]


def test_no_failure_becomes_a_score_and_scores_are_kept_as_written(lab):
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
    take(lab, rows)
    assert lab.sql("select status, score from grades order by question_id, turn") == [
        ("ok", 7.5),
        *[("unparsed", None)] * 3,
        *[("failed", None)] * 2,
        ("ok", 7.5),
        ("unparsed", None),
    ]
    take(lab, [grade_row(1, 85, judge="percent")], scale="0-100")
    assert lab.sql("select score, scale_max from scores where judge = 'percent'") == [(85, 100)]


def test_imported_answers_are_judged_with_no_candidate_call_and_failures_are_not(lab):
    rows = answer_rows("Mine")
    rows[0]["choices"][0]["turns"] = ["$ERROR$", "Sorry about that error."]
    rows[1]["choices"][0]["turns"][1] = " "
    report = take(lab, rows, "old.jsonl")
    assert notes(report).keys() == {"error_text", "after_failure", "blank_answer", "renamed"}
    run = lab.run(models=[{"name": "old"}])
    assert (lab.billed, run.complete) == ({"judge": 5}, False)
    assert not any("ERROR" in str(prompt.messages) for prompt in lab.sent("judge"))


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
    before = everything(lab)
    assert [report["new"] for report in lab.db.import_files("data")] == [0] * 5
    assert everything(lab) == before
    assert lab.sql("select bench, judge, score from scores order by all") == [
        ("own", "j", 3),
        ("own", "j@v2", 4),
    ]


def test_other_answers_start_a_version_and_grades_find_the_answers_that_they_saw(lab, capsys):
    take(lab, answer_rows("One")[:2], "m.jsonl")
    take(lab, answer_rows("One"), "m.jsonl")
    take(lab, answer_rows("Two"), "m.jsonl")
    assert "This starts version 2" in capsys.readouterr().err
    take(lab, [grade_row(1, 2, user_prompt="Describe a harbour. One, 1, 1.")])
    take(lab, [grade_row(1, 9, user_prompt="Describe a harbour. Two, 1, 1.")])
    take(lab, [grade_row(1, 2)])
    assert lab.sql("select judge, model, score from grades order by all") == [
        ("j", "m", 9),
        ("j", "m@v1", 2),
    ]


def test_an_imported_model_or_judge_is_never_a_live_one(lab):
    lab.run()
    take(lab, [grade_row(1, 2, model="weak", judge="judge")])
    assert lab.sql("select judge, model, graded from scores order by all") == [
        ("judge", "weak", 1),
        ("judge@v1", "weak@v1", 8),
    ]
    lab.run()
    assert (lab.billed, lab.value("select graded from scores where model = 'weak'")) == ({}, 8)


def test_a_later_file_puts_a_failure_right_and_fills_in_texts(lab):
    take(lab, [grade_row(1, -1, judgment="$ERROR$"), grade_row(2, 6)])
    take(lab, [grade_row(1, 8, judgment="Good."), grade_row(2, 6, judgment="Fair.")])
    assert lab.sql("select judge, score, text from grades order by all") == [
        ("j", 6, "Fair."),
        ("j", 8, "Good."),
    ]


def test_an_unknown_bench_is_made_from_the_files_and_runs_once_they_give_its_text(lab):
    take(lab, answer_rows("One")[:1], "m.jsonl", bench="ours")
    with pytest.raises(InputError, match="did not hold the text of question 1"):
        lab.run(bench="ours", models=[{"name": "m"}])
    rows = [grade_row(1, 5, question="Hello?"), grade_row(1, 6, turn=2, question="And?")]
    take(lab, rows, bench="ours")
    lab.run(bench="ours", models=[{"name": "m"}])
    assert lab.billed == {"judge": 2}


def said(*texts):
    return [{"role": "user", "content": text} for text in texts]


PARTS = [{"role": "user", "content": [{"type": "text", "text": text}]} for text in ("Hi", "More")]
ARENA_VOTES = {
    "33k": {"question_id": "x", "winner": "model_a", "conversation_a": said("Hi", "More")}
    | {"judge": "arena_user_7", "turn": 2, "anony": True},
    "55k": {"id": "x", "prompt": '["Hi","More"]'}
    | {"winner_model_a": 1, "winner_model_b": 0, "winner_tie": 0},
    "140k": {"id": "x", "winner": "model_a", "conversation_a": PARTS},
}


@pytest.mark.parametrize("release", ARENA_VOTES)
def test_chatbot_arenas_votes_are_the_same_in_every_format(lab, release):
    row = {"model_a": "zebra", "model_b": "ant"} | ARENA_VOTES[release]
    write_jsonl("v.jsonl", [row])
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([row]), "v.parquet")
    with Path("v.csv").open("w", newline="") as file:
        csv.writer(file).writerows([row, row.values()])
    reports = lab.db.import_files("v.csv", "v.jsonl", "v.parquet", bench="arena")
    assert [report["new"] for report in reports] == [1, 0, 0]
    assert lab.sql("select model_a, turn, position_order, winner from votes") == [
        ("ant", 2, "ba", "model_b")
    ]
    assert lab.value("select turns from questions") == ["Hi", "More"]


def test_every_spelling_of_a_tie_is_one_and_nothing_else_is(lab):
    winners = ["tie", "tie (bothbad)", "both_bad", "tie (inconsistent)", "draw?", None]
    rows = [{"id": 1, "model_a": "a", "model_b": "b", "winner": winner} for winner in winners]
    report = take(lab, [*rows, rows[0] | {"anony": False}])
    assert (report["left_out"], lab.sql("select winner from votes")) == (3, [("tie",)] * 4)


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
def test_what_cannot_be_imported_says_why(lab, path, bench, message):
    write_jsonl("j.jsonl", [grade_row(1, 5)])
    with pytest.raises(InputError, match=message):
        lab.db.import_files(path, bench=bench)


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


def test_a_small_rerun_in_a_folder_does_not_push_the_main_results_aside(lab, data):
    lab.db.import_files(data / "lmsys_judgments")
    assert lab.sql("select judge, count(*) from matches group by all order by all") == [
        ("gpt-4", 1762),
        ("gpt-4@v2", 664),
    ]
    assert len({row["model"] for row in lab.db.results() if row["score"]}) == 34


def folder(bench, answers, **judgments):
    for name in ("model_answer", "model_judgment"):
        Path("data", bench, name).mkdir(parents=True, exist_ok=True)
    shutil.copy("small.jsonl", f"data/{bench}/question.jsonl")
    write_jsonl(f"data/{bench}/model_answer/m.jsonl", answers)
    for name, rows in judgments.items():
        write_jsonl(f"data/{bench}/model_judgment/{name}.jsonl", rows)


def current_figures(db):
    views = "bench, score from scores", "bench, wins from win_rates", "bench, text from answers"
    bare = ["model = 'm' and judge = 'j'"] * 2 + ["model = 'm'"]
    return [
        [*db.sql(f"select {v} where {w} order by all")] for v, w in zip(views, bare, strict=True)
    ]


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
def test_a_folder_that_has_changed_gives_what_a_first_import_of_it_would(lab, change):
    for bench in "ab":
        pairs = [pair_row(id_, "model_1", "model_1") for id_ in (1, 2, 3)]
        folder(bench, answer_rows("One"), j_single=[shown("One", 3), grade_row(2, 4)], j_pair=pairs)
    lab.db.import_files("data")
    change()
    fresh = mtjudge.connect("fresh.duckdb")
    for db in (lab.db, fresh):
        db.import_files("data")
    assert current_figures(lab.db) == current_figures(fresh)
    assert all(current_figures(fresh))
    before = everything(lab)
    lab.db.import_files("data")
    assert everything(lab) == before


def test_votes_of_two_people_both_count_and_nameless_ones_get_a_notice(lab, capsys):
    votes = [{"id": id_, "model_a": "a", "model_b": "b", "winner": "tie"} for id_ in (1, 2)]
    assert [take(lab, [votes[0] | {"Annotator": name}])["new"] for name in "xy"] == [1, 1]
    assert [take(lab, rows)["new"] for rows in (votes[:1], votes)] == [1, 1]
    assert "1 of its votes name no voter" in capsys.readouterr().err


def test_a_file_that_went_through_pandas_or_a_spreadsheet(lab):
    Path("gpt-4_single.csv").write_text(
        "bench,category,question_id,model,score,turn\n"
        "small,x,1.0,m,7.5E+00,1.0\n"
        "small,x,1.0,m,2.0,\n"
    )
    [report] = lab.db.import_files("gpt-4_single.csv", bench="small.jsonl")
    assert notes(report)["unreadable"] == [3]
    assert lab.sql("select judge, question_id, turn, score from grades") == [("gpt-4", "1", 1, 7.5)]


def test_without_a_turn_the_prompts_name_tells_it(lab):
    row = {"question_id": 1, "model": "m"}
    prompts = {3: "single-v1", 8: "single-v1-multi-turn"}
    take(lab, [row | {"score": score, "judge": ["j", name]} for score, name in prompts.items()])
    assert lab.sql("select turn, score from grades order by all") == [(1, 3), (2, 8)]


def test_a_file_deep_in_a_benchs_folder_is_still_that_benchs(lab):
    folder("a", answer_rows("One"))
    Path("data/a/model_judgment/old/2023").mkdir(parents=True)
    write_jsonl("data/a/model_judgment/old/2023/j_single.jsonl", [grade_row(1, 5)])
    assert {report["bench"] for report in lab.db.import_files("data")} == {"a"}


def chat(*said):
    """Messages, from texts such as `user: Hello`."""
    split = (each.split(": ", 1) if isinstance(each, str) else each for each in said)
    return [{"role": m[0], "content": m[1]} if isinstance(m, list) else m for m in split]


def log_row(id_, *said, **more):
    return {"id": id_, "model": "log", "messages": chat(*said)} | more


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


@pytest.mark.parametrize("rows", LOGS.values(), ids=LOGS)
def test_a_log_that_is_its_own_bench_is_judged_with_no_reference(lab, rows, capsys):
    take(lab, rows, "log.jsonl", bench="log.jsonl")
    assert "without 2 references" in capsys.readouterr().err
    with pytest.raises(InputError, match=r"'log' would be judged against itself.*question 1, 2"):
        lab.run(bench="log.jsonl", models=[{"name": "log"}])
    assert lab.run(bench="log", models=[{"name": "log"}]).complete
    assert times_shown(lab, rows) == [1, 1]


@pytest.mark.parametrize("rows", LOGS.values(), ids=LOGS)
def test_a_log_is_not_its_own_reference_in_a_bench_that_was_stored_before(lab, rows):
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
    take(lab, copied, "m.jsonl", bench="log.jsonl")
    assert "No run will judge them by those references" in capsys.readouterr().err
    take(lab, [grade_row(1, 10)], bench="log")
    answers = answer_rows("An answer that is rather long")
    take(lab, answers, "x.jsonl")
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
    [batch] = read_inputs([write_jsonl("log.jsonl", [row])], "new", None, lambda _: None, print)
    [note] = batch.files[0].report("new")["notes"]
    assert (note["cause"], note["lines"]) == (f"these parts are left out: {named}", [1])


def test_what_the_bench_keeps_is_not_said_to_be_left_out(lab):
    said = "system: Be kind.", "user: Hi", "assistant: Hello", "user: And?", "assistant: Bye"
    row = log_row(1, *said, context="A note.", tags=["x"], category="c")
    assert take(lab, [row], "log.jsonl", bench="log.jsonl")["notes"] == []
    other = log_row(1, "system: Be rude.", "user: Hi", "assistant: Go", *said[3:], category="d")
    assert take(lab, [other], "b.jsonl", bench="log")["notes"][-1]["cause"] == (
        "these parts are left out: 'category', a system message, "
        "earlier replies that are not the bench's history"
    )


def test_fastchats_own_bookkeeping_is_named_once_for_all_files(lab, capsys):
    rows = [row | {"answer_id": "x", "tstamp": 1.5} for row in answer_rows("One")]
    folder("a", rows, j_single=[grade_row(1, 5, tstamp=2)])
    assert [report["notes"] for report in lab.db.import_files("data")] == [[], []]
    assert capsys.readouterr().err == "These fields are not stored: 'answer_id', 'tstamp'.\n"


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


def test_a_value_that_the_judges_reply_contradicts_is_taken_and_named(lab):
    replies = ["Poor. Rating: [[3]]", "First [[3]], but no. [[10]]", "Rating: 4", "[[0]]", "Good."]
    rows = [grade_row(id_, 10, judgment=reply) for id_, reply in enumerate(replies)]
    rows += [
        pair_row(1, "model_1", "model_1", g1_judgment="[[A]]", g2_judgment="[[B]]"),
        pair_row(2, "model_1", "model_1", g1_judgment="[[A]]", g2_judgment="[[A]]"),
        {"uid": 3, "judge": "j", "model": "m", "games": [{"score": "A>B", "judgment": "[[B>>A]]"}]},
    ]
    found = notes(take(lab, rows, bench="new"))
    assert (found["other_score"], found["other_winner"]) == ([1, 3, 4], [7, 8])
    assert lab.sql("select score from grades") == [(10,)] * 5


def test_a_database_is_called_one_whatever_its_name(lab, empty_database):
    for name in ("other.duckdb", "results.jsonl"):
        with pytest.raises(InputError, match=f"is a DuckDB database.*export DIR --db {name}"):
            lab.db.import_files(shutil.copy(empty_database, name))
    with closing(sqlite3.connect("logs.db")) as other:
        other.execute("create table logs (id)")
    with pytest.raises(InputError, match="is an SQLite database"):
        lab.db.import_files("logs.db")


@pytest.mark.parametrize("half", ["5E-01", "5.00e-1", "0,5", ".50", "+0.5", "5,0E-01"])
def test_numbers_are_read_as_spreadsheets_write_them(half):
    row = {"turns": ["a", "b"], "history": ["c"], "first_turn": "2.00E+00"}
    write_jsonl("q.jsonl", [row | {"required_temperature": half}])
    [question], _ = read_questions(Path("q.jsonl"))
    assert (question.required_temperature, question.first_turn) == (0.5, 2)
    assert [e.score for _, e in read_results(grades(half), (0, 1)).entries()] == [0.5]


def test_a_vote_counts_once_however_its_letters_and_digits_are_spelled(lab):
    vote = {
        "id": 1,
        "model_a": "a",
        "model_b": "b",
        "winner": "tie",
        "voter": "Jos\u00e9",
        "turn": 2,
    }
    others = [{"voter": "Jose\u0301"}, {"id": "\uff11", "turn": "\uff12"}, {"id": "1.00"}]
    reports = [take(lab, [vote | other]) for other in [{}, *others]]
    assert [(report["taken"], report["new"]) for report in reports] == [(1, 1), *[(1, 0)] * 3]
