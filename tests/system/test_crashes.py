"""A run as a real process with real actors: signals, kills, a full disk, and others at its file."""

import asyncio
import json
import os
import pty
import resource
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb
import psutil
import pytest

import mtjudge
from mtjudge.simulator import SimulatedModel
from support import THREE, command, error, invoke, timing

SLOTS = 6
CALLS = 120


@pytest.fixture
def sweep(lab):
    """Sixty answers and sixty grades, slow enough to be caught in flight."""
    lab.questions([{"question_id": n, "turns": [f"Question {n}."]} for n in range(60)])
    lab.simulator.models |= {
        "weak": SimulatedModel(3, seconds=0.15),
        "judge": SimulatedModel(seconds=0.15),
    }
    return lab.file(limits={"sim-openai": {"concurrency": SLOTS}})


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture(autouse=True)
def heeding_hang_ups():
    """Were the tests themselves started under `nohup`, each run would inherit that."""
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    yield
    signal.signal(signal.SIGHUP, before)


@contextmanager
def running(lab, *words, bills=20, under=(), **streams):
    streams = {"stderr": subprocess.PIPE} | streams
    with subprocess.Popen(
        [*under, *command("run", *words)], text=True, start_new_session=True, **streams
    ) as process:
        try:
            wait_until(lambda: len(lab.simulator.bills) >= bills)
            yield process
        finally:
            # Ray's agents would otherwise outlive a killed driver by a minute.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def running_on_a_terminal_that_closes(lab, *words):
    def has_made_calls():
        with suppress(BlockingIOError):
            os.read(window, 2**16)  # A terminal that nobody reads would hold the run up.
        return len(lab.simulator.bills) >= 4

    window, terminal = pty.openpty()
    os.set_blocking(window, False)
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with running(lab, *words, bills=0, **streams) as process:
        wait_until(has_made_calls)
        os.close(window)
        os.close(terminal)
        yield process


def refusal(function, argument):
    with pytest.raises(mtjudge.Error) as caught:
        function(argument)
    return str(caught.value)


def paid_again(lab):
    return sum(n - 1 for n in Counter(b.prompt.messages for b in lab.simulator.bills).values())


def family_of(process):
    return [p for p in psutil.Process(process.pid).children(recursive=True) if not is_gone(p)]


def actors_of(process):
    actors = [member for member in family_of(process) if "ray::Worker" in member.cmdline()[0]]
    assert actors
    return actors


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.mark.parametrize(("sent", "workers"), [(signal.SIGINT, 1), (signal.SIGTERM, 0)])
def test_a_signal_to_the_whole_job_stores_what_is_in_flight(lab, sweep, sent, workers):
    # It is long enough that replies are lost if a signal stops Ray.
    lab.simulator.models["weak"] = SimulatedModel(3, seconds=2)
    with running(lab, sweep, "--workers", workers, bills=4) as process:
        for member in (family := family_of(process)):
            member.send_signal(signal.SIGTERM)
            member.send_signal(signal.SIGHUP)
        process.send_signal(sent)
        os.killpg(process.pid, sent)  # Both, as `timeout` does.
        assert process.wait(60) == 130
        assert "Traceback" not in process.stderr.read()

    assert lab.value("select count(*) from calls") == len(lab.simulator.bills) < CALLS
    assert lab.value("select status from runs") == "interrupted"
    wait_until(lambda: all(map(is_gone, family)))


def test_a_second_ctrl_c_does_not_wait_for_replies(lab, sweep):
    lab.simulator.models["weak"] = SimulatedModel(3, seconds=600)
    with running(lab, sweep, bills=1) as process:
        process.send_signal(signal.SIGINT)
        assert any("Stopping" in line for line in process.stderr)
        time.sleep(0.2)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    assert lab.value("select count(*) from calls") == 0


def test_a_terminal_that_closes_stops_the_run_and_loses_no_reply(lab, sweep):
    lab.simulator.models["weak"] = SimulatedModel(3, seconds=2)
    with running_on_a_terminal_that_closes(lab, sweep, "--workers", 0) as process:
        for _ in ("from the shell", "from the kernel"):
            process.send_signal(signal.SIGHUP)
            time.sleep(0.3)
        assert process.wait(60) == 130

    assert lab.value("select count(*) from calls") == len(lab.simulator.bills) < CALLS
    assert not Path("results.duckdb.lock").exists()


