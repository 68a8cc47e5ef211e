"""The routes that a release served are still served."""

import json
import subprocess
import urllib.error
import urllib.request

from support import RELEASE, command

PUBLIC = json.loads((RELEASE / "surface.json").read_text())


def test_every_route_is_served(old):
    def status(route):
        method, path = route.split()
        url = address.replace("/?", f"{path}?")
        body, headers = b"{}" if method == "POST" else None, {"Content-Type": "application/json"}
        try:
            return urllib.request.urlopen(urllib.request.Request(url, body, headers)).status
        except urllib.error.HTTPError as error:
            return error.code

    with subprocess.Popen(command("serve", "--db", old.path), stdout=subprocess.PIPE) as server:
        try:
            address = server.stdout.readline().decode().strip()
            assert {status(route) for route in PUBLIC["routes"]} == {200, 400}
            assert status("GET /nonsense") == 404
        finally:
            server.terminate()
