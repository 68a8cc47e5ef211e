"""The views' figures, against scipy and against counts made here."""

import json
import random
import re
from collections import Counter
from itertools import combinations
from pathlib import Path

import duckdb
import numpy as np
import pytest
from scipy import stats

import mtjudge
from mtjudge.simulator import Completion
from mtjudge.store import earlier_runs, instances
from mtjudge.store.connections import open_to_write
from mtjudge.store.instances import open_empty
from mtjudge.store.reader import Reader
from mtjudge.store.writer import Writer
from support import THREE, grade_row, match_row

PROMISED = {
    **dict.fromkeys(
        ("models", "judges", "benches"), "name version is_current created_at definition"
    ),
    "questions": "bench question_id category turns",
    "answers": "bench model question_id turn status text finish_reason call_id",
    "grades": "bench judge model question_id turn status score text call_id",
    "verdicts": "bench judge model_a model_b question_id turn position_order status winner weight "
    "text call_id",
    "matches": "bench judge model_a model_b question_id turn winner consistent",
    "scores": "bench judge model score se ci_low ci_high turn1 turn2 graded expected truncated "
    "scale_min scale_max",
    "category_scores": "bench judge model category score se graded expected",
    "head_to_head": "bench judge model opponent wins losses ties win_rate "
    "weighted_win_rate expected",
    "win_rates": "bench judge model wins losses ties win_rate se opponents expected",
    "run_win_rates": "run_id bench judge model wins losses ties win_rate se opponents expected",
    "calls": "call_id attempt run_id role name served_model input_tokens output_tokens cost_usd",
    "costs": "run_id role name calls input_tokens output_tokens cost_usd unpriced_calls",
    "runs": "run_id started_at finished_at status",
}


def test_every_promised_relation_works_from_plain_duckdb_even_when_attached(lab):
    lab.run(models=THREE, modes=["single", "pairwise-all"])
    with duckdb.connect() as plain:
        plain.execute("attach 'results.duckdb' as other (read_only)")
        for relation, columns in PROMISED.items():
            rows = plain.sql(f"from other.{relation}")
            assert set(columns.split()) <= set(rows.columns)
            assert rows.fetchall()
        [(tags,)] = plain.sql("select tags from duckdb_databases() where path not null").fetchall()
    assert tags["storage_version"].startswith("v1.2")


def test_a_small_file_is_planned_with_fewer_passes_and_gives_the_same_figures(lab, monkeypatch):
    def figures():
        tables = lab.db.results(), lab.db.results("turn", run=1), lab.db.status()
        rows = [row for table in tables for row in table]
        return [{k: round(v, 9) if isinstance(v, float) else v for k, v in r.items()} for r in rows]

    lab.run(models=THREE, modes=["single", "pairwise-all"])
    left_out = "select current_setting('disabled_optimizers')"
    assert "projection_pullup" in lab.value(left_out)
    as_a_small_file = figures()
    monkeypatch.setattr(instances, "_SMALL_FILE_BYTES", 0)
    assert lab.value(left_out) == ""
    assert figures() == as_a_small_file


def plant(lab, grades):
    """Have the judge give these grades: a list for each question, with None for no verdict."""
    lab.questions(
        [
            {
                "question_id": q,
                "category": "ab"[q % 2],
                "turns": [f"Q{q}T{t}" for t in range(len(g))],
            }
            for q, g in enumerate(grades)
        ]
    )

    def judge(prompt):
        question, turn = map(int, re.findall(r"Q(\d+)T(\d+)", prompt.text)[-1])
        return Completion(f"[[{grades[question][turn]}]]")

    lab.script("judge", judge)
    lab.run()


@pytest.mark.parametrize("seed", range(2))
def test_scores_with_uneven_turns_and_gaps_follow_the_clustered_formula(lab, seed):
    dice = random.Random(seed)
    grades = [
        [dice.choice([None, *range(3, 9)]) for _ in range(dice.randint(1, 4))] for _ in range(25)
    ]
    plant(lab, grades)

    for relation, chosen in (
        ("scores", grades),
        ("category_scores where category = 'a'", grades[::2]),
    ):
        clusters = [kept for turns in chosen if (kept := [g for g in turns if g])]
        values, count = np.concatenate(clusters), len(clusters)
        residuals = np.array([sum(c) - len(c) * values.mean() for c in clusters])
        se = np.sqrt(count / (count - 1) * (residuals**2).sum()) / len(values)
        interval = stats.t.interval(0.95, count - 1, values.mean(), se)
        [found] = lab.sql(f"select score, se, ci_low, ci_high, graded, expected from {relation}")
        assert found == pytest.approx(
            (values.mean(), se, *interval, len(values), sum(map(len, chosen))), abs=1e-4
        )