def test_under_nohup_a_run_outlives_its_terminal_and_replaces_a_dead_actor(lab, sweep):
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    with running_on_a_terminal_that_closes(lab, sweep, "--workers", 1) as process:
        os.killpg(process.pid, signal.SIGHUP)
        wait_until(lambda: len(lab.simulator.bills) >= 30)
        [actor] = actors_of(process)
        actor.kill()
        assert process.wait(120) == 0
    assert Path("results.log.jsonl").read_text().count("A worker was lost") == 1
    assert lab.value("select count(*) from calls") == CALLS
    assert paid_again(lab) <= SLOTS


@pytest.mark.parametrize(
    ("shell", "workers"),
    [('"$@" 2>&1 | head -1', 0), ('"$@" <&- >&- 2>&-', 1), ('"$@" 2>/dev/full | true', 0)],
)
def test_a_run_whose_output_goes_nowhere_ends_with_its_true_status(lab, shell, workers):
    lab.script("judge", lambda prompt: error(400) if "bakery" in prompt.text else None)
    bash = ["bash", "-o", "pipefail", "-c", shell, "bash"]
    with running(lab, lab.file(), "--workers", workers, bills=0, under=bash) as process:
        assert process.wait(90) == 3
    assert lab.value("select count(*) from calls") == len(lab.simulator.bills) == 14
    assert not Path("results.duckdb.lock").exists()


def test_a_program_whose_stderr_has_no_reader_runs_and_keeps_its_stdout(lab):
    program = "import mtjudge; print(mtjudge.run('sweep.yaml', workers=0).outcome)"
    lab.file()
    reader, writer = os.pipe()
    os.close(reader)
    words = [sys.executable, "-c", program]
    done = subprocess.run(words, stdout=subprocess.PIPE, stderr=writer, timeout=90, check=False)
    os.close(writer)
    assert (done.returncode, done.stdout) == (0, b"complete\n")


