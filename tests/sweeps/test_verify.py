"""Reading scores again, the files that results came from, and the comments on columns."""

import gzip
import hashlib
import json
from collections import Counter
from pathlib import Path

import duckdb
import pytest

import mtjudge
from mtjudge.api import verifying
from mtjudge.simulator import Completion
from mtjudge.store.column_notes import read_header
from mtjudge.store.queries import scripts
from support import grade_row, invoke, pair_row, write_jsonl


def counts(rows):
    found = Counter()
    for row in rows:
        found[row["cause"] or row["outcome"]] += row["results"]
    return found


def change(db, statement):
    with duckdb.connect(db.path) as connection:
        connection.execute(statement)


def test_each_kind_of_judge_is_read_its_own_way_and_every_altered_value_is_found(lab, monkeypatch):
    monkeypatch.setattr(verifying, "_AT_ONCE", 16)
    lab.questions([{"id": 1, "turns": ["Name a river.", "And a lake."], "tone": "dry"}])
    lab.script("judge2", lambda _: Completion("It is not [[2]].\nRating: [[9]]"))
    Path("own.py").write_text("def always(answer, row):\n    return True\n")
    kinds = {
        "plain": {},
        "json": {"output": "json"},
        "logprobs": {"output": "logprobs"},
        "pass": {"rubric": "Is it right?", "scale": "pass-fail"},
        "criteria": {"criteria": ["It is {tone}.", "It is short."]},
        "fastchat": {"model": "sim-openai/judge2", "parser": "fastchat"},
    }
    judges = [{"name": name, "model": "sim-openai/judge"} | keys for name, keys in kinds.items()]
    judges += [{"name": "has", "check": "contains", "value": "a"}]
    judges += [{"name": "mine", "check": "own.py:always"}]
    models = [{"model": "sim-openai/weak", "samples": 2}, "sim-openai/good"]
    lab.run(models=models, judges=judges, modes=["single", "pairwise-all"])
    assert lab.sql("select distinct score from grades where judge = 'fastchat'") == [(2,)]
    # Three conversations of two turns get 6 grades from each judge, and 8 verdicts from five.
    before = lab.db.path.read_bytes()
    assert counts(lab.db.verify()) == {"same": 7 * 6 + 5 * 8, "own_function": 6}
    assert invoke("verify", "--db", lab.db.path).exit_code == 0
    assert lab.db.path.read_bytes() == before

    change(
        lab.db,
        "update _store.results set score = score + 0.001,"
        " probability = probability + 0.001,"
        " choice = if(probability is null, translate(choice, 'tfs', 'xxx'), choice)"
        " where judge_id > 0 and turn = 1;"
        "update _store.results set details = replace(details, 'true', 'false') where turn = 2;"
        "update _store.results set details = replace(details, 'false', 'true')"
        " where turn = 2 and score = 0",
    )
    rows = lab.db.verify()
    first = Counter(r["judge"] for r in rows if r["outcome"] == "differs" and r["turn"] == 1)
    no_verdicts = dict.fromkeys(("criteria", "has", "fastchat"), 3)
    assert first == dict.fromkeys(kinds, 7) | no_verdicts
    assert [row["judge"] for row in rows if row["turn"] == 2] == ["criteria"] * 3
    assert {(r["stored"], r["read"]) for r in rows if r["judge"] == "fastchat" and r["read"]} == {
        ("2.001", "2")
    }

    change(lab.db, """update _store.bench_questions set meta = '{"tone": "warm"}'""")
    lab.db.hide("plain")
    rows = lab.db.verify()
    assert counts(r for r in rows if r["judge"] in ("plain", "criteria")) == {"input_changed": 6}


