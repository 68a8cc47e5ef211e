"""Ray, embedded: on loopback, with no reports to anyone, and gone when the run ends."""

import atexit
import logging
import os
import shutil
import site
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from secrets import token_hex
from typing import Any

from mtjudge.engine.worker import Worker

_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On every system, this binds Ray to loopback.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # Else `uv run` has Ray copy and rebuild the project.
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
}
_OBJECT_STORE_BYTES = 200 * 2**20
# Ray puts sockets some 70 characters below its folder, and a socket's path ends at 103.
_LONGEST_TEMP_FOLDER = 20


class Cluster:
    """Start and stop it from one thread that lives as long: Ray's processes die with it."""

    def __init__(self) -> None:
        self._ours = False

    def start(self, workers: int) -> None:
        if "ray" in sys.modules and sys.modules["ray"].is_initialized():
            return  # The program that called us has a Ray of its own.
        home = _private_home()
        homely = {"HOME": str(home), "PYTHONUSERBASE": site.getuserbase()}
        with _environment(_SETTINGS | homely):
            import ray

            ray.init(
                address="local",
                num_cpus=workers,
                num_gpus=0,
                include_dashboard=False,
                log_to_driver=False,
                logging_level=logging.ERROR,
                object_store_memory=_OBJECT_STORE_BYTES,
                _temp_dir=str(home),
            )
        self._ours = True

    def new_actor(self) -> Any:
        import ray

        actor_class: Any = ray.remote(Worker)
        return actor_class.options(num_cpus=0, scheduling_strategy="SPREAD").remote()

    def stop(self, actors: list[Any]) -> None:
        if ray := sys.modules.get("ray"):
            for actor in actors:
                ray.kill(actor)
            if self._ours:
                ray.shutdown()


@cache
def _private_home() -> Path:
    """One for the process, because Ray reads its access token from there only once."""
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
