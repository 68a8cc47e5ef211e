"""Reading changes nothing and holds nobody up, and a damaged file is called so."""

import gzip
import os
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import copy_context
from pathlib import Path

import duckdb
import pytest

import mtjudge
import support
from mtjudge.store import schema
from mtjudge.store.connections import held_to_write, open_to_read, open_to_write
from mtjudge.store.errors import WriteError
from support import RELEASE, grade_row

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
# The report takes half a second for each bench and judge.
KEEP_TWO_JUDGES = """
create temp table kept as select id from _store.definitions where name in ('judge', 'polite');
delete from _store.results where judge_id <> 0 and judge_id not in (from kept);
delete from _store.run_lineups where judge_id <> 0 and judge_id not in (from kept)
"""
WRITING = [
    "run second.yaml --workers 0",
    "rejudge second.yaml -j sim-openai/judge2 --from polite --workers 0",
    "import votes.jsonl --bench desk.jsonl",
    "demo",
]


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
    done = support.invoke(*shlex.split(line), "--db", ARCHIVE)
    assert done.exit_code == 0, done.output


def contents():
    return {file.name: file.read_bytes() for file in ARCHIVE.parent.iterdir()}


def change(statement):
    with duckdb.connect(ARCHIVE) as plain:
        plain.execute(statement)


def leave_a_log():
    """Leave 100 writes in the log, as a run that is killed does."""
    with duckdb.connect(ARCHIVE) as plain:
        plain.execute("pragma disable_checkpoint_on_shutdown")
        for n in range(100):
            plain.execute("insert into _store.limits values (?, '{}')", [f"logged {n} " * 30])
    return Path(f"{ARCHIVE}.wal")


def zero(file, start, size):
    with file.open("r+b") as opened:
        opened.seek(start)
        opened.write(bytes(size))


@pytest.mark.parametrize(
    ("format_", "statement", "has_log"),
    [
        ("first", KEEP_TWO_JUDGES, True),
        ("today", "drop view scores; update _store.format set views = 'other'", False),
        ("today", "delete from _store.ratings", True),
    ],
    ids=["the first format", "other views", "no ratings"],
)
def test_no_reading_command_changes_the_file_or_its_folder(
    archive, formats, format_, statement, has_log
):
    ARCHIVE.write_bytes(formats[format_])
    change(statement)
    if has_log:
        leave_a_log()
    # A folder's time also shows a file that was made and removed again.
    before = contents(), ARCHIVE.parent.stat().st_mtime_ns

    for line in READING if format_ == "first" else ["status", "snapshot copies/copy.duckdb"]:
        invoke(line)
    assert any(row["rating"] for row in archive.results(run=1))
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
def test_a_query_in_the_same_program_is_waited_for(lab, capsys, writing):
    lab.run(answers_only=True)
    write = {"run": lab.run, "import": lambda: lab.take([grade_row(1, 7)])}[writing]
    with ThreadPoolExecutor(1) as thread:
        with open_to_read(lab.db.path) as query:
            written, said = thread.submit(copy_context().run, write), ""
            while "is in use by a query in this program" not in (
                said := said + capsys.readouterr().err
            ):
                assert not wait([written], timeout=0.01).done
            assert not query.sql("from grades").fetchall()
        written.result(60)
    assert lab.db.sql("from grades")


def test_an_error_of_duckdbs_leaves_the_store_as_one_of_ours(archive):
    for opened, statement, kind, words in [
        (open_to_read, "from absent", mtjudge.Error, "cannot be read: Table with name absent"),
        (held_to_write, "from absent", mtjudge.Error, "cannot be updated: Table with name absent"),
        (held_to_write, "commit", WriteError, "cannot be written, so the work has stopped: cannot"),
    ]:
        with pytest.raises(kind, match=words), opened(ARCHIVE) as connection:
            connection.execute(statement)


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


def grow_past_what_is_checked_on_opening():
    change("create table padding as select hash(range) from range(2500000)")


def test_damage_deep_in_a_large_file_is_named_by_whatever_needs_that_part(archive):
    replies = block_of(REPLIES)
    grow_past_what_is_checked_on_opening()
    zero(ARCHIVE, replies, 4096)
    assert archive.sql("select 1")
    for line in ("sql 'from calls'", "snapshot copy.duckdb"):
        with pytest.raises(mtjudge.Error, match="is damaged"):
            invoke(line)
    with held_to_write(ARCHIVE), pytest.raises(mtjudge.Error, match="is damaged"):
        invoke("sql 'from calls'")


def test_a_run_that_meets_a_damaged_index_keeps_its_replies_and_the_next_pays_nothing(lab):
    lab.run(answers_only=True)
    first_new = lab.db.path.stat().st_size // BLOCK
    with duckdb.connect(lab.db.path) as plain:
        plain.execute(
            "insert into _store.results by name select results.* replace (-1 - range as model_id)"
            " from _store.results, range(4000); checkpoint;"
            " create table padding as select hash(range) from range(2500000); checkpoint"
        )
        tables = plain.sql("select schema_name || '.' || table_name from duckdb_tables()")
        blocks = "select unnest([block_id] || additional_block_ids) from pragma_storage_info('{}')"
        queries = [blocks.format(name) for (name,) in tables.fetchall()]
        queries.append("select block_id from pragma_metadata_info()")
        known = {block for (block,) in plain.sql(" union ".join(queries)).fetchall()}
    # The other indexes are small, and lie in the blocks that the file had before.
    for block in set(range(first_new, max(known) - 70)) - known:
        zero(lab.db.path, HEADER + BLOCK * block, 4096)
    for _ in range(2):
        before = len(lab.simulator.bills)
        with pytest.raises(mtjudge.Error, match="is damaged"):
            lab.run(limits={"sim-openai": {"concurrency": 1}})
    assert len(lab.simulator.bills) == before
    assert lab.value("select count(*) from calls where role = 'judge'")


def test_a_log_that_a_kill_cut_short_is_not_damage(archive):
    os.truncate(log := leave_a_log(), log.stat().st_size - 10)
    assert len(archive.sql("from _store.limits where model like 'logged%'")) == 99


def test_a_query_that_only_quotes_duckdbs_words_for_damage_is_a_wrong_query(archive):
    with pytest.raises(mtjudge.InputError, match=r"^the query failed: Could not convert"):
        archive.sql("select 'Corrupt database file'::int")
