"""The files in infra/, checked by the tools that read them."""

import re
import shutil
import subprocess
import sys

import pytest
import yaml

from support import ROOT

INFRA = ROOT / "infra"
DOCKERFILE = (INFRA / "Dockerfile").read_text()
LAUNCHER = yaml.safe_load((INFRA / "ray-cluster.yaml").read_text())
COPIED = [path for line in re.findall(r"(?m)^COPY (.*) \S+$", DOCKERFILE) for path in line.split()]


def test_the_cluster_file_fits_the_schema_of_ray():
    # In a process of its own, since importing Ray fixes settings that other tests make.
    script = (
        "import sys, yaml; from ray.autoscaler._private import util;"
        "util.validate_config(util.prepare_config(yaml.safe_load(sys.stdin)))"
    )
    subprocess.run([sys.executable, "-c", script], input=yaml.dump(LAUNCHER), text=True, check=True)


def test_the_files_that_reach_a_node_are_enough_to_build_from(tmp_path):
    lines = (ROOT / ".dockerignore").read_text().split("\n")
    let_through = [line[1:] for line in lines if line.startswith("!")]
    assert sorted(COPIED) == sorted(let_through) == sorted(LAUNCHER["file_mounts"].values())
    for source in map(ROOT.joinpath, COPIED):
        (shutil.copytree if source.is_dir() else shutil.copy)(source, tmp_path / source.name)
    subprocess.run([sys.executable, "-m", "hatchling", "build", "--target", "wheel"], check=True)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_systemd_accepts_the_units(tmp_path):
    units = [tmp_path / "mtjudge.service", tmp_path / "mtjudge.timer"]
    for unit in units:
        # The program must exist.
        unit.write_text((INFRA / unit.name).read_text().replace("/opt/mtjudge", sys.prefix))
    done = subprocess.run(
        ["systemd-analyze", "verify", *units], capture_output=True, text=True, check=True
    )
    assert "mtjudge" not in done.stderr  # A misspelt key draws only a warning.
