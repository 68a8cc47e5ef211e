"""Stand-ins for GitHub: its API of comments on loopback, and a runner of composite Actions."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count
from pathlib import Path
from threading import Thread
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import yaml

from support import ROOT

FOLDER = ROOT / "infra/action"
ACTION = yaml.safe_load((FOLDER / "action.yml").read_text())
BOT = {"login": "github-actions[bot]"}
REPOSITORY = "shop/bot"


@contextmanager
def comments_api(comments):
    """Serve the comments of pull request 7. The token `write` may change them."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            url = urlsplit(self.path)
            route = f"{self.command} {url.path.removeprefix(f'/repos/{REPOSITORY}/issues/')}"
            if route == "GET 7/comments":
                query = {"page": 1, "per_page": 30} | dict(parse_qsl(url.query))
                size, page = min(100, int(query["per_page"])), int(query["page"])
                return 200, comments[size * (page - 1) : size * page]
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))["body"]
            if self.headers["authorization"] != "Bearer write":
                return 403, {"message": "Resource not accessible by integration"}
            if route == "POST 7/comments":
                comments.append({"id": len(comments), "user": BOT, "body": body})
                return 201, comments[-1]
            comment = comments[int(route.removeprefix("PATCH comments/"))]
            comment["body"] = body
            return 200, comment

        def do_GET(self):
            status, reply = self.respond()
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        do_POST = do_PATCH = do_GET

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class Runner:
    """Runs the Action's steps. As on GitHub, a cache belongs to a ref and is never replaced."""

    def __init__(self, folder, api):
        self.folder, self.api = folder, api
        self.caches, self.run_ids = {}, count(1)

    def run(self, workspace, github, inputs, env, skip=()):
        """`github` is the context of that name, and `skip` has the ids of steps to leave out."""
        temp = self.folder / "temp"
        shutil.rmtree(temp, ignore_errors=True)
        temp.mkdir()
        (temp / "event").write_text(json.dumps(github["event"]))
        job = SimpleNamespace(status=0, log="", attached={}, ref=github["ref"])
        inputs = {name: each["default"] for name, each in ACTION["inputs"].items()} | inputs
        context = {"github": github, "inputs": inputs, "steps": {}}
        env = env | {
            "RUNNER_TEMP": temp,
            "GITHUB_ACTION_PATH": FOLDER,
            "GITHUB_ACTOR": "ann",
            "GITHUB_API_URL": self.api,
            "GITHUB_EVENT_NAME": github["event_name"],
            "GITHUB_EVENT_PATH": temp / "event",
            "GITHUB_OUTPUT": temp / "output",
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_RUN_ATTEMPT": "1",
            "GITHUB_RUN_ID": str(next(self.run_ids)),
            "GITHUB_SERVER_URL": self.folder.as_uri(),
            "GITHUB_SHA": github["sha"],
            "GITHUB_STEP_SUMMARY": temp / "summary",
        }
        for step in ACTION["runs"]["steps"]:
            if step.get("id") in skip or not _should_run(step, job, context):
                continue
            if "uses" in step:
                use = getattr(self, re.search(r"(\w+)@", step["uses"])[1])
                outputs = use(job, _filled(step["with"], context))
            else:
                outputs = _run_script(step, job, workspace, env | _filled(step["env"], context))
            context["steps"][step.get("id")] = {"outputs": outputs or {}}
        job.summary = (temp / "summary").read_text()
        return job

    def restore(self, job, given):
        for (ref, path, key), copy in reversed(self.caches.items()):
            if (ref, path) == (job.ref, given["path"]) and key.startswith(given["restore-keys"]):
                shutil.copytree(copy, path, dirs_exist_ok=True)
                return

    def save(self, job, given):
        copy = shutil.copytree(given["path"], Path(tempfile.mkdtemp(dir=self.folder), "cache"))
        self.caches.setdefault((job.ref, given["path"], given["key"]), copy)

    def artifact(self, job, given):
        job.attached = {path.name: path.read_text() for path in Path(given["path"]).iterdir()}
        return {"artifact-url": f"{self.api}/{given['name']}"} if job.attached else {}


def _run_script(step, job, workspace, env):
    env["GITHUB_OUTPUT"].write_text("")
    done = subprocess.run(
        ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
        cwd=workspace,
        env=os.environ | env,
        capture_output=True,
        text=True,
        check=False,
    )
    job.log += done.stdout + done.stderr
    if not step.get("continue-on-error"):
        job.status = job.status or done.returncode
    return dict(line.split("=", 1) for line in env["GITHUB_OUTPUT"].read_text().splitlines())


def _should_run(step, job, context):
    terms = step.get("if", "success()").strip("${} ").split(" && ")
    known = {"success()": not job.status, "always()": True, "!cancelled()": True}
    return all(known[term] if "(" in term else _value(term, context) for term in terms)


def _filled(values, context):
    def fill(found):
        return next(filter(None, (_value(name, context) for name in found[1].split(" || "))), "")

    return {name: re.sub(r"\$\{\{ (.*?) \}\}", fill, text) for name, text in values.items()}


def _value(name, context):
    for key in name.split("."):
        context = context.get(key, {})
    return context or ""
