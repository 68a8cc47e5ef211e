"""One HTTP attempt. Whatever happens, the outcome is a value."""

import json
import urllib.request
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache

import aiohttp

from mtjudge.config.endpoints import Endpoint
from mtjudge.config.schema import Params
from mtjudge.providers import read_response, write_request
from mtjudge.providers.prices import priced
from mtjudge.providers.values import Failure, Messages, Reply

CONNECT_SECONDS = 30


def open_session() -> aiohttp.ClientSession:
    # No limit here: the driver decides how many calls are in flight.
    connector = aiohttp.TCPConnector(limit=0)
    return aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())


async def attempt(
    session: aiohttp.ClientSession, endpoint: Endpoint, messages: Messages, params: Params
) -> Reply | Failure:
    request = write_request(endpoint, messages, params)
    try:
        async with session.post(
            request.url,
            data=json.dumps(request.body).encode(),
            headers=request.headers,
            proxy=_proxy_for(request.url.scheme, request.url.host or ""),
            timeout=aiohttp.ClientTimeout(total=endpoint.timeout, sock_connect=CONNECT_SECONDS),
            allow_redirects=False,  # The key would go along.
        ) as response:
            content = await response.read()
    except aiohttp.ConnectionTimeoutError:
        return Failure("connection", f"could not connect within {CONNECT_SECONDS} s")
    except TimeoutError:
        return Failure("timeout", f"no reply within {endpoint.timeout:g} s")
    except (aiohttp.ClientError, OSError, ValueError) as error:
        return Failure("connection", endpoint.redact(f"{type(error).__name__}: {error}"))
    outcome = read_response(endpoint, response.status, response.headers, content)
    if isinstance(outcome, Reply):
        return priced(outcome, endpoint, datetime.now(UTC))
    if outcome.billed:
        return replace(outcome, billed=priced(outcome.billed, endpoint, datetime.now(UTC)))
    return outcome


@cache
def _proxy_for(scheme: str, host: str) -> str | None:
    """From HTTPS_PROXY and its kin. aiohttp's own lookup costs a thread switch for every call."""
    if host in ("localhost", "127.0.0.1", "::1") or urllib.request.proxy_bypass(host):
        return None
    return urllib.request.getproxies().get(scheme)
