"""The server as a process: who may ask, and what it does during a run."""

import asyncio
import json
import signal

import pytest

from mtjudge.report.voting import PendingVotes
from mtjudge.store import sql_box
from mtjudge.store.connections import held_to_write
from mtjudge.store.schema import renew_names
from support import timing
from viewing import BOLD, planted, serving


@pytest.fixture
def database(tmp_path):
    return planted(tmp_path)


def check_that_only_its_own_pages_are_answered(server):
    assert server.parts.hostname == "127.0.0.1"
    posted = ("changes", "transcript", "sql", "ballot", "vote", "withdraw", "skip")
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
    with serving(database, "--voter", "ada", under="nohup") as server:
        server.process.send_signal(signal.SIGHUP)  # Under nohup it must go on serving.
        check_that_only_its_own_pages_are_answered(server)
        with held_to_write(database.path) as run:
            ballot = server.ask("ballot")
            assert "alpha" not in json.dumps(ballot)
            assert BOLD not in json.dumps(ballot)
            # As when the run starts a new version, between the ballot and the vote.
            run.execute("update _store.definitions set is_current = false where name = 'alpha'")
            renew_names(run)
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
    assert not PendingVotes(database.path).folder.exists()


def test_an_endless_query_is_stopped(empty_database):
    endless = "select sum(hash(range)) from range(1000000000000000)"
    timing(sql_box_query=0.3)
    reply = asyncio.run(sql_box.run_query(empty_database, endless))
    assert b"was stopped after 0.3 seconds" in reply
