"""What the drivers share. They run in the peers' environments, in the job's folder."""

import argparse
import json
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

JUDGE = "judge"
SAMPLING = {"temperature": 0, "max_tokens": 2048}
_LOOPBACK = ("127.0.0.1", "::1", "localhost", None)


def begin() -> tuple[argparse.Namespace, dict[str, Any]]:
    """Read the job. Call this before importing the peer, since some go online as they load."""
    sys.addaudithook(_keep_to_loopback)
    parser = argparse.ArgumentParser()
    parser.add_argument("base_url")
    parser.add_argument("in_flight", type=lambda text: int(text) or None)
    parser.add_argument("--unlimited", action="store_true")
    return parser.parse_args(), json.loads(Path("job.json").read_text())


def end(replies: Iterable[str]) -> None:
    verdicts = sum(bool(re.search(r"\[\[[ABC]]]", reply)) for reply in replies)
    Path("verdicts.txt").write_text(str(verdicts))


def _keep_to_loopback(event: str, arguments: tuple[Any, ...]) -> None:
    """Refuse outside connections, in case a peer has some that its driver does not turn off."""
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if (host.decode() if isinstance(host, bytes) else host) not in _LOOPBACK:
        print(f"Kept from reaching {host}", file=sys.stderr)
        raise PermissionError(f"The benchmark allows only loopback, not {host}")
