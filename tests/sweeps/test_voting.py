"""Where the votes of `mtjudge serve` go, and what its SQL box may do."""

import shutil

import pytest

import mtjudge
from mtjudge.report.voting import Ballots, PendingVotes
from mtjudge.store import sql_box
from mtjudge.store.connections import held_to_write, open_to_read
from mtjudge.store.reader import Reader
from mtjudge.store.schema import renew_names
from viewing import planted


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return planted(tmp_path_factory.mktemp("serve"))


@pytest.fixture
def database(original, tmp_path):
    return mtjudge.connect(shutil.copy(original.path, tmp_path))


def drawn(ballots, database, id_=None):
    with open_to_read(database.path) as connection:
        return ballots.next_ballot(Reader(connection), id_)


def test_ballots_are_shuffled_never_repeat_and_outlive_the_server(database):
    firsts, pending = set(), PendingVotes(database.path)
    with held_to_write(database.path) as run:
        ballots = Ballots(pending, "ada")
        while len(firsts) < 2:
            firsts.add("first reply" in str(ballots.next_ballot(Reader(run))["answers"][0]))
        turns = []
        while (ballot := ballots.next_ballot(Reader(run)))["id"]:
            turns.append(ballot["turn"])
            ballots.cast(ballot["id"], "tie")
    assert turns == [1] * 4 + [2] * 4  # Only the first turns have matches.
    PendingVotes(database.path).store()
    assert len(database.sql("select distinct question_id, turn from votes")) == 8


def test_a_choice_can_change_only_while_it_is_blind(database):
    ballots = Ballots(PendingVotes(database.path), "ada")
    ballot = drawn(ballots, database)
    alpha = "first" if "first reply" in str(ballot["answers"][0]) else "second"
    assert ballots.cast(ballot["id"], "tie", reveal=False) == {"choice": "tie", "waiting": False}
    assert "alpha" not in str(drawn(ballots, database, ballot["id"]))
    assert ballots.cast(ballot["id"], alpha)[alpha] == "alpha"
    assert ballots.cast(ballot["id"], "tie", reveal=False)["choice"] == alpha
    [vote] = database.sql("from votes")
    assert vote[vote["winner"]] == "alpha"


def test_a_withdrawn_vote_is_a_skip_whose_pair_never_comes_again(database, tmp_path):
    pending = PendingVotes(database.path)
    ballots = Ballots(pending, "ada")
    stored = drawn(ballots, database)["id"]
    ballots.cast(stored, "first")
    database.snapshot(earlier := tmp_path / "earlier.duckdb")
    assert ballots.withdraw(stored)["choice"] == "skip"
    assert ballots.cast(stored, "second")["choice"] == "skip"
    with held_to_write(database.path) as run:  # This one is withdrawn while it still waits.
        waiting = ballots.next_ballot(Reader(run))["id"]
        ballots.cast(waiting, "first")
        assert ballots.withdraw(waiting)["waiting"]
    pending.store()
    database.merge(earlier)
    assert not database.sql("from votes")
    assert [row["kind"] for row in database.sql("from _store.drawn_votes")] == ["skip"] * 2

    with held_to_write(database.path) as run:
        later, shown = Ballots(pending, "ada"), []
        while (ballot := later.next_ballot(Reader(run)))["id"]:
            shown.append((ballot["turn"], ballot["cast"]))
            later.cast(ballot["id"], "tie")
    assert shown == [(1, 0), (1, 1), (2, 2), (2, 3), (2, 4), (2, 5)]


@pytest.mark.parametrize(
    "change",
    [
        "delete from _store.results where judge_id = 0",
        "update _store.definitions set is_current = false where name = 'alpha'",
    ],
)
def test_the_draw_follows_the_database(database, change):
    with held_to_write(database.path) as run:
        ballots = Ballots(PendingVotes(database.path), "ada")
        assert ballots.next_ballot(Reader(run))["id"]
        run.execute(change)
        renew_names(run)
        assert not ballots.next_ballot(Reader(run))["id"]


def test_a_waiting_vote_is_not_put_into_another_database_at_the_same_path(database):
    pending = PendingVotes(database.path)
    with held_to_write(database.path) as run:
        ballots = Ballots(pending, "ada")
        ballots.cast(ballots.next_ballot(Reader(run))["id"], "tie")
        run.execute("update _store.definitions set created_at = created_at + interval 1 day")
    pending.store()
    assert not database.sql("from votes")
    assert len(list(pending.folder.iterdir())) == 1


def test_the_sql_box_only_reads_its_own_database(database, tmp_path):
    path = database.path
    (tmp_path / "private.csv").write_text("a\nprivate\n")
    for refused in (
        "from 'private.csv'",
        "from read_text('private.csv')",
        "from glob('*')",
        "copy (select 1) to 'out.csv'",
        "attach 'out.duckdb'",
        "delete from _store.votes",
        "set enable_external_access = true",
        "select 1; attach ':memory:' as other",
        "create temp table kept as select 1",
        "explain analyze delete from _store.votes",
        "explain analyze copy (select 1) to 'out.csv'",
        "copy (pivot scores on judge) to 'out.csv'",
        "pivot 'private.csv' on a",
        "call read_text('private.csv')",
        "pragma import_database('.')",
        "pragma enable_profiling",
        "",
        "; -- note",
    ):
        assert "error" in sql_box.answer(str(path), refused), refused
    assert not list(tmp_path.glob("out.*"))
    assert sql_box.answer(str(path), "describe scores")["rows"]
    many = sql_box.answer(
        str(path), "select range as n, null as n from range(5000) order by 1 desc"
    )
    assert (many["rows"][0], len(many["rows"]), many["more"]) == (["4999", None], 1000, True)
    assert "Did you mean 'scores'?" in sql_box.answer(str(path), "from scoes")["error"]


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("; select 'é;' ;; /* a; note */ -- and; another", [["é;"]]),
        ("select 1; select 2;", [["2"]]),
        ("pivot (select 'x' as a, 3 as b) on a using sum(b); -- note", [["3"]]),
        ("call range(2)", [["0"], ["1"]]),
    ],
)
def test_the_sql_box_runs_whatever_only_reads(original, query, rows):
    assert sql_box.answer(str(original.path), query)["rows"] == rows


def test_the_sql_box_does_not_cut_a_plan_short(original):
    [[_, plan]] = sql_box.answer(str(original.path), "explain from votes")["rows"]
    assert len(plan) > sql_box.LONGEST_VALUE + 1
