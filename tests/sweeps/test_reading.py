"""Reading changes nothing and holds nobody up, and a damaged file is called so."""

import gzip
import os
import shlex
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import pytest
from typer.testing import CliRunner

import mtjudge
from mtjudge.cli import app
from mtjudge.store import connections, schema
from mtjudge.store.connections import open_to_read, open_to_write
from support import RELEASE, cli, command, grade_row
from viewing import serving

ARCHIVE = Path("archive/kept.duckdb")
HEADER, BLOCK = 3 * 4096, 2**18
READING = [
    "results --style-control",
    "status",
    "show sum base",
    "sql 'select 1'",
    "compare support@v1 support --judge judge",
    "diff-judges judge polite",
    "audit position",
    "report",
    "export out",
    "snapshot copies/copy.duckdb",
    "plan second.yaml",
]
WRITING = [
    "run second.yaml --workers 0",
    "rejudge second.yaml -j sim-openai/judge2 --from polite --workers 0",
    "import votes.jsonl --bench desk.jsonl",
    "demo",
]
KILLED = """
import duckdb, os, sys
db = duckdb.connect(sys.argv[1])
for n in range(100):
    db.execute("insert into _store.limits values (?, '{}')", [f"logged {n} " * 30])
os._exit(0)
"""


@pytest.fixture(scope="module")
def formats(tmp_path_factory):
    """The same rows, as the first release and as this one store them."""
    first = gzip.decompress((RELEASE / "results.duckdb.gz").read_bytes())
    (path := tmp_path_factory.mktemp("formats") / "today.duckdb").write_bytes(first)
    open_to_write(path).close()
    return {"first": first, "today": path.read_bytes()}


@pytest.fixture
def archive(formats, tmp_path, simulator, monkeypatch):
    shutil.copytree(RELEASE, tmp_path, dirs_exist_ok=True)
    monkeypatch.setenv("SIMULATOR", simulator.url)
    ARCHIVE.parent.mkdir()
    ARCHIVE.write_bytes(formats["today"])
    return mtjudge.connect(ARCHIVE)


def invoke(line):
    done = CliRunner().invoke(app, [*shlex.split(line), "--db", ARCHIVE], catch_exceptions=False)
    assert done.exit_code == 0, done.output


def contents():
    return {file.name: file.read_bytes() for file in ARCHIVE.parent.iterdir()}


def change(statement):
    with duckdb.connect(ARCHIVE) as plain:
        plain.execute(statement)


def leave_a_log():
    subprocess.run([sys.executable, "-c", KILLED, ARCHIVE], check=True)
    return Path(f"{ARCHIVE}.wal")


def zero(file, start, size):
    with file.open("r+b") as opened:
        opened.seek(start)
        opened.write(bytes(size))


@pytest.mark.parametrize(
    ("format_", "statement", "has_log"),
    [
        ("first", None, True),
        ("today", "drop view scores; update _store.format set views = 'other'", False),
        ("today", "delete from _store.ratings", True),
    ],
    ids=["the first format", "other views", "no ratings"],
)
def test_no_reading_command_changes_the_file_or_its_folder(
    archive, formats, format_, statement, has_log
):
    ARCHIVE.write_bytes(formats[format_])
    if statement:
        change(statement)
    if has_log:
        leave_a_log()
    # A folder's time also shows a file that was made and removed again.
    before = contents(), ARCHIVE.parent.stat().st_mtime_ns

    for line in READING if format_ == "first" else ["status", "snapshot copies/copy.duckdb"]:
        invoke(line)
    with serving(archive) as server:
        assert server.ask("sql", query="from scores")["rows"]
    assert any(row["rating"] for row in archive.results())
    for each in (archive, mtjudge.connect("copies/copy.duckdb")):
        assert len(each.sql("from _store.limits where model like 'logged%'")) == 100 * has_log
    assert (contents(), ARCHIVE.parent.stat().st_mtime_ns) == before


def test_a_query_that_outgrows_memory_makes_nothing_beside_the_file(archive):
    before = ARCHIVE.parent.stat().st_mtime_ns
    [row] = archive.sql(
        "set memory_limit = '20MB';"
        " create temp table large as select md5(range::text) from range(1000000);"
        " select count(*) as files from duckdb_temporary_files()"
    )
    assert row["files"]
    assert ARCHIVE.parent.stat().st_mtime_ns == before


def test_an_old_file_is_upgraded_once_for_many_queries_and_again_when_it_changes(
    archive, formats, monkeypatch
):
    upgrade, upgrades = schema.upgrade, []
    monkeypatch.setattr(schema, "upgrade", lambda each: upgrades.append(upgrade(each)))
    ARCHIVE.write_bytes(formats["first"])
    invoke("status")
    assert archive.sql("from votes")
    assert len(upgrades) == 1
    change("delete from _store.votes")
    assert not archive.sql("from votes")


