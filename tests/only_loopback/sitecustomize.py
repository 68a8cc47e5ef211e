"""On PYTHONPATH, this notes each host that a login asks for, and lets it reach only loopback."""

import os
import sys
from pathlib import Path


def watch(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.connect", "socket.sendto"):
        host = arguments[0] if "get" in event else arguments[1][0]
        with Path(os.environ["HOSTS_ASKED"]).open("a") as asked:
            print(host, file=asked)
        if host != "127.0.0.1":
            raise PermissionError(f"{host} is not loopback")


if any(word.endswith("login_process.py") for word in sys.orig_argv):
    sys.addaudithook(watch)
