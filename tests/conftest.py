import gc
import gzip
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import settings

import mtjudge
from mtjudge.simulator import SimulatedModel, Simulator
from mtjudge.store import connections, instances
from mtjudge.timing import TIMING
from support import QUICK, RELEASE, ROOT, Lab

settings.register_profile(
    "seeded", derandomize=True, max_examples=150, deadline=None, database=None
)
settings.load_profile("seeded")

CLOUDS = "AWS|AZURE|GOOGLE|CLOUDSDK|CLOUD_ML|ANTHROPIC_VERTEX|IDENTITY|MSI"
# With these the clouds' libraries find no login of the developer's, and ask no metadata address.
NO_LOGINS = {
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "AWS_EC2_METADATA_DISABLED": "true",
    "AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential",
    "CLOUDSDK_CONFIG": os.devnull,
    "NO_GCE_CHECK": "true",
}


def pytest_xdist_auto_num_workers():
    """More than the cores, since some tests mostly wait."""
    return os.cpu_count() + 2


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test's folder is its tier, and gives it that mark."""
    for item in items:
        item.add_marker(item.path.relative_to(Path(__file__).parent).parts[0])
    # The longest tests go first, so that no core is idle at the end.
    items.sort(key=lambda i: (i.path.stem != "test_tutorial", not i.get_closest_marker("system")))
    gc.freeze()  # Else every collection of garbage walks all that the tests have imported.
    gc.set_threshold(50_000)


@pytest.fixture(scope="session", autouse=True)
def usual_allocator():
    """`make test` preloads a faster one, but the processes that tests start run as a user's do."""
    os.environ.pop("LD_PRELOAD", None)
    os.environ.pop("MALLOC_CONF", None)


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    path = tmp_path_factory.mktemp("empty") / "results.duckdb"
    connections.open_to_write(path).close()
    return path


@pytest.fixture(scope="session", autouse=True)
def new_databases_start_as_copies(empty_database):
    """Making the views takes longer than most tests do. A process that a test starts makes them."""
    attach = instances._attach

    def attach_a_copy(connection, path, option):
        if not path.exists():
            with suppress(OSError):  # DuckDB then meets the same error.
                shutil.copyfile(empty_database, path)
        attach(connection, path, option)

    with patch.object(instances, "_attach", attach_a_copy):
        yield


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the developer's keys, servers, .env or database, or waits for long."""
    for name in list(os.environ):
        if re.search(rf"_API_KEY$|_BASE_URL$|^({CLOUDS})_|^MTJUDGE_DB$|^FORCE_COLOR$", name):
            monkeypatch.delenv(name)
    for name, value in NO_LOGINS.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests/without_pandas"), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    token = TIMING.set(QUICK)
    yield
    TIMING.reset(token)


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
def lab(simulator, tmp_path, empty_database):
    """Its database exists from the start, so the processes that a test starts have it too."""
    shutil.copyfile(empty_database, tmp_path / "results.duckdb")
    return Lab(simulator, tmp_path)


@pytest.fixture
def old(tmp_path, simulator, monkeypatch):
    """The database of format 1, with its sweeps beside it."""
    shutil.copytree(RELEASE, tmp_path, dirs_exist_ok=True)
    Path("old.duckdb").write_bytes(gzip.decompress(Path("results.duckdb.gz").read_bytes()))
    monkeypatch.setenv("SIMULATOR", simulator.url)
    return mtjudge.connect("old.duckdb")


@pytest.fixture
def clouds(simulator, tmp_path, tmp_path_factory, monkeypatch):
    """The clouds' stand-ins, which only `.env` names. A login that asks another host fails."""
    from clouds import Clouds

    private = tmp_path_factory.mktemp("private")
    (asked := private / "hosts").touch()
    monkeypatch.setenv("HOSTS_ASKED", str(asked))
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests/only_loopback"), prepend=os.pathsep)
    monkeypatch.setenv("AZURE_TOKEN_CREDENTIALS", "ManagedIdentityCredential")
    simulator.unlisted = lambda _: SimulatedModel(6)
    with Clouds(simulator) as running:
        running.write_dotenv(tmp_path, private)
        yield running
    hosts = {*asked.read_text().split()}
    assert hosts == {"127.0.0.1"} if running.asked_for else not hosts
