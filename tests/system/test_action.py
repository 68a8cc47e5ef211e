"""The GitHub Action's own steps, in scratch repositories, against stand-ins for GitHub."""

import os
import shlex
import shutil
import site
import subprocess
import venv
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from typer.main import get_command

from actions import ACTION, BOT, FOLDER, REPOSITORY, Runner, comments_api
from mtjudge.cli import app
from support import ROOT

SWEEP = "a $(touch b) sweep.yaml"
SLOW = ("install", "report")
"""The steps that only the first job runs."""


def git(folder, *words):
    command = ["git", "-C", folder, "-c", "user.name=Ann", "-c", "user.email=ann@example.com"]
    return subprocess.check_output([*command, *words], text=True).strip()


def commit(folder):
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message", "A change")
    return git(folder, "rev-parse", "HEAD")


def publish_mtjudge(folder):
    """Make a repository of the source as it is now, with the tag v1."""
    for name in ("pipeline", "sql"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    git(folder, "init", "--quiet")
    commit(folder)
    git(folder, "tag", "v1")


def python_without_mtjudge(folder):
    """Return the environment of a Python that borrows this one's packages, and downloads none."""
    venv.create(folder, symlinks=True)
    [packages] = folder.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    return {
        "PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(ROOT / "tests/without_pandas"),
        "PYTHONDONTWRITEBYTECODE": "",
        **dict.fromkeys(["PIP_NO_DEPS", "PIP_NO_INDEX", "PIP_IGNORE_INSTALLED"], "1"),
        # For these two, pip takes 0 to mean without.
        **dict.fromkeys(["PIP_NO_BUILD_ISOLATION", "PIP_COMPILE"], "0"),
    }


class Project:
    """A repository whose sweep is gated, with pull request 7 from the branch `change`."""

    def __init__(self, lab, api):
        self.lab, self.origin = lab, lab.folder / REPOSITORY
        self.runner = Runner(lab.folder, api)
        self.env = python_without_mtjudge(lab.folder / "python")
        self.origin.mkdir(parents=True)
        git(self.origin, "init", "--quiet", "--initial-branch", "main")
        lab.many_questions(12)
        shutil.copy(lab.folder / "small.jsonl", self.origin)
        self.opened_at = self.push("fair")
        git(self.origin, "branch", "change")
        (self.origin / "later.txt").write_text("Main has moved on.")
        self.base = commit(self.origin)
        git(self.origin, "switch", "--quiet", "change")

    def push(self, model):
        keys = self.lab.keys(models=[{"name": "bot", "model": f"sim-openai/{model}"}])
        keys["providers"]["sim-openai"]["api_key_env"] = "SHOP_API_KEY"
        (self.origin / SWEEP).write_text(yaml.safe_dump(keys))
        self.head = commit(self.origin)
        return self.head

    def pull_request(self, source=REPOSITORY, event_name="pull_request", **options):
        git(self.origin, "switch", "--quiet", "--force-create", "merge", "main")
        git(self.origin, "merge", "--quiet", "--no-ff", "--no-edit", "change")
        git(self.origin, "switch", "--quiet", "change")
        head = {"sha": self.head, "repo": {"full_name": source}}
        event = {"pull_request": {"number": 7, "base": {"sha": self.opened_at}, "head": head}}
        return self.job("merge", event_name, event, is_fork=source != REPOSITORY, **options)

    def job(self, ref, event_name, event, is_fork=False, skip=SLOW, **inputs):
        workspace = self.lab.folder / "workspace"
        shutil.rmtree(workspace, ignore_errors=True)
        git(self.lab.folder, "clone", "-q", "--depth=1", "-b", ref, self.origin.as_uri(), workspace)
        github = {
            "ref": ref,
            "sha": git(workspace, "rev-parse", "HEAD"),
            "event_name": event_name,
            "event": event,
            "token": "read" if is_fork else "write",
            "action_repository": "tools/mtjudge",
            "action_ref": "v1",
        }
        inputs = {"sweep": SWEEP, "flags": "--workers\n0"} | inputs
        env = self.env | {"SHOP_API_KEY": "" if is_fork else "the-key-of-the-shop"}
        before = len(self.lab.simulator.bills)
        job = self.runner.run(workspace, github, inputs, env, skip)
        job.paid = {bill.prompt.model for bill in self.lab.simulator.bills[before:]}
        assert git(workspace, "status", "--porcelain") == ""
        return job


def test_the_life_of_a_pull_request(lab):
    publish_mtjudge(lab.folder / "tools/mtjudge")
    comments = [{"id": n, "user": BOT, "body": f"<!-- mtjudge-{n} -->\n"} for n in range(100)]
    with comments_api(comments) as api:
        project = Project(lab, api)

        worse = project.push("weak")
        first = project.pull_request(skip=())
        assert (first.status, first.paid) == (100, {"fair", "weak", "judge"}), first.log
        [record] = lab.folder.glob("python/lib/*/site-packages/mtjudge-*/direct_url.json")
        assert '"requested_revision": "v1"' in record.read_text()
        marker, text = comments[100]["body"].split("\n", 1)
        assert text == first.summary
        assert text.startswith(first.attached["comment.md"])
        assert all(part in text for part in ("gate fails", project.base[:7], worse, api))
        assert ElementTree.fromstring(first.attached["junit.xml"]).get("failures") != "0"
        assert "<html" in first.attached["report.html"]

        comments[0] |= {"user": {"login": "bob"}, "body": f"{marker}\nA copy."}
        comments[1] |= {"body": f"Another sweep's model said:\n{marker}\n"}
        project.push("good")
        second = project.pull_request()
        assert (second.status, second.paid) == (0, {"good", "judge"}), second.log
        assert [each["body"] for each in comments[100:]] == [f"{marker}\n{second.summary}"]
        assert "gate passes" in second.summary

        project.push("extra")
        fork = project.pull_request("stranger/bot")
        assert (fork.status, fork.paid) == (2, set()), fork.log
        assert "Set SHOP_API_KEY" in fork.log
        assert "::warning::The comment was not posted (HTTP Error 403" in fork.log
        assert "no verdict" in fork.summary
        assert "no secrets to a pull request from a fork" in fork.summary

        # A job that stops before the gate takes down the earlier pass.
        assert "gate passes" in comments[100]["body"]
        refused = project.pull_request(event_name="pull_request_target")
        assert (refused.status, len(comments)) == (2, 101)
        assert "no verdict" in comments[100]["body"]


def test_without_a_pull_request_there_is_no_base_and_no_comment(lab):
    """A script stands in for mtjudge here, and the real commands read its arguments."""
    comments = []
    with comments_api(comments) as api:
        project = Project(lab, api)
        script = lab.folder / "python/bin/mtjudge"
        script.write_text(
            f'#!/bin/bash\necho "${{@@Q}}" >>{lab.folder}/calls\n[[ $1 == accept ]] || exit 101\n'
        )
        script.chmod(0o755)
        job = project.job("main", "workflow_dispatch", {}, accept="my bot")
    accept, gate = (
        get_command(app).commands[name].make_context(name, words).params
        for name, *words in map(shlex.split, Path("calls").read_text().splitlines())
    )
    assert (accept["model"], accept["by"]) == ("my bot", "ann")
    assert (str(gate["sweep"]), gate["base_ref"], gate["workers"]) == (SWEEP, None, 0)
    assert (job.status, comments) == (101, [])
    assert "exit status 101" in job.summary


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
def test_actionlint_passes():
    """It reads only workflows, so the Action's steps are made into one. It also runs shellcheck."""
    git(".", "init", "--quiet")
    shutil.copytree(FOLDER, "action")
    workflows = Path(".github/workflows")
    workflows.mkdir(parents=True)
    example = (FOLDER / "example.yml").read_text()
    (workflows / "example.yml").write_text(example)
    # Only with a local Action does it check the inputs and action.yml's own keys.
    local = example.replace("OWNER/mtjudge/infra/action@main", "./action")
    assert local != example
    (workflows / "local.yml").write_text(local)
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    steps = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"gate": job}}
    (workflows / "steps.yml").write_text(yaml.safe_dump(steps))
    done = subprocess.run(["actionlint"], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
