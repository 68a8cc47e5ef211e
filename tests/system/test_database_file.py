"""The database file as other processes meet it: in use, damaged, or with no room beside it."""

import os
import subprocess
import sys
from pathlib import Path

from support import cli, command, grade_row
from viewing import serving


def test_serving_an_old_file_changes_neither_it_nor_its_folder(old):
    # A folder's time also shows a file that was made and removed again.
    before = old.path.read_bytes(), old.path.parent.stat().st_mtime_ns
    with serving(old) as server:
        assert server.ask("sql", query="from scores")["rows"]
    assert (old.path.read_bytes(), old.path.parent.stat().st_mtime_ns) == before


def test_an_import_waits_for_a_query_in_another_program(lab):
    lab.run(answers_only=True)
    hold = (
        "import duckdb, os, time; db = duckdb.connect('results.duckdb', True); print(flush=True)\n"
        "while not os.path.exists('results.duckdb.lock'): time.sleep(0.01)\n"
        "time.sleep(0.7)"
    )
    with subprocess.Popen([sys.executable, "-c", hold], stdout=subprocess.PIPE) as reader:
        reader.stdout.readline()
        lab.take([grade_row(1, 7)])
    assert lab.value("select score from grades") == 7


def test_damage_is_one_line_and_exit_1(old):
    os.truncate(old.path, old.path.stat().st_size // 2)
    done = cli("snapshot", "copy.duckdb", "--db", old.path)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr == (
        f"{old.path}: is damaged: part of it is missing or overwritten. "
        "Restore it from a backup or a snapshot, or name another file with --db.\n"
    )


def test_a_snapshot_with_no_room_says_so_and_leaves_nothing(old):
    before = set(Path().iterdir())
    words = ["sh", "-c", 'ulimit -f 100; exec "$@"', "sh", *command("snapshot", "copy.duckdb")]
    done = subprocess.run([*words, "--db", old.path], capture_output=True, text=True, check=False)
    assert (done.returncode, "If the disk is full" in done.stderr) == (1, True)
    assert set(Path().iterdir()) == before


def test_importing_adaptive_pairing_leaves_scipy_alone():
    code = "import sys, mtjudge.planning.adaptive.tournament; sys.exit('scipy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