def test_imported_results_are_read_again_and_name_their_file(lab):
    texts = [
        (8, "Rating: [[8]]"),
        (9, "Rating: [[3]]"),
        (2, "It is not [[2]].\nRating: [[9]]"),
        (5, "Fine."),
        (5, None),
        ([4, 7], ["[[4]]", "[[7]]"]),
        (-1, "$ERROR$"),
        (-1, "Rating: [[6]]"),
        (7, "Rating: [[70]]"),
    ]
    rows = [grade_row(n, score, judgment=text) for n, (score, text) in enumerate(texts, 1)]
    rows[1]["model"] = "=<b>|"
    rows += [pair_row(1, "model_1", "model_1", g1_judgment="[[A]]", g2_judgment="[[A]]")]
    lab.take(rows)
    found = lab.db.verify()
    unchecked = dict.fromkeys(("no_marker", "no_text", "no_value"), 1)
    assert counts(found) == {"same": 3, "differs": 4, "fastchat_parser": 1} | unchecked
    assert {row["line"]: (row["stored"], row["read"]) for row in found if row["read"]} == {
        2: ("9", "3"),
        3: ("2", "9"),
        8: ("unparsed", "6"),
        9: ("7", "unparsed"),
        10: ("second", "first"),
    }
    shown = invoke("verify", lab.db.path, "--format", "markdown")
    assert shown.exit_code == 100
    assert "Read again: 8 of 11 results. Different: 4." in shown.stdout
    assert "=&lt;b>\\|" in shown.stdout

    file = lab.folder / "taken.jsonl"
    own = str(file), hashlib.sha256(file.read_bytes()).hexdigest(), 11
    origin = "select file, sha256, count(*) from imported_results group by all"
    assert lab.sql(origin) == [own]
    lab.db.import_files(write_jsonl("again.jsonl", rows[:1]), bench="planted")
    assert lab.sql(origin) == [own]


def test_a_vote_keeps_the_file_and_line_that_first_brought_it(lab):
    vote = {"model_a": "a", "model_b": "b", "winner": "tie", "judge": "ann", "turn": 1}
    rows = [vote | {"question_id": id_} for id_ in (2, 1, 1)]
    file = write_jsonl(lab.folder / "votes.jsonl", rows)
    for each in (file, write_jsonl(lab.folder / "again.jsonl", rows[::-1])):
        lab.db.import_files(each, bench="planted")
    own = str(file), hashlib.sha256(file.read_bytes()).hexdigest()
    origins = "votes join imported_votes using (bench, vote_key) order by line"
    found = lab.sql(f"select question_id, line, file, sha256 from {origins}")
    assert found == [("2", 1, *own), ("1", 2, *own), ("1", 3, *own)]


def test_checking_nothing_is_no_success(lab):
    assert invoke("verify", lab.db.path).exit_code == 3
    with pytest.raises(mtjudge.InputError, match="two databases"):
        invoke("verify", lab.db.path, "--db", "other.duckdb")


def test_the_files_of_other_tools_are_read_in_their_own_ways(lab, data):
    def some(name, count):
        rows = json.loads(gzip.decompress((data / f"{name}.json.gz").read_bytes()))[:count]
        return rows, Path(f"{Path(name).name}.json")

    annotations, alpaca = some("alpaca_eval/gpt-3.5-turbo-1106.annotations", 5)
    annotations[0]["preference"] = 1.25
    alpaca.write_text(json.dumps(annotations))
    dialogues, structflow = some("structflow/gpt4o_evaluate", 1)
    structflow.write_text(json.dumps(dialogues))
    logs = [data / "inspect_logs" / n for n in ("security_guide_judged.json.gz", "two_epochs.eval")]
    lab.db.import_files(alpaca, structflow, *logs)
    rows = lab.db.verify()
    assert {(r["judge"][:10], r["cause"] or r["outcome"]): r["results"] for r in rows} == {
        ("weighted_a", "differs"): 1,
        ("weighted_a", "same"): 4,
        ("structflow", "same"): 3,
        ("model_grad", "same"): 3,
        ("match", "no_text"): 4,
    }


def test_every_public_column_has_a_comment_and_every_note_a_column(empty_database):
    with duckdb.connect(empty_database, read_only=True) as connection:
        rows = connection.sql(
            "select table_name, column_name, comment from duckdb_columns()"
            " where schema_name = 'main' and not internal"
        ).fetchall()
    comments = {(view, column): comment for view, column, comment in rows}
    assert [key for key, comment in comments.items() if not comment] == []
    for view in {view for view, _ in comments}:
        for names in read_header(scripts("views")[view]).notes:
            assert {(view, name) for name in names.split(", ")} <= comments.keys()
    assert comments["runs", "status"].endswith("(batches were left running), interrupted or error")
    assert comments["grades", "status"].startswith("ok, or the kind of failure")
    assert comments["tag_scores", "truncated"] == "answers that were cut off at the output cap"
    assert comments["latency", "p95"].startswith("median, p95: the median and the 95th")
