"""The server: who may ask, what the SQL box may do, and where votes go."""

import asyncio
import json
import shutil
import signal
import subprocess
from contextlib import closing

import pytest

import mtjudge
from mtjudge.report import query
from mtjudge.report.ballot_box import BallotBox
from mtjudge.report.voting import Booth
from mtjudge.store.connections import held_to_write, open_to_write
from mtjudge.store.reader import Reader
from support import command
from viewing import BOLD, planted, serving


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return planted(tmp_path_factory.mktemp("serve"))


@pytest.fixture
def database(original, tmp_path):
    return mtjudge.connect(shutil.copy(original.path, tmp_path))


def check_that_only_its_own_pages_are_answered(server):
    assert server.parts.hostname == "127.0.0.1"
    posted = ("changes", "transcript", "sql", "ballot", "vote")
    routes = dict.fromkeys(("", "figures", "results", "other")) | {path: {} for path in posted}
    for path, body in routes.items():
        for wrong in (
            {"query": ""},
            {"query": "token=%C3%A9"},
            {"Host": "elsewhere.invalid"},
            {"Origin": "null"},
        ):
            assert server.request(path, body, **wrong)[0] == 403
    assert server.request("ballot", {}, **{"Content-Type": "text/plain"})[0] == 400
    for body in ({}, [], {"id": 1, "choice": "tie"}, {"id": "unknown", "choice": "tie"}):
        assert server.request("vote", body)[0] == 400


def test_it_answers_only_its_own_pages_and_loses_no_vote_during_a_run(database):
    with serving(database, "--voter", "ada") as server:
        check_that_only_its_own_pages_are_answered(server)
        with held_to_write(database.path) as run:
            ballot = server.ask("ballot")
            assert "alpha" not in json.dumps(ballot)
            assert BOLD not in json.dumps(ballot)
            # As when the run starts a new version, between the ballot and the vote.
            run.execute("update _store.definitions set is_current = false where name = 'alpha'")
            choice = "first" if "first reply" in str(ballot["answers"][0]) else "second"
            cast = server.ask("vote", id=ballot["id"], choice=choice)
            assert (cast[choice], cast["waiting"]) == ("alpha", True)
            server.ask("vote", id=ballot["id"], choice="tie")
            live = server.ask("changes")
            assert live["about"]["running"]
            assert {row["model"] for row in live["results"]} == {BOLD}
            assert server.ask("changes", since=live["edition"]) == {}
            assert server.ask("sql", query="select count(*) from models where is_current")[
                "rows"
            ] == [["1"]]
    [vote] = database.sql("from votes")
    assert (vote["voter"], vote[vote["winner"]]) == ("ada", "alpha@v1")
    assert "ada" in {row["rater_b"] for row in database.audit("agreement", judge="j")}
    assert not BallotBox(database.path).folder.exists()


def test_ballots_are_shuffled_never_repeat_and_outlive_the_server(database):
    firsts, box = set(), BallotBox(database.path)
    with held_to_write(database.path) as run:
        booth = Booth(box, "ada")
        while len(firsts) < 2:
            firsts.add("first reply" in str(booth.next_ballot(Reader(run))["answers"][0]))
        turns = []
        while (ballot := booth.next_ballot(Reader(run)))["id"]:
            turns.append(ballot["turn"])
            booth.cast(ballot["id"], "tie")
    assert turns == [1] * 4 + [2] * 4  # Only the first turns have matches.
    BallotBox(database.path).empty()
    assert len(database.sql("select distinct question_id, turn from votes")) == 8


def test_a_waiting_vote_is_not_put_into_another_database_at_the_same_path(database):
    box = BallotBox(database.path)
    with held_to_write(database.path) as run:
        booth = Booth(box, "ada")
        booth.cast(booth.next_ballot(Reader(run))["id"], "tie")
        run.execute("update _store.definitions set created_at = created_at + interval 1 day")
    box.empty()
    assert not database.sql("from votes")
    assert len(list(box.folder.iterdir())) == 1


def test_the_sql_box_only_reads_its_own_database_and_is_stopped(tmp_path, monkeypatch):
    with closing(open_to_write(path := tmp_path / "empty.duckdb")):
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
        assert "error" in query.answer(str(path), refused), refused
    assert not list(tmp_path.glob("out.*"))
    assert query.answer(str(path), "describe scores")["rows"]
    many = query.answer(str(path), "select range as n, null as n from range(5000) order by 1 desc")
    assert (many["rows"][0], len(many["rows"]), many["more"]) == (["4999", None], 1000, True)
    monkeypatch.setattr(query, "SECONDS_ALLOWED", 1)
    endless = "select sum(hash(range)) from range(1000000000000000)"
    assert b"was stopped" in asyncio.run(query.run_query(path, endless))


def test_under_nohup_it_outlives_a_hang_up(database):
    words = ["nohup", *command("serve", "--db", database.path)]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout.readline()
            server.send_signal(signal.SIGHUP)
            with pytest.raises(subprocess.TimeoutExpired):
                server.wait(2)
        finally:
            server.terminate()
