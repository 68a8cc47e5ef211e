"""The ways in which a call fails for no fault of the caller's. None is billed, and none lasts."""

import socket
import struct
from collections.abc import Callable

from aiohttp import web

from mtjudge.simulator.protocols import write_error

_HALF_A_REPLY = (
    b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: 900\r\n\r\n"
    b'{"model": "simulated", "usa'
)


def _server_error(api: str, _: web.Request) -> web.Response:
    return web.json_response(write_error(api, 500, "A simulated server error."), status=500)


def _overloaded(api: str, _: web.Request) -> web.Response:
    status = 529 if api == "anthropic" else 503
    return web.json_response(write_error(api, status, "A simulated overload."), status=status)


def _proxy_page(api: str, _: web.Request) -> web.Response:
    page = "<html><body>A simulated proxy lost its upstream.</body></html>"
    return web.Response(status=502, text=page, content_type="text/html")


def _error_in_200(api: str, _: web.Request) -> web.Response:
    body = write_error(api, 500, "A simulated error after the status line.")
    if api == "openai":  # Routers in front of this protocol put the real status here.
        body["error"]["code"] = 500
    return web.json_response(body)


def _reset(api: str, request: web.Request) -> web.Response:
    if request.transport:
        # With no time to linger, closing sends a reset and not an orderly end.
        connection = request.transport.get_extra_info("socket")
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        request.transport.abort()
    return web.Response()


def _cut_body(api: str, request: web.Request) -> web.Response:
    if request.transport:
        request.transport.write(_HALF_A_REPLY)
        request.transport.close()
    return web.Response()


FAULTS: tuple[Callable[[str, web.Request], web.Response], ...] = (
    _server_error,
    _overloaded,
    _proxy_page,
    _error_in_200,
    _reset,
    _cut_body,
)
