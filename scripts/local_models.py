"""Sweep a few MT-Bench questions through two small real models, served by `transformers serve`."""

import argparse
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml
from local_features import try_features

import mtjudge

SWEEP = Path(__file__).parents[1] / "configs" / "local.yaml"
DATABASE = "local.duckdb"
START_SECONDS = 300
RESULTS_MISSING = 3


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def wait_until_listening(server: subprocess.Popen[bytes], port: int, log: Path) -> None:
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.5)
    sys.exit(f"`transformers serve` did not start:\n{log.read_text()}")


def sweep(questions: int, folder: Path) -> list[str]:
    """Run the sweep, then try the features, and return a line on each of those."""
    port, log, file = free_port(), folder / "server.log", folder / SWEEP.name
    settings = yaml.safe_load(SWEEP.read_text())
    settings["questions"]["limit"] = questions
    url = settings["providers"]["local"]["base_url"] = f"http://127.0.0.1:{port}/v1"
    file.write_text(yaml.safe_dump(settings))
    serve = [str(Path(sys.executable).with_name("transformers")), "serve", "--device", "cpu"]
    serve += ["--dtype", "float32", "--host", "127.0.0.1", "--port", str(port)]
    environment = os.environ | {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1"}
    with (
        log.open("wb") as output,
        subprocess.Popen(serve, stdout=output, stderr=output, env=environment) as server,
    ):
        try:
            wait_until_listening(server, port, log)
            command = [sys.executable, "-m", "mtjudge", "run", str(file), "--db", DATABASE]
            exit_status = subprocess.run(command, check=False).returncode
            if exit_status not in (0, RESULTS_MISSING):
                sys.exit(exit_status)
            print("\nTrying tools, JSON and log-probabilities ...", flush=True)
            model = settings["judges"][0]["model"].removeprefix("local/")
            return try_features(url, model, folder)
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--questions", type=int, default=4)
    with tempfile.TemporaryDirectory() as folder:
        print(*sweep(parser.parse_args().questions, Path(folder)), sep="\n")
    print(
        "`transformers serve` ignores schemas and gives no log-probabilities. To try a server "
        "that has\nboth, such as llama.cpp's: python scripts/local_features.py URL MODEL"
    )
    # A judge this small may give no verdict. Every other failure is a real one.
    rows = mtjudge.connect(DATABASE).status()
    failures = [failure for row in rows for failure in row["failures"]]
    if any(failure["status"] not in ("unparsed", "empty") for failure in failures):
        sys.exit("The sweep failed for another reason than the judge's size; see above.")
    [judge] = [row for row in rows if row["role"] == "judge"]
    print(
        f"\nThe judge gave no usable verdict in {judge['missing']} of {judge['wanted']} replies. "
        "It is far too small to judge:\nthis run shows that real models work end to end, "
        f"not which is better. The answers are in {DATABASE}."
    )


if __name__ == "__main__":
    main()
