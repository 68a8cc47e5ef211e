import gzip
import os
import re
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

import mtjudge
from mtjudge.engine import rounds
from mtjudge.engine.batch import recovery
from mtjudge.engine.limits import health
from mtjudge.engine.live import retries
from mtjudge.simulator import SimulatedModel, Simulator
from mtjudge.store import connections
from support import RELEASE, Lab

settings.register_profile(
    "seeded", derandomize=True, max_examples=150, deadline=None, database=None
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test's folder is its tier, and gives it that mark."""
    for item in items:
        item.add_marker(item.path.relative_to(Path(__file__).parent).parts[0])


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    path = tmp_path_factory.mktemp("empty") / "results.duckdb"
    connections.open_to_write(path).close()
    return path


@pytest.fixture(autouse=True)
def quick_start(empty_database, monkeypatch):
    """Making the views takes longer than most tests do, so a new database starts as a copy."""
    connect = connections._connect

    def from_a_copy(path, read_only):
        if path.name == empty_database.name and path.parent.is_dir() and not path.exists():
            shutil.copyfile(empty_database, path)
        return connect(path, read_only)

    monkeypatch.setattr(connections, "_connect", from_a_copy)


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the developer's keys, servers, .env or database."""
    for name in list(os.environ):
        if re.search(r"_API_KEY$|_BASE_URL$|^AZURE_OPENAI|^MTJUDGE_DB$|^FORCE_COLOR$", name):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(retries, "LONGEST_BACKOFF_SECONDS", 0.02)
    monkeypatch.setattr(rounds, "FIRST_POLL_SECONDS", 0.01)
    monkeypatch.setattr(recovery, "GRACE_SECONDS", 0.1)
    monkeypatch.setattr(health, "GRACE_SECONDS", {False: 1, True: 1})
    monkeypatch.setattr(health, "LONGEST_PROBE_SECONDS", 0.1)


@pytest.fixture
def data():
    folder = Path(os.environ.get("MTJUDGE_DATA", ""))
    if not (folder / "mt_bench/question.jsonl").is_file():
        pytest.skip("needs the public data: set MTJUDGE_DATA")
    return folder


@pytest.fixture
def simulator():
    qualities = {"weak": 3, "fair": 5.5, "good": 8, "extra": 7, "judge": None, "judge2": None}
    with Simulator({name: SimulatedModel(q) for name, q in qualities.items()}) as running:
        yield running


@pytest.fixture
def lab(simulator, tmp_path):
    return Lab(simulator, tmp_path)


@pytest.fixture
def old(tmp_path, simulator, monkeypatch):
    """The database of format 1, with its sweeps beside it."""
    shutil.copytree(RELEASE, tmp_path, dirs_exist_ok=True)
    Path("old.duckdb").write_bytes(gzip.decompress(Path("results.duckdb.gz").read_bytes()))
    monkeypatch.setenv("SIMULATOR", simulator.url)
    return mtjudge.connect("old.duckdb")