def test_rows_that_a_full_disk_loses_are_an_error(lab):
    with Path("/dev/full").open("w") as full:
        words = command("sql", "select 1")
        done = subprocess.run(words, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert (done.returncode, done.stderr) == (1, "mtjudge: No space left on device.\n")


def test_after_kill_9_no_call_goes_on_and_little_is_paid_again(lab, sweep):
    # A call lasts as long as a write may be late, so at most one round of replies is unwritten.
    lab.simulator.models |= {
        "weak": SimulatedModel(3, seconds=0.4),
        "judge": SimulatedModel(seconds=0.4),
    }
    with running(lab, sweep) as process:
        actors = actors_of(process)
        process.kill()
        process.wait()
        billed = len(lab.simulator.bills)
    wait_until(lambda: all(map(is_gone, actors)))

    assert len(lab.simulator.bills) - billed <= SLOTS  # Those that had left the driver.
    assert lab.db.status()[0]["run_status"] == "interrupted"
    lab.simulator.models |= {"weak": SimulatedModel(3), "judge": SimulatedModel()}
    assert mtjudge.run(sweep, workers=0).complete
    assert paid_again(lab) <= 2 * SLOTS


def test_a_run_can_be_read_and_copied_but_not_joined_or_written(lab, sweep):
    lab.simulator.models["judge"] = SimulatedModel(seconds=600)
    with running(lab, sweep, "--workers", 0, bills=4) as process:
        wait_until(lambda: lab.value("select count(*) from answers"))
        # It may write no file, and so no copy.
        words = ["sh", "-c", 'ulimit -f 0; exec "$@"', "sh", *command("status")]
        assert "Run 1: running" in subprocess.check_output(words, text=True)
        assert "Question 0." in invoke("show", 0, "weak").stdout
        assert json.loads(invoke("results", "--format", "json").stdout)[0]["expected"] == 60
        assert "cannot change" in refusal(lab.db.sql, "delete from _store.results")
        assert invoke("snapshot", "copy.duckdb").exit_code == 0
        assert Path("results.duckdb.lock").stat().st_mode & 0o077 == 0
        assert f"another run (process {process.pid})" in refusal(mtjudge.run, sweep)
    with duckdb.connect("copy.duckdb", read_only=True) as plain:
        assert plain.sql("from answers").fetchall()


def test_a_notebook_can_read_its_own_run_without_unlocking_the_file(lab, sweep):
    async def notebook():
        run = asyncio.create_task(mtjudge.run_async(sweep, workers=0))
        while len(lab.simulator.bills) < 20:
            await asyncio.sleep(0.05)
        assert lab.value("select count(*) from answers")
        opening = [sys.executable, "-c", "import duckdb; duckdb.connect('results.duckdb')"]
        assert b"lock" in subprocess.run(opening, capture_output=True, check=False).stderr
        run.cancel()
        await asyncio.wait([run])

    asyncio.run(notebook())
    assert lab.value("select count(*) from calls") == len(lab.simulator.bills)


WRITER = """
from pathlib import Path
from mtjudge.store.checkpoints import LogLimits, postponing_for_readers
from mtjudge.store.connections import open_to_write
from mtjudge.store.locks import held_by_this_run

path, limits = Path("busy.duckdb"), LogLimits("100kB", "30MB", "100kB")
with held_by_this_run(path), open_to_write(path) as db, postponing_for_readers(db, path, limits):
    db.execute("create table a (n int primary key, t text); create table b (n int)")
    print(flush=True)
    for n in range(0, 10**6, 100):
        db.execute(f"begin; insert into a select range, repeat(md5(range::text), 9)"
                   f" from range({n}, {n + 100}); insert into b values (100); commit")
        __import__("time").sleep(0.02)
"""


def test_every_read_of_a_file_that_keeps_checkpointing_is_whole():
    query = "select count(distinct t) a, (select coalesce(sum(n), 0) from b) b from a"
    with subprocess.Popen([sys.executable, "-c", WRITER], stdout=subprocess.PIPE) as writer:
        try:
            writer.stdout.readline()
            seen = []
            for n in range(12):
                time.sleep(
                    n / 100
                )  # Each pause lets a checkpoint begin, for the next read to meet.
                seen += mtjudge.connect("busy.duckdb").sql(query)
        finally:
            writer.kill()
    counts = [row["a"] for row in seen]
    assert counts == sorted(counts) == [row["b"] for row in seen]
    assert counts[-1] > 1000


def test_a_run_names_the_notebook_that_holds_its_file_and_waits_for_it(lab):
    lab.run(answers_only=True)
    hold = "import duckdb; db = duckdb.connect('results.duckdb', True); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", hold], **pipes) as notebook:
        notebook.stdout.readline()
        timing(database_in_use=0)
        with pytest.raises(mtjudge.Error, match=f"PID {notebook.pid}"):
            lab.run()
        with running(lab, lab.file(), "--workers", 0, bills=0) as process:
            assert f"(PID {notebook.pid}). Waiting up to 30 minutes" in process.stderr.readline()
            notebook.communicate(b"\n")
            assert process.wait(60) == 0


def test_a_full_disk_stops_the_calls_and_a_later_run_finishes(lab, sweep):
    with running(lab, sweep, "--workers", 0) as process:
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (1, 1))
        billed = len(lab.simulator.bills)
        assert process.wait(60) == 1
        told = process.stderr.read()

    assert "cannot be written" in told
    assert "damaged" not in told
    assert "Traceback" not in told
    assert len(lab.simulator.bills) - billed <= 2 * SLOTS
    assert lab.value("select count(*) from calls")
    assert mtjudge.run(sweep, workers=0).complete


