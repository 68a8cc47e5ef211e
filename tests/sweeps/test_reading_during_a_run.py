"""A reader sees one committed state of a file that is being written, or starts over."""

import os
import time
from pathlib import Path

import duckdb
import pytest

import mtjudge
from mtjudge.store.checkpoints import LogLimits, postponing_for_readers
from mtjudge.store.connections import held_to_write, open_to_read, open_to_write
from mtjudge.store.damage import DamageError
from mtjudge.store.locks import held_by_this_run
from mtjudge.store.unlocked import ChangedError, latest_state, repeated_if_changed

LOG = Path("results.duckdb.wal")


@pytest.fixture
def path(lab):
    """The table's blocks are read only once a query needs them."""
    with duckdb.connect(lab.db.path) as plain:
        plain.execute("create table t as select hash(range) as noise, 1 as n from range(200000)")
    return lab.db.path


def total(connection):
    return connection.execute("select sum(n), max(noise) from t").fetchall()[0][0]


def test_a_reader_sees_what_was_committed_when_it_began(path):
    with held_to_write(path) as run:
        run.execute("insert into t values (0, 1); begin; insert into t values (0, 10)")
        with open_to_read(path) as reader:
            run.execute("commit")
            assert total(reader) == 200_001
        assert mtjudge.connect(path).sql("select sum(n)::int as n from t")[0]["n"] == 200_011


def test_a_plan_and_a_snapshot_count_what_only_the_log_holds(lab):
    lab.run()
    with held_to_write(lab.db.path) as run:
        run.execute("delete from _store.results where judge_id <> 0; delete from _store.replies")
        assert lab.plan()["judge"] == 8
        lab.db.snapshot("copy.duckdb")
    assert not mtjudge.connect("copy.duckdb").sql("from grades")


def test_a_query_reaches_neither_the_run_nor_another_file(path):
    Path("private.csv").write_text("a\nprivate\n")
    database = mtjudge.connect(path)
    with held_to_write(path) as run:
        for query in ("delete from t", "from 'private.csv'", "attach 'other.duckdb'"):
            with pytest.raises(mtjudge.InputError, match=r"^a query can"):
                database.sql(query)
        with pytest.raises(mtjudge.InputError, match="the query failed"):
            database.sql("set memory_limit = '2MB'; select list(range) from range(10000000)")
        run.execute("insert into t select 0, 1 from range(1000000)")


def test_a_reader_starts_over_when_one_run_ends_and_the_next_reuses_its_blocks(path):
    tries = []

    @repeated_if_changed
    def read():
        with open_to_read(path, lock=False) as reader:
            tries.append(None)
            if len(tries) == 1:
                with held_to_write(path) as run:
                    run.execute("update t set n = 2, noise = hash(noise); checkpoint")
                with held_to_write(path) as run:
                    run.execute("update t set n = 3, noise = hash(noise)")
            return total(reader)

    assert (read(), len(tries)) == (600_000, 2)


def test_a_query_that_was_cut_short_is_not_passed_over(path):
    def carry_on_regardless():
        with held_to_write(path) as run, open_to_read(path) as reader:
            run.execute("insert into t values (0, 1); checkpoint")
            with pytest.raises(duckdb.Error):
                total(reader)

    with pytest.raises(ChangedError, match="kept changing"):
        carry_on_regardless()


def test_a_block_that_was_caught_half_written_is_not_called_damage(path):
    def meet_a_wrong_checksum(while_written):
        with latest_state(path):
            before = path.stat().st_ctime_ns
            while while_written and path.stat().st_ctime_ns == before:
                os.utime(path)
            raise DamageError(path)

    for while_written, kind in ((False, DamageError), (True, ChangedError)):
        with pytest.raises(kind):
            meet_a_wrong_checksum(while_written)


def test_checkpoints_wait_for_a_reader_but_not_for_ever(path):
    def await_limit(limit):
        deadline = time.monotonic() + 60
        while run.sql("select current_setting('checkpoint_threshold')").fetchall() != [(limit,)]:
            assert time.monotonic() < deadline
            time.sleep(0.01)

    def longest_log():
        """Write until there is a checkpoint."""
        sizes = [0]
        while sizes[-1] == max(sizes):
            assert sizes[-1] < 2**22
            run.execute("insert into t select hash(range), 1 from range(5000)")
            sizes.append(LOG.stat().st_size if LOG.exists() else 0)
        return max(sizes) / 1024

    limits = LogLimits(usual="400KiB", while_read="800KiB", after_a_read="200KiB")
    with held_by_this_run(path), open_to_write(path) as run:
        with postponing_for_readers(run, path, limits):
            await_limit("400.0 KiB")
            with open_to_read(path):
                await_limit("800.0 KiB")
                assert 400 < longest_log() < 900
            await_limit("200.0 KiB")
            assert longest_log() < 300
        assert limits.at(3600) == limits.usual
