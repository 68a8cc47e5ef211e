"""A web service of the test's own, which keeps every request."""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import NamedTuple


class Request(NamedTuple):
    path: str
    headers: dict
    body: object
    host: str


@contextmanager
def serving(respond, listener=None):
    """`respond` gives a request's status and JSON. By default it listens on loopback."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            request = Request(self.path, dict(self.headers), body, self.client_address[0])
            requests.append(request)
            status, reply = respond(request)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if listener:
            server.socket.close()
            server.socket = listener
        server.socket.listen(128)
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield "http://{}:{}".format(*server.socket.getsockname()), requests
        finally:
            server.shutdown()
