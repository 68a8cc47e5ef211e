"""HTTP: sessions, and single attempts whose outcome is a value whatever happens."""

import gc
import io
import os
import resource
import socket
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from typing import NamedTuple

import aiohttp
from pydantic_core import to_json
from yarl import URL

from mtjudge.config.endpoints import Endpoint
from mtjudge.config.files import MEGABYTE
from mtjudge.config.value_types import Params
from mtjudge.providers.batches import RefusedError
from mtjudge.providers.clouds import signed
from mtjudge.providers.limits import Announced
from mtjudge.providers.prices import priced
from mtjudge.providers.values import Breakpoints, Failure, Message, Messages, Reply
from mtjudge.providers.wire import Wire

CONNECT_SECONDS = 30
BATCH_FILE_SECONDS = 1800
# A poll or a download may safely be repeated, and every other batch waits for it.
BATCH_SILENCE_SECONDS = 60
MAX_REPLY_BYTES = 16 * MEGABYTE
MAX_STREAM_BYTES = 64 * MEGABYTE
KEEP_ALIVE_SECONDS = 60
_OPEN_FILES = 65_536
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


class Response(NamedTuple):
    outcome: Reply | Failure
    limits: Announced | None
    seconds: float = 0
    """The time of the HTTP exchange alone, so that our queues do not count against the server."""


@contextmanager
def suited_to_many_calls() -> Iterator[None]:
    """Set the process up for thousands of calls in flight."""
    # Each call in flight is an open file, and the usual allowance is only about a thousand.
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        wanted = _OPEN_FILES if most == resource.RLIM_INFINITY else min(most, _OPEN_FILES)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(allowed, wanted), most))
    # At its usual pace the collector keeps walking over calls that are merely waiting.
    usual = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def open_session() -> aiohttp.ClientSession:
    # There is no limit here, since the driver decides how many calls are in flight.
    connector = aiohttp.TCPConnector(limit=0, socket_factory=_kept_alive)
    return aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())


async def attempt(
    session: aiohttp.ClientSession,
    wire: Wire,
    messages: Messages,
    params: Params,
    breakpoints: Breakpoints | None,
) -> Response:
    endpoint, request = wire.endpoint, wire.write(messages, params, breakpoints)
    seconds = endpoint.seconds_for(wire.output_cap(params))
    started = time.monotonic()
    most_bytes = MAX_STREAM_BYTES if request.streams else MAX_REPLY_BYTES
    body, content = to_json(request.body), bytearray()
    try:
        async with session.post(
            request.url,
            data=body,
            headers=signed(endpoint, request, body, datetime.now(UTC)),
            proxy=_proxy_for(request.url.scheme, request.url.host or ""),
            timeout=aiohttp.ClientTimeout(total=seconds, sock_connect=CONNECT_SECONDS),
            allow_redirects=False,  # The key would go along.
        ) as response:
            while len(content) <= most_bytes and (chunk := await response.content.readany()):
                content += chunk
    except (aiohttp.ClientError, OSError, ValueError) as error:
        failure = _broken(error, endpoint, seconds)
        if request.streams and content:  # What was written is billed, so it is kept.
            part = wire.read(response.status, response.headers, bytes(content))
            if isinstance(part, Reply):  # It broke only after the reply had ended.
                return Response(_priced(part, endpoint), None, time.monotonic() - started)
            cause = "broken_stream" if failure.cause == "connection" else failure.cause
            failure = replace(failure, cause=cause, billed=part.billed)
        return Response(_priced(failure, endpoint), None, time.monotonic() - started)
    if len(content) > most_bytes:
        limit = f"{most_bytes // MEGABYTE} MB"
        return Response(
            Failure("oversized", f"the reply was cut off at the limit of {limit}"), None
        )
    outcome = wire.read(response.status, response.headers, bytes(content))
    limits = wire.limits(response.headers)
    return Response(_priced(outcome, endpoint), limits, time.monotonic() - started)


def _priced(outcome: Reply | Failure, endpoint: Endpoint) -> Reply | Failure:
    if isinstance(outcome, Reply):
        return priced(outcome, endpoint, datetime.now(UTC))
    billed = outcome.billed and priced(outcome.billed, endpoint, datetime.now(UTC))
    return replace(outcome, billed=billed)


async def exchange(
    session: aiohttp.ClientSession, wire: Wire, method: str, url: URL, body: bytes | None, kind: str
) -> bytes:
    """Make one request of a batch API, whose files are large."""
    headers = {**wire.write((Message("user", ""),), {}).headers, "content-type": kind}
    silence = BATCH_SILENCE_SECONDS if body is None else None
    timeout = aiohttp.ClientTimeout(
        BATCH_FILE_SECONDS, sock_connect=CONNECT_SECONDS, sock_read=silence
    )
    try:
        async with session.request(
            method,
            url,
            data=None if body is None else io.BytesIO(body),
            headers=headers,
            proxy=_proxy_for(url.scheme, url.host or ""),
            timeout=timeout,
            allow_redirects=False,
        ) as response:
            content = await response.read()
    except (aiohttp.ClientError, OSError, ValueError) as error:
        raise RefusedError(_broken(error, wire.endpoint, silence or BATCH_FILE_SECONDS)) from None
    if credential := wire.endpoint.credential:  # Those who read a batch's results lack it.
        for secret in credential.secrets:
            content = content.replace(secret.encode(), b"[redacted]")
    if not 200 <= response.status < 300:
        failure = wire.read(response.status, response.headers, content)
        assert isinstance(failure, Failure)
        raise RefusedError(failure)
    return content


def _broken(error: Exception, endpoint: Endpoint, seconds: float) -> Failure:
    unreachable = isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError)
    if isinstance(error, TimeoutError) and not unreachable:
        return Failure("timeout", f"no reply within {seconds:g} s")
    cause = "the connection broke before the reply had ended"
    if unreachable:
        number = 0 if isinstance(error, aiohttp.ClientSSLError) else getattr(error, "errno", None)
        why = os.strerror(number) if number and number > 0 else getattr(error, "strerror", None)
        cause = f"cannot connect to {URL(endpoint.base_url).origin()}: {why or 'no answer'}"
    elif isinstance(error, aiohttp.ClientHttpProxyError | ValueError):
        cause = f"the request could not be sent: {error}"
    elif isinstance(error, aiohttp.ClientResponseError):
        cause = "the server's reply is not valid HTTP"
    return Failure("connection", endpoint.redact(cause), busy=unreachable)


def _kept_alive(address: aiohttp.AddrInfoType) -> socket.socket:
    """Routers drop a connection that is silent for minutes, as one is while a model thinks."""
    family, kind, protocol, _, _ = address
    made = socket.socket(family, kind, protocol)
    made.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name in ("TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL"):  # Each system has two of these.
        if hasattr(socket, name):
            made.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), KEEP_ALIVE_SECONDS)
    return made


@cache
def _proxy_for(scheme: str, host: str) -> str | None:
    """Read HTTPS_PROXY and the like. aiohttp's own lookup costs a thread switch for each call."""
    if host in ("localhost", "127.0.0.1", "::1") or urllib.request.proxy_bypass(host):
        return None
    return urllib.request.getproxies().get(scheme)