def test_turn_2_against_turn_1_is_a_paired_t_interval(lab):
    first, second = [8, 7, 9, 6, 8, 5], [6, 7, 6, 5, 7, 5]
    plant(lab, [*zip(first, second, strict=True), (None, 1)])
    [_, row] = lab.db.results("turn")
    paired = stats.ttest_rel(second, first).confidence_interval()
    assert (row["change_low"], row["change_high"]) == pytest.approx(paired, abs=1e-5)
    assert (row["turn"], row["paired"], row["graded"]) == (2, 6, 7)


def test_an_interval_keeps_a_width_where_every_grade_is_the_same(lab):
    plant(lab, [[10]] * 10)
    share = stats.binomtest(10, 10).proportion_ci().low
    assert lab.sql("select ci_low, ci_high from scores") == [pytest.approx((1 + 9 * share, 10))]


def test_a_wide_interval_ends_with_the_scale(lab):
    plant(lab, [[10], [1]])
    assert lab.sql("select ci_low, ci_high from scores") == [(1, 10)]


def test_the_t_quantile():
    with open_empty() as connection:
        found = connection.sql("select df, _t975(df) from range(1, 500) t(df)").fetchall()
    assert [t for _, t in found] == pytest.approx(stats.t.ppf(0.975, range(1, 500)), abs=2e-5)


def test_a_win_needs_both_orders_and_a_failed_order_makes_no_match(lab):
    # What the judge says with fair shown first, and with weak shown first.
    said = ["AB", "AB", "BA", "AA", "AC", "CC", "A?"]
    lab.questions([{"question_id": n, "turns": [f"Q{n}"]} for n in range(len(said))])
    for name in ("weak", "fair"):
        lab.script(name, lambda prompt: Completion(f"by {prompt.model}"))

    def judge(prompt):
        question, first = re.search(r"Q(\d).*?by (\w+)", prompt.text, re.DOTALL).groups()
        return Completion(f"[[{said[int(question)][first == 'weak']}]]")

    lab.script("judge", judge)
    lab.run(models=THREE[:2], modes=["pairwise-all"])

    assert lab.sql("select distinct model_a, model_b from verdicts") == [("fair", "weak")]
    assert lab.sql(
        "select position_order, status, winner, weight from verdicts"
        " where question_id in ('3', '6') order by question_id, position_order"
    ) == [
        ("ab", "ok", "model_a", 1),
        ("ba", "ok", "model_b", 1),
        ("ab", "ok", "model_a", 1),
        ("ba", "unparsed", None, None),
    ]
    assert lab.sql("select winner, consistent from matches order by question_id") == [
        ("model_a", True),
        ("model_a", True),
        ("model_b", True),
        ("tie", False),
        ("tie", False),
        ("tie", True),
    ]
    assert lab.sql(
        "select wins, losses, ties, win_rate, weighted_win_rate, se, expected"
        " from head_to_head where model = 'fair'"
    ) == [pytest.approx((2, 1, 3, 3.5 / 6, 7.5 / 12, stats.sem([1, 1, 0, 0.5, 0.5, 0.5]), 7))]


def test_win_rates_pool_every_opponent_and_a_runs_only_its_own(lab):
    lab.run(models=THREE, modes=["pairwise-all"])
    lab.run(models=THREE[:2], modes=["pairwise-all"])
    wins = Counter(
        lab.sql(
            "select if(winner = 'model_a', model_a, model_b) from matches where winner <> 'tie'"
        )
    )

    assert lab.sql("select wins, opponents, expected from win_rates where model = 'fair'") == [
        (wins["fair",], 2, 16)
    ]
    assert lab.sql(
        "select model, win_rate from run_win_rates where run_id = 2 order by 1"
    ) == lab.sql(
        "select model, win_rate from head_to_head where 'good' not in (model, opponent) order by 1"
    )
    for by in ("category", "turn"):
        assert (
            sum(row["wins"] for row in lab.db.results(by) if row["model"] == "fair")
            == wins["fair",]
        )


