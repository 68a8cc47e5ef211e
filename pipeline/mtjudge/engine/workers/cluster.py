"""Ray: a cluster that exists, or else an embedded one, on loopback and gone when the run ends."""

import asyncio
import atexit
import logging
import os
import shutil
import signal
import site
import socket
import sys
import tempfile
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from secrets import token_hex
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

from mtjudge.engine.workers.actor import Worker
from mtjudge.errors import Error

_QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # Else `uv run` has Ray copy and rebuild the project.
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",  # It would take SIGTERM away from us.
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
    "RAY_worker_niceness": "0",  # Else any busy neighbour starves the actors.
}
_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # It works on every system.
_TUNED = {
    # A group of calls then goes straight to its actor, and not by way of the object store.
    "RAY_max_direct_call_object_size": str(8 * 2**20),
    "MALLOC_MMAP_THRESHOLD_": str(2**19),  # Else an actor keeps the memory of its longest prompts.
}
_EMBEDDED: dict[str, Any] = {
    "address": "local",
    "num_gpus": 0,
    "include_dashboard": False,
    "object_store_memory": 100 * 2**20,
}
_UNUSED_PROCESSES = ("start_monitor", "start_log_monitor", "start_api_server")
# Ray puts sockets some 70 characters below its folder, and a socket's path ends at 103.
_LONGEST_TEMP_FOLDER = 20


class Cluster:
    """It uses Ray from one thread that lives as long as the run: Ray dies with that thread."""

    def __init__(self, address: str | None, workers: int) -> None:
        self._address, self.workers = address, workers
        self._thread = ThreadPoolExecutor(1, "mtjudge-ray")
        self._starting: Future[None] | None = None
        self._stopping: Future[None] | None = None
        self._ours = False
        self._actors: list[Any] = []

    def start(self) -> None:
        """Begin to start Ray in the background, unless the run does without it."""
        if self.workers and not self._starting:
            self._starting = self._thread.submit(self._start)

    def start_early(self) -> None:
        """Start only an embedded Ray, since joining a cluster cannot be called off."""
        if not self._address:
            self.start()

    async def settled(self) -> None:
        """Wait until an embedded Ray is up, or has failed. The pool reports a failure."""
        self.start_early()
        if self._starting:
            with suppress(Exception):
                await self.started()

    async def new_actor(self, replacing: Any = None) -> Any:
        return await asyncio.wrap_future(self._thread.submit(self._new_actor, replacing))

    async def started(self) -> None:
        self.start()
        assert self._starting
        await asyncio.wrap_future(self._starting)

    def stop(self) -> None:
        if self._starting and not self._stopping:
            self._stopping = self._thread.submit(self._stop)
            self._thread.shutdown(wait=False)

    async def stopped(self, patience: float) -> None:
        """Ray never stops if its head has died, and the run must still end."""
        self.stop()
        if self._stopping:
            await asyncio.wait([asyncio.wrap_future(self._stopping)], timeout=patience)

    def _start(self) -> None:
        if "ray" in sys.modules and sys.modules["ray"].is_initialized():
            return  # The program that called us has a Ray of its own.
        settings: dict[str, Any] = {"address": self._address}
        variables = _QUIET
        if not self._address:
            home = str(_private_home())
            variables = _QUIET | _LOOPBACK | _TUNED
            variables |= {"HOME": home, "PYTHONUSERBASE": site.getuserbase()}
            settings = _EMBEDDED | {"num_cpus": self.workers, "_temp_dir": home}
            # Ray's processes inherit this. A signal to the whole job is then ours alone, and they
            # stay to deliver what is in flight.
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
        else:
            _check_reachable(self._address)
        with _environment(variables):
            import ray

            if self._stopping:  # The run was called off during the import.
                return
            # Ray has no switch for these, and they would double the time that it takes to start.
            unused: dict[str, Any] = dict.fromkeys(_UNUSED_PROCESSES, lambda *_, **__: None)
            with patch.multiple("ray._private.node.Node", create=True, **unused):
                ray.init(**settings, log_to_driver=False, logging_level=logging.ERROR)
        self._ours = True

    def _new_actor(self, replacing: Any) -> Any:
        import ray

        if replacing:
            ray.kill(replacing)  # It may only be cut off, and must not come back.
        actor_class: Any = ray.remote(Worker)
        # No core is reserved: an actor mostly waits, and must fit on a cluster that is in use.
        # But Ray places an actor that asks for nothing at random, even when told to spread.
        placed = actor_class.options(num_cpus=0, memory=2**20, scheduling_strategy="SPREAD")
        self._actors.append(placed.remote())
        return self._actors[-1]

    def _stop(self) -> None:
        if ray := sys.modules.get("ray"):
            for actor in self._actors:
                ray.kill(actor)
            if self._ours:
                ray.shutdown()


def is_loss_of_actor(error: BaseException) -> bool:
    ray = sys.modules.get("ray")
    return bool(
        ray
        and isinstance(error, ray.exceptions.RayError)
        and not isinstance(error, ray.exceptions.RayTaskError)
    )


def _check_reachable(address: str) -> None:
    """Ray keeps retrying a wrong address, and cannot be interrupted meanwhile."""
    parts = urlsplit(f"//{address}")
    if parts.port:
        try:
            socket.create_connection((parts.hostname, parts.port), timeout=10).close()
        except OSError as error:
            raise Error(f"nothing answers at {address}: {error}") from None


@cache
def _private_home() -> Path:
    """Make one for the whole process, because Ray reads its access token from there only once."""
    short = len(tempfile.gettempdir()) <= _LONGEST_TEMP_FOLDER
    home = Path(tempfile.mkdtemp(prefix="mtj", dir=None if short else "/tmp"))
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    # Where Ray finds no cluster file, it asks the clouds' metadata addresses where it is running.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    # Without a token, any user of this machine could run code on the embedded cluster.
    own = Path.home() / ".ray/auth_token"
    token = home / ".ray/auth_token"
    token.parent.mkdir(mode=0o700)
    token.touch(mode=0o600)
    token.write_text(own.read_text() if own.is_file() else token_hex(32))
    return home


@contextmanager
def _environment(settings: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in settings}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
