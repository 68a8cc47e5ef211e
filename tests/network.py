"""Several machines on this one: network namespaces, Ray nodes in them, and a metered provider."""

import asyncio
import ctypes
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from secrets import token_hex
from typing import NamedTuple

import aiohttp
import pytest
from aiohttp import web

from support import error

HOSTS = {"head": "10.77.0.1", "one": "10.77.0.2", "two": "10.77.0.3"}
RAY_ADDRESS = f"{HOSTS['head']}:6379"
PATIENCE_SECONDS = 180
_CLONE_NEWNET = 0x40000000


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.05)


def _ip(*words):
    return subprocess.run(["ip", *words], capture_output=True, text=True, check=True).stdout


class Network:
    """`HOSTS` on a bridge. It is in a namespace too, so nothing leads in or out."""

    def __init__(self, logs):
        self._logs, self._prefix = logs, f"mtjudge-{token_hex(4)}"
        self._token = token_hex(32)
        self._children = []

    def __enter__(self):
        if sys.platform != "linux" or os.geteuid() != 0:
            pytest.skip("needs root on Linux, to make network namespaces")
        if not shutil.which("ip"):
            pytest.skip("needs the ip command, from iproute2")
        with ExitStack() as undo:
            # Not pytest's folder: Ray's sockets need a short path.
            self._disks = Path(tempfile.mkdtemp(prefix="mtj", dir="/tmp"))
            undo.callback(shutil.rmtree, self._disks)
            try:
                self._add("switch", undo)
            except subprocess.CalledProcessError as refusal:
                pytest.skip(f"may not make network namespaces: {refusal.stderr.strip()}")
            self._on("switch", "link add bridge0 up type bridge")
            for host, address in HOSTS.items():
                self._add(host, undo)
                self._on(host, f"link add eth0 type veth peer {host} netns {self._name('switch')}")
                self._on("switch", f"link set dev {host} master bridge0 up")
                self._on(host, f"address add {address}/24 dev eth0")
                self._on(host, "link set eth0 up")
                self._on(host, "link set lo up")
                (self._disks / host).mkdir()
                # Without this file, Ray asks the clouds' metadata addresses where it is running.
                (self._disks / host / "ray_bootstrap_config.yaml").write_text("{}")
            (self._disks / "home").mkdir()
            self._undo = undo.pop_all()
        return self

    def __exit__(self, *_):
        self._undo.close()
        for child in self._children:
            child.wait()

    def start(self, host, words, log, *, hide=None, **variables):
        """Each host finds a folder of its own at the same path, and `hide` empty."""
        home = self._disks / "home"
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "RAY_AUTH_TOKEN": self._token,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:0",
        }
        # `ip netns exec` gives each command mounts of its own.
        mounts = 'mount --bind "$1" "$HOME"; [ -z "$2" ] || mount -t tmpfs none "$2"; shift 2'
        shell = ["sh", "-ec", f'{mounts}; cd; exec "$@"', "sh", self._disks / host, hide or ""]
        with (self._logs / log).open("w") as output:
            child = subprocess.Popen(
                ["ip", "netns", "exec", self._name(host), *shell, *words],
                env=environment | variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self._children.append(child)
        return child

    def start_ray(self):
        self._start_nodes(["head"], "--head", "--port=6379", "--include-dashboard=false")
        self._start_nodes(["one", "two"], f"--address={RAY_ADDRESS}", hide=self._logs)

    def listen(self, host):
        """A socket on `host` that this process can serve."""

        def enter_and_listen():
            with Path("/var/run/netns", self._name(host)).open() as namespace:
                if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), _CLONE_NEWNET):
                    raise OSError(ctypes.get_errno(), "setns failed")
            return socket.create_server((HOSTS[host], 0), backlog=1024)

        # Only the thread moves to the namespace, and it ends here. The socket stays there.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(enter_and_listen).result()

    def kill(self, host):
        def none_left():
            pids = _ip("netns", "pids", self._name(host)).split()
            for pid in pids:
                with suppress(ProcessLookupError):
                    os.kill(int(pid), signal.SIGKILL)
            return not pids

        wait_until(none_left, f"the processes of {host} are gone")

    def _start_nodes(self, hosts, *flags, hide=None):
        start = [sys.executable, "-m", "ray.scripts.scripts", "start", *flags, "--num-cpus=1"]
        start += [f"--object-store-memory={80 * 2**20}", f"--temp-dir={self._disks / 'home'}"]
        starting = {
            host: self.start(
                host, [*start, f"--node-ip-address={HOSTS[host]}"], f"{host}.log", hide=hide
            )
            for host in hosts
        }
        for host, child in starting.items():
            assert child.wait(PATIENCE_SECONDS) == 0, (self._logs / f"{host}.log").read_text()

    def _name(self, host):
        return f"{self._prefix}-{host}"

    def _add(self, host, undo):
        _ip("netns", "add", self._name(host))
        undo.callback(_ip, "netns", "delete", self._name(host))
        undo.callback(self.kill, host)

    def _on(self, host, line):
        _ip("-netns", self._name(host), *line.split())


class Call(NamedTuple):
    host: str
    model: str
    body: bytes


class Meter:
    """Stands before the simulator, gives each model a quota, and notes which host called."""

    # Stalls of a busy machine bunch up calls that were sent evenly.
    BURST_SECONDS = 2

    def __init__(self, listener, simulator, *, rpm, key):
        self.url = "http://{}:{}/v1".format(*listener.getsockname())
        self.accepted, self.refused, self.held = [], [], []
        self.holding = None
        """The host whose calls are billed and then never answered."""
        self._listener, self._simulator, self._rpm, self._key = listener, simulator, rpm, key
        self._used_until = {}
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        for ending in (self._runner.cleanup(), self._session.close()):
            asyncio.run_coroutine_threadsafe(ending, self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self):
        self._session = aiohttp.ClientSession(self._simulator.url)
        app = web.Application()
        app.router.add_post("/v1/chat/completions", self._serve)
        self._runner = web.AppRunner(app, shutdown_timeout=0.1, handler_cancellation=True)
        await self._runner.setup()
        await web.SockSite(self._runner, self._listener).start()

    def _admit(self, model):
        now = time.monotonic()
        used_until = max(now, self._used_until.get(model, now)) + 60 / self._rpm
        if used_until > now + self.BURST_SECONDS:
            return False
        self._used_until[model] = used_until
        return True

    async def _serve(self, request):
        if request.headers.get("Authorization") != f"Bearer {self._key}":
            return error(401, "Incorrect API key.")
        [host] = [host for host, address in HOSTS.items() if address == request.remote]
        call = Call(host, (await request.json())["model"], await request.read())
        headers = {"x-ratelimit-limit-requests": str(self._rpm)}
        if not self._admit(call.model):
            self.refused.append(call)
            return error(429, "Rate limit reached.", headers, code="rate_limit_exceeded")
        self.accepted.append(call)
        async with self._session.post(request.path, json=await request.json()) as reply:
            content = await reply.read()
        if host == self.holding:
            self.held.append(call)
            await asyncio.Event().wait()
        headers["Content-Type"] = reply.content_type
        return web.Response(body=content, status=reply.status, headers=headers)