def rows_read(db, query):
    """Return the query's rows, and the most rows that any of its aggregates was given."""
    db.execute("set enable_profiling = 'json'; set profiling_output = 'profile.json'")
    rows = db.execute(query).fetchall()
    db.execute("pragma disable_profiling")
    most, steps = 0, json.loads(Path("profile.json").read_text())["operator"]
    for step in steps:
        steps += (inputs := step.get("children", []))
        if "GROUP_BY" in step["type"]:
            most = max(most, *(each["intermediate_rows"] for each in inputs))
    return rows, most


def test_a_filter_gives_the_rows_of_the_whole_view_and_aggregates_no_others(lab):
    lab.run(models=THREE, modes=["single", "pairwise-all"])
    others = [f"m{n}" for n in range(24)]
    rows = [match_row(n, *pair) for n in range(1, 5) for pair in combinations(others, 2)]
    rows += [
        grade_row(n, 5, f"j{j}", model=m) for n in range(1, 5) for m in others for j in range(20)
    ]
    lab.take(rows, "small.jsonl")
    with duckdb.connect(lab.db.path) as db:
        for view, condition in [
            ("scores", "model = 'good'"),
            ("win_rates", "model = 'good'"),
            ("head_to_head", "judge = 'judge'"),
            ("run_win_rates", "run_id = 1"),
            ("position_bias", "judge = 'judge'"),
        ]:
            db.execute(f"create or replace temp table whole as from {view}")
            found, most = rows_read(db, f"from {view} where {condition} order by all")
            wanted = db.execute(f"from whole where {condition} order by all").fetchall()
            assert found
            assert found == [pytest.approx(row) for row in wanted]
            assert 0 < most < len(rows) / 10, view


def test_a_read_that_cannot_spare_memory_is_made_again_with_the_usual_limit():
    with duckdb.connect(config={"memory_limit": "2GiB", "temp_directory": ""}) as db:
        reader, limits = Reader(db), []

        def read():
            limits.extend(db.execute("select current_setting('memory_limit')").fetchone())
            return reader.sql_table("select len(list(n)) as size from range(40_000_000) t(n)")

        assert reader.sparing_memory(read).to_pylist() == [{"size": 40_000_000}]
    assert limits == ["244.1 MiB", "2.0 GiB"]


def test_a_result_that_is_ok_is_never_written_again(lab):
    lab.run()
    before = lab.sql("from grades order by all")
    with open_to_write(lab.db.path) as connection:
        stored = earlier_runs.results_among(Reader(connection), [*range(9)], [*range(9)]).values()
        Writer(connection).write([], [row._replace(score=1.5) for row in stored])
    assert lab.sql("from grades order by all") == before


def test_stale_views_are_rebuilt_and_a_later_format_is_left_alone(lab):
    lab.run()
    with duckdb.connect(lab.db.path) as plain:
        plain.execute("drop view scores; update _store.format set views = 'older'")
    assert lab.value("select graded from scores") == 8
    with duckdb.connect(lab.db.path) as plain:
        plain.execute("update _store.format set migrations = 999")
    with pytest.raises(mtjudge.Error, match="written by a later mtjudge"):
        lab.run()


def test_someone_elses_file_is_not_touched(lab):
    with duckdb.connect("theirs.duckdb") as plain:
        plain.execute("create table scores as select 1")
    for name in ("theirs.duckdb", "small.jsonl"):
        before = (lab.folder / name).read_bytes()
        with pytest.raises(mtjudge.InputError, match="is not an mtjudge database"):
            mtjudge.run(lab.file(), name, workers=0)
        assert (lab.folder / name).read_bytes() == before


def test_sql_neither_writes_nor_reads_other_files_and_fails_in_our_words(lab):
    lab.run()
    for query, message in [
        ("delete from _store.results", "a query cannot change the database"),
        ("copy scores to 'out.csv'", "a query can use no other file"),
        ("from 'small.jsonl'", "a query can use no other file"),
        ("set enable_external_access = true", "the query failed"),
        ("selec 1", 'the query failed: syntax error at or near "selec"'),
        (" ", "the query is empty"),
        ("from score", "there is no view 'score'. Did you mean 'scores'? To list the views"),
        ("select stats from grades", "there is no column 'stats'. Did you mean 'status'? To list"),
        ("select g.scor from grades g", "there is no column 'scor'. Did you mean 'score'? To list"),
    ]:
        with pytest.raises(mtjudge.InputError, match=f"^{re.escape(message)}"):
            lab.db.sql(query)
    assert lab.value("select count(*) from grades") == 8