def test_a_file_that_a_run_left_before_it_made_any_table_reads_as_empty(lab):
    duckdb.connect(lab.db.path).close()
    assert not lab.db.results()
    assert lab.run().complete


@pytest.mark.parametrize("writing", ["run", "import"])
def test_a_query_in_the_same_program_is_waited_for(lab, monkeypatch, writing):
    lab.run(answers_only=True)
    write = {"run": lab.run, "import": lambda: lab.take([grade_row(1, 7)])}[writing]
    try_once, has_tried = connections.Opener.try_once, threading.Event()
    monkeypatch.setattr(
        connections.Opener, "try_once", lambda self: (try_once(self), has_tried.set())[0]
    )
    with ThreadPoolExecutor(1) as thread:
        with open_to_read(lab.db.path) as query:
            written = thread.submit(write)
            assert has_tried.wait(60)
            assert not query.sql("from grades").fetchall()
        written.result(60)
    assert lab.db.sql("from grades")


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


def block_of(query):
    with duckdb.connect(ARCHIVE, read_only=True) as plain:
        return HEADER + BLOCK * plain.sql(query).fetchall()[0][0]


METADATA = "select min(block_id) from pragma_metadata_info()"
REPLIES = "select max(block_id) from pragma_storage_info('_store.replies')"
DAMAGE = {
    "cut in half": lambda: os.truncate(ARCHIVE, ARCHIVE.stat().st_size // 2),
    "cut in its header": lambda: os.truncate(ARCHIVE, 5000),
    "first header": lambda: zero(ARCHIVE, 0, 4096),
    "last header": lambda: zero(ARCHIVE, 8192, 4096),
    "metadata": lambda: zero(ARCHIVE, block_of(METADATA), BLOCK),
    "data": lambda: zero(ARCHIVE, block_of(REPLIES), 4096),
    "middle of the log": lambda: zero(leave_a_log(), 16384, 4096),
    "start of the log": lambda: zero(leave_a_log(), 0, 4096),
}


@pytest.mark.parametrize("where", DAMAGE)
def test_every_command_says_that_a_file_is_damaged_and_leaves_it_so(archive, simulator, where):
    DAMAGE[where]()
    before = contents(), set(Path().iterdir())
    for line in (*READING, *WRITING, "serve"):
        with pytest.raises(
            mtjudge.Error, match=r"^\S+kept.duckdb: .*is damaged.*Restore .*\Z"
        ) as e:
            invoke(line)
        assert not isinstance(e.value, mtjudge.InputError)
        assert ("kept.duckdb.wal" in str(e.value)) == ("log" in where)
    assert (contents(), set(Path().iterdir())) == before
    assert not simulator.received


def test_damage_is_one_line_and_exit_1(archive):
    DAMAGE["cut in half"]()
    done = cli("snapshot", "copy.duckdb", "--db", ARCHIVE)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr == (
        f"{archive.path}: is damaged: part of it is missing or overwritten. "
        "Restore it from a backup or a snapshot, or name another file with --db.\n"
    )


def test_just_the_blocks_that_duckdb_uses_count_those_of_indexes_too(archive, formats):
    with duckdb.connect(ARCHIVE, read_only=True) as plain:
        [sizes] = plain.sql(
            "select total_blocks, used_blocks from pragma_database_size()"
        ).fetchall()
    damaged = 0
    for block in range(sizes[0]):
        ARCHIVE.write_bytes(formats["today"])
        zero(ARCHIVE, HEADER + BLOCK * block, 4096)
        try:
            archive.sql("select 1")
        except mtjudge.Error as error:
            damaged += "is damaged" in str(error)
    assert damaged == sizes[1] < sizes[0]


def test_a_log_that_a_kill_cut_short_is_not_damage(archive):
    os.truncate(log := leave_a_log(), log.stat().st_size - 10)
    assert len(archive.sql("from _store.limits where model like 'logged%'")) == 99


def test_a_query_that_only_quotes_duckdbs_words_for_damage_is_a_wrong_query(archive):
    with pytest.raises(mtjudge.InputError, match=r"^the query failed: Could not convert"):
        archive.sql("select 'Corrupt database file'::int")


def test_a_snapshot_with_no_room_says_so_and_leaves_nothing(archive):
    before = set(Path().iterdir())
    words = ["sh", "-c", 'ulimit -f 100; exec "$@"', "sh", *command("snapshot", "copy.duckdb")]
    done = subprocess.run([*words, "--db", ARCHIVE], capture_output=True, text=True, check=False)
    assert (done.returncode, "If the disk is full" in done.stderr) == (1, True)
    assert set(Path().iterdir()) == before
