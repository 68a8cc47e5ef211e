"""The corrected interval holds what people think, where the judge is biased."""

import duckdb
import pytest

from support import ROOT

# In each of 200 trials, three models play two turns of 80 questions, and 120 matches get a vote.
# People prefer the lower id half of the time. The judge follows them, or else picks that id.
TRIALS = """
create schema _store;
create table _store.labels as select range as id, range::varchar as label from range(3);
create macro chance(seed) as md5_number_lower(seed::varchar) / pow(2, 64);
create table played as
select
    'bench' as bench, judge, question_key, turn, low_id, high_id,
    (judge, question_key, turn, low_id, high_id) as own,
    (chance(own) < 0.2 + 0.6 * chance((judge, question_key)))::int as points,
    if(chance((own, 'judge')) < 0.7, points, 1) as credit
from range(200) as a(judge), range(80) as b(question_key), range(2) as c(turn),
    (values (0, 1), (0, 2), (1, 2)) as d(low_id, high_id);
create view _store.correctable as select * exclude (points, own) from played;
create table ranked as
select *, row_number() over (partition by judge order by chance((own, 'vote'))) as place
from played;
create table sizes as select distinct judge, 120 as n from played;
create view _store.drawn_votes as
select *, 'vote' as kind, 'random' as standing
from ranked join sizes using (judge) where place <= n;
"""


@pytest.fixture(scope="module")
def db():
    with duckdb.connect() as db:
        db.execute(TRIALS)
        for file in ("macros/statistics.sql", "views/corrected_win_rates.sql"):
            db.execute((ROOT / "sql" / file).read_text())
        yield db


def test_the_interval_covers_and_the_judge_is_worth_more_votes(db):
    db.execute("update sizes set n = 120")
    [(covered, gain, bias)] = db.sql(
        "select avg((0.5 between ci_low and ci_high)::int),"
        " sum(pow(vote_win_rate - 0.5, 2)) / sum(pow(win_rate - 0.5, 2)),"
        " avg(judge_win_rate - 0.5) filter (where model = '0') from corrected_win_rates"
    ).fetchall()
    assert bias > 0.1
    assert 0.93 <= covered <= 0.97
    assert gain > 1.15


def test_the_votes_that_are_asked_for_halve_the_interval(db):
    db.execute(
        "update sizes set n = 50;"
        " create table early as from corrected_win_rates where model = '1';"
        " update sizes set n = n + votes_to_halve from early where early.judge = sizes.judge"
    )
    [(trials, (low, high))] = db.sql(
        "select count(*),"
        " quantile_cont((b.ci_high - b.ci_low) / (a.ci_high - a.ci_low), [0.1, 0.9])"
        " from early as a join corrected_win_rates as b using (judge, model)"
    ).fetchall()
    assert trials > 100
    assert 0.4 < low < high < 0.6
