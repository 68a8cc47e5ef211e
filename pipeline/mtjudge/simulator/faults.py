"""The ways in which a call fails for no fault of the caller's. None is billed, and none lasts."""

import random
import socket
import struct

from aiohttp import web

from mtjudge.simulator.protocols import OPENAI_APIS, RefusalError

_KINDS = "server error", "overload", "proxy page", "error in a 200", "reset", "cut body"
_HALF_A_REPLY = (
    b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: 900\r\n\r\n"
    b'{"model": "simulated", "usa'
)


def fail(api: str, request: web.Request, rng: random.Random) -> web.Response:
    match rng.choice(_KINDS):
        case "server error":
            return RefusalError(500, "A simulated server error.").response(api)
        case "overload":
            status = 529 if api == "anthropic" else 503
            return RefusalError(status, "A simulated overload.").response(api)
        case "proxy page":
            page = "<html><body>A simulated proxy lost its upstream.</body></html>"
            return web.Response(status=502, text=page, content_type="text/html")
        case "error in a 200":
            body = RefusalError(500, "A simulated error after the status line.").body(api)
            if api in OPENAI_APIS:  # Routers in front of this protocol put the real status here.
                body["error"]["code"] = 500
            return web.json_response(body)
        case "reset" if request.transport:
            # With no time to linger, closing sends a reset and not an orderly end.
            connection = request.transport.get_extra_info("socket")
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            request.transport.abort()
        case "cut body" if request.transport:
            request.transport.write(_HALF_A_REPLY)
            request.transport.close()
    return web.Response()
