"""A run inside another program: that program's loop, cancellations and exits."""

import asyncio
import io
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import mtjudge
from mtjudge.api import running
from mtjudge.api.progress import Progress
from mtjudge.engine import run as engine
from mtjudge.simulator import SimulatedModel
from mtjudge.store import schema


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


def test_the_callers_loop_goes_on_during_every_step_that_blocks(lab, monkeypatch):
    steps = [
        (running, "check"),
        (schema, "upgrade"),
        (engine, "make_plan"),
        (engine, "renew_ratings"),
    ]
    loop_answered = {}

    async def notebook():
        loop = asyncio.get_running_loop()

        def asking_the_loop(name, step):
            def ask(*arguments, **keywords):
                loop.call_soon_threadsafe((answer := threading.Event()).set)
                loop_answered[name] = answer.wait(5)
                return step(*arguments, **keywords)

            return ask

        for module, name in steps:
            monkeypatch.setattr(module, name, asking_the_loop(name, getattr(module, name)))
        return await mtjudge.run_async(lab.file(), workers=0)

    assert asyncio.run(notebook()).complete
    assert loop_answered == {name: True for _, name in steps}


@pytest.mark.parametrize(("times", "seconds", "is_stored"), [(1, 0.5, True), (2, 600, False)])
def test_cancelled_once_it_stores_the_calls_in_flight_and_twice_it_drops_them(
    lab, times, seconds, is_stored
):
    lab.one_question()
    lab.simulator.models["weak"] = SimulatedModel(3, seconds=seconds)

    async def notebook():
        run = asyncio.create_task(mtjudge.run_async(lab.file(), workers=0))
        await until(lambda: lab.simulator.bills)
        for _ in range(times):
            run.cancel()
            await asyncio.sleep(0)
        await until(run.done)
        assert run.cancelled()
        assert not Path("results.duckdb.lock").exists()

    asyncio.run(notebook())
    assert len(lab.simulator.bills) == 1
    assert lab.value("select count(*) from calls") == is_stored
    assert lab.value("select status from runs") == "interrupted"


@pytest.mark.parametrize(("module", "name"), [(running, "check"), (engine, "make_plan")])
def test_cancelled_while_it_plans_it_does_not_begin(lab, monkeypatch, module, name):
    lab.run(answers_only=True)
    step, reached, cancelled = getattr(module, name), threading.Event(), threading.Event()

    def slowly(*arguments, **keywords):
        reached.set()
        cancelled.wait(60)
        return step(*arguments, **keywords)

    async def notebook():
        run = asyncio.create_task(mtjudge.run_async(lab.file(), workers=0))
        await until(reached.is_set)
        run.cancel()
        await asyncio.sleep(0.01)
        cancelled.set()
        await until(run.done)
        assert run.cancelled()

    monkeypatch.setattr(module, name, slowly)
    asyncio.run(notebook())
    assert (lab.value("select count(*) from runs"), lab.sent("judge")) == (1, [])


@pytest.mark.parametrize("leaving", [SystemExit, KeyboardInterrupt])
@pytest.mark.parametrize("step", ["announce", "watch"])
def test_an_exit_within_a_run_reaches_the_caller_and_frees_the_file(
    lab, monkeypatch, leaving, step
):
    async def leave(*_):
        raise leaving

    with monkeypatch.context() as patch:
        patch.setattr(Progress, step, leave)
        thread = ThreadPoolExecutor(1)
        assert isinstance(thread.submit(lab.run).exception(60), leaving)
        thread.shutdown()
    assert lab.run().complete


def test_an_exit_from_the_callers_signal_handler_stops_the_run_as_ctrl_c_does(lab):
    lab.one_question()
    lab.simulator.models["weak"] = SimulatedModel(3, seconds=0.5)
    main = threading.main_thread().ident
    lab.script("weak", lambda _: signal.pthread_kill(main, signal.SIGUSR1))
    before = signal.signal(signal.SIGUSR1, lambda *_: sys.exit(7))
    try:
        with pytest.raises(SystemExit, match="7"):
            lab.run()
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert lab.sql("select status, (select count(*) from calls) from runs") == [("interrupted", 1)]


def test_a_run_needs_no_stderr(lab, monkeypatch):
    (closed := io.StringIO()).close()
    for model, stream in (("weak", None), ("fair", closed)):
        monkeypatch.setattr(sys, "stderr", stream)
        assert lab.run(models=[f"sim-openai/{model}"]).complete
