"""The architecture page's recipe for a wire protocol takes one file and one line."""

import json
import re
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from support import ROOT, cli


class ToyServer(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.send_response(200 if self.path == "/say" else 404)
        self.end_headers()
        self.wfile.write(json.dumps({"text": asked["said"][-1].upper()}).encode())


def test_the_toy_protocol_answers_a_sweep(lab, monkeypatch):
    package = shutil.copytree(ROOT / "pipeline/mtjudge", lab.folder / "site/mtjudge")
    shutil.copytree(ROOT / "sql", package / "sql")
    page = (ROOT / "docs/architecture.md").read_text()
    (package / "providers/toy.py").write_text(re.search(r"(?s)```python\n(.*?)```", page)[1])
    schema = package / "config/schema.py"
    schema.write_text(schema.read_text().replace("Api = Literal[", 'Api = Literal["toy", '))
    monkeypatch.setenv("PYTHONPATH", str(package.parent))
    lab.one_question("Say it.")

    with HTTPServer(("127.0.0.1", 0), ToyServer) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        own = {"own": {"api": "toy", "base_url": f"http://127.0.0.1:{server.server_port}"}}
        file = lab.file(providers=lab.simulator.providers() | own, models=["own/echo"])
        done = cli("run", file, "--workers", 0)
        server.shutdown()

    assert done.returncode == 0, done.stderr
    assert lab.sql("select model, text from answers") == [("echo", "SAY IT.")]
