"""Where the votes of `mtjudge serve` go, and what its SQL box may do."""

import shutil

import pytest

import mtjudge
from mtjudge.report.voting import Ballots, PendingVotes
from mtjudge.store import sql_box
from mtjudge.store.connections import held_to_write
from mtjudge.store.reader import Reader
from viewing import planted


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return planted(tmp_path_factory.mktemp("serve"))


@pytest.fixture
def database(original, tmp_path):
    return mtjudge.connect(shutil.copy(original.path, tmp_path))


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
        "select 1; select 2",
        "",
    ):
        assert "error" in sql_box.answer(str(path), refused), refused
    assert not list(tmp_path.glob("out.*"))
    assert sql_box.answer(str(path), "describe scores")["rows"]
    many = sql_box.answer(
        str(path), "select range as n, null as n from range(5000) order by 1 desc"
    )
    assert (many["rows"][0], len(many["rows"]), many["more"]) == (["4999", None], 1000, True)
    assert "Did you mean 'scores'?" in sql_box.answer(str(path), "from scoes")["error"]