def test_ray_keeps_to_loopback_and_no_file_or_argument_holds_the_key(lab, sweep, monkeypatch):
    key = "sk-planted-0123456789"
    monkeypatch.setenv("MY_KEY", key)
    # As under `uv run` and Slurm: a very long TMPDIR, and fewer cores than the machine has.
    monkeypatch.setenv("TMPDIR", str(deep := lab.folder / ("deep" * 40)))
    deep.mkdir()
    allowed = os.sched_getaffinity(0)
    providers = lab.simulator.providers()
    providers["sim-openai"]["api_key_env"] = "MY_KEY"
    lab.script(
        "weak", lambda p: error(400, p.headers["authorization"]) if " 1." in p.text else None
    )
    os.sched_setaffinity(0, {min(allowed)})
    try:
        with running(lab, lab.file(providers=providers), bills=5) as process:
            process.send_signal(signal.SIGSTOP)
            family = [psutil.Process(process.pid), *family_of(process)]
            arguments = " ".join(word for member in family for word in member.cmdline())
            hosts = {c.laddr.ip for member in family for c in member.net_connections()}
            cores = {core for member in family for core in member.cpu_affinity()}
            ray_folder = Path(arguments.partition("--temp_dir=")[2].split()[0])
            files = [f for top in (ray_folder, lab.folder) for f in top.rglob("*") if f.is_file()]
            holding_key = [file for file in files if key.encode() in file.read_bytes()]
            process.send_signal(signal.SIGCONT)
            output = process.communicate()[1]
    finally:
        os.sched_setaffinity(0, allowed)

    assert any(file.name == "raylet.out" for file in files)
    assert (holding_key, key in arguments, key in output) == ([], False, False)
    assert key.encode() not in lab.db.path.read_bytes()
    assert "Bearer [redacted]" in output
    assert {host.removeprefix("::ffff:") for host in hosts} <= {"127.0.0.1", "::1"}
    assert (cores, arguments.count("ray::Worker")) == ({min(allowed)}, 1)


def test_a_frozen_actor_is_replaced(lab):
    timing(actor_silence=2, actor_heartbeat=0.5)
    frozen = []

    def freeze_once(_):
        if not frozen:
            frozen.extend(actors_of(psutil.Process()))
            frozen[0].suspend()

    lab.script("weak", freeze_once)
    try:
        assert lab.run(workers=1).complete
    finally:
        with suppress(psutil.NoSuchProcess):
            frozen[0].kill()


@pytest.mark.parametrize(("typed", "flags", "calls"), [(b"n\n", [], 0), (b"", ["--yes"], 16)])
def test_on_a_terminal_a_costly_run_asks_first(lab, typed, flags, calls):
    file = lab.file(prices={"sim-openai": {"input": 5000, "output": 5000}})
    ours, theirs = pty.openpty()
    os.write(ours, typed)
    # A session leader that opens a terminal takes it as its own.
    words = ["sh", "-c", 'exec "$@" <"$0" 2>"$0"', os.ttyname(theirs)]
    words += command("run", file, "--workers", 0, *flags)
    done = subprocess.run(words, start_new_session=True, capture_output=True, timeout=60)
    asked = b"Go on?" in os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert (asked, len(lab.simulator.bills), done.returncode) == (
        bool(typed),
        calls,
        int(not calls),
    )


def test_three_protocols_through_ray_rank_as_planted_and_match_the_providers_books(lab):
    lab.simulator.models["judge"] = SimulatedModel(seconds=0.05)
    limits = {"sim-openai/judge": {"concurrency": 3}}

    run = lab.run(workers=2, models=THREE, modes=["single", "pairwise-all"], limits=limits)

    assert run.complete
    assert lab.simulator.billing.accounts["judge"].peak_in_flight == 3  # The actors share it.
    assert lab.billed == {"weak": 8, "fair": 8, "good": 8, "judge": 24 + 48}
    assert [row["model"] for row in run.results] == ["good", "fair", "weak"]
    assert lab.sql("select model from win_rates order by win_rate") == [
        ("weak",),
        ("fair",),
        ("good",),
    ]
    bills = lab.simulator.bills
    assert lab.sql("select sum(calls), sum(input_tokens), sum(output_tokens) from costs") == [
        (len(bills), sum(b.input_tokens for b in bills), sum(b.output_tokens for b in bills))
    ]
    assert len({(b.prompt.model, b.prompt.messages) for b in bills}) == len(bills)
