"""What the files in infra/ say, and that they agree with each other."""

import configparser
import re
import shlex
from importlib.metadata import requires
from pathlib import Path

import typer
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from mtjudge.cli import app
from support import ROOT

INFRA = ROOT / "infra"
DOCKERFILE = (INFRA / "Dockerfile").read_text()
LAUNCHER = yaml.safe_load((INFRA / "ray-cluster.yaml").read_text())
CLAIM, JOB = yaml.safe_load_all((INFRA / "rayjob.yaml").read_text())
CLUSTER = JOB["spec"]["rayClusterSpec"]


def service():
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(INFRA / "mtjudge.service")
    return unit["Service"]


def pins(path):
    return {canonicalize_name(n): v for n, v in re.findall(r"(?m)^(\S+)==(\S+)", path.read_text())}


def run_options(line):
    """What `mtjudge run` makes of a command line, without running it."""
    program, verb, *words = shlex.split(line)
    assert (Path(program).name, verb) == ("mtjudge", "run")
    return typer.main.get_command(app).commands["run"].make_context("run", words).params


def test_every_cluster_needs_a_token_and_reports_to_nobody():
    assert LAUNCHER["auth_mode"] == CLUSTER["authOptions"]["mode"] == "token"
    starts = [LAUNCHER[f"{node}_start_ray_commands"][-1] for node in ("head", "worker")]
    for text in [*starts, DOCKERFILE]:
        assert "RAY_USAGE_STATS_ENABLED=0" in text
        assert "RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:" in text
    assert "ray_bootstrap_config.yaml" in DOCKERFILE


def test_the_image_and_the_job_are_pinned_to_one_ray():
    usual, added = pins(ROOT / "constraints.txt"), pins(INFRA / "ray-constraints.txt")
    assert CLUSTER["rayVersion"] == usual["ray"]
    assert not usual.keys() & added.keys()
    for need in map(Requirement, requires("ray")):
        if not need.marker or need.marker.evaluate({"extra": "default"}):
            assert need.specifier.contains((usual | added)[canonicalize_name(need.name)], True)


def test_only_the_head_has_the_database_and_the_keys():
    head = CLUSTER["headGroupSpec"]["template"]["spec"]
    [container] = head["containers"]
    volumes = {volume["name"]: volume for volume in head["volumes"]}
    mounted = {mount["mountPath"]: volumes[mount["name"]] for mount in container["volumeMounts"]}
    folder = Path(run_options(JOB["spec"]["entrypoint"])["db"]).parent
    assert mounted[str(folder)]["persistentVolumeClaim"]["claimName"] == CLAIM["metadata"]["name"]
    assert "secretRef" in container["envFrom"][0]
    assert not re.search("secret|volume", yaml.dump(CLUSTER["workerGroupSpecs"]))
    assert f"\nUSER {head['securityContext']['fsGroup']}:" in DOCKERFILE


def test_the_service_lets_the_driver_drain():
    unit = service()
    assert (unit["KillMode"], unit["SuccessExitStatus"]) == ("mixed", "130")
    assert Path(run_options(unit["ExecStart"])["db"]).parent.name == unit["StateDirectory"]


def test_no_value_is_pasted_into_a_script_of_the_action():
    steps = yaml.safe_load((INFRA / "action/action.yml").read_text())["runs"]["steps"]
    assert [step["name"] for step in steps if "${{" in step.get("run", "")] == []
    assert ["github.token" in str(step) for step in steps].index(True) == len(steps) - 1


def test_the_guide_shows_the_example_workflow_and_every_input():
    guide = (ROOT / "docs/guides/gate.md").read_text("utf-8")
    assert (INFRA / "action/example.yml").read_text().split("\n", 1)[1] in guide
    inputs = yaml.safe_load((INFRA / "action/action.yml").read_text())["inputs"]
    assert [name for name in inputs if f"\n| `{name}` |" not in guide] == []
