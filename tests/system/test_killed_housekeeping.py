"""`kill -9` at chosen statements of an upgrade, and of each housekeeping command."""

import gzip
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from merging import colleague, contents
from mtjudge.store.connections import open_to_write
from support import PRICES, RELEASE, THREE

# It forks, since starting Python for each kill would take most of the time.
KILLER = """
import os, shutil, signal, sys
import mtjudge.analysis.ratings.fit, mtjudge.api.housekeeping
from mtjudge.cli import app
from duckdb import DuckDBPyConnection as Connection

def kill_after(name, words):
    original = getattr(Connection, name)
    def method(self, *arguments):
        result = original(self, *arguments)
        if words in "".join(map(str, arguments[:1])):
            os.kill(os.getpid(), signal.SIGKILL)
        return result
    setattr(Connection, name, method)

for line in sys.stdin:
    name, words, *command = line.rstrip("\\n").split("|")
    if not (child := os.fork()):
        kill_after(name, words)
        try:
            app(command)
        finally:
            os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), file=sys.stderr, flush=True)
"""


@pytest.fixture
def killed():
    """Give a function that runs a command on a copy of a file, and kills it after a statement."""
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", KILLER], **pipes) as killer:

        def run(source, command, method, words=""):
            Path("copy.duckdb.wal").unlink(missing_ok=True)
            shutil.copyfile(source, "copy.duckdb")
            line = "|".join([method, words, *command.split(), "--db", "copy.duckdb"])
            print(line, file=killer.stdin, flush=True)
            assert killer.stderr.readline() == f"{-signal.SIGKILL}\n", line
            return contents("copy.duckdb")

        yield run


def test_a_killed_command_leaves_the_database_as_before_or_as_after(lab, killed):
    lab.one_question()
    lab.run(models=THREE[:2], modes=["pairwise-all"])
    ann = colleague(lab, "ann", lab.db.path)
    ann.run(models=THREE, modes=["pairwise-all"])
    lab.file(models=THREE, prices=PRICES)
    cases = [
        (lab, "rename weak base", ["set name", "table _store.names"], {"definitions", "names"}),
        (
            ann,
            "hide weak",
            ["set is_hidden", "into _store.ratings"],
            {"definitions", "names", "ratings"},
        ),
        (lab, "reprice sweep.yaml", ["update _store.replies"], {"replies"}),
        (
            lab,
            "merge ann.duckdb",
            ["into _store.replies", "into _store.ratings"],
            {"definitions", "names", "runs", "run_lineups", "replies", "results", "ratings"},
        ),
    ]
    for whose, command, statements, tables in cases:
        before = contents(whose.db.path)
        for words in statements:
            assert killed(whose.db.path, command, "execute", words) == before, (command, words)
        after = killed(whose.db.path, command, "commit")
        assert {table for table in before if before[table] != after[table]} == tables


def test_a_killed_upgrade_leaves_format_1_or_this_one(killed):
    old = Path("old.duckdb")
    old.write_bytes(gzip.decompress((RELEASE / "results.duckdb.gz").read_bytes()))
    before = contents(old)
    for words in ("drop table _store.replies", "drop table _store.results", "into _store.format"):
        assert killed(old, "hide base", "execute", words) == before, words
    after = killed(old, "hide base", "commit")
    open_to_write(Path("copy.duckdb")).close()
    open_to_write(old).close()
    assert after == contents(old) == contents("copy.duckdb") != before
