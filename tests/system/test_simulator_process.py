"""The simulator as the benchmarks start it."""

import json
import subprocess
import sys
from urllib.request import ProxyHandler, build_opener

import pytest

STANDALONE = [sys.executable, "-m", "mtjudge.simulator"]


def fetch(url, body=None):
    with build_opener(ProxyHandler({})).open(url, body, timeout=30) as response:
        return json.load(response)


def ask(url, *texts, model):
    body = {"model": model, "messages": [{"role": "user", "content": text} for text in texts]}
    reply = fetch(f"{url}/v1/chat/completions", json.dumps(body).encode())
    return reply["choices"][0]["message"]["content"]


def test_the_process_serves_any_name_and_keeps_a_ledger():
    words = [*STANDALONE, "--lifetime", "60"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            poor, fine = (ask(url, "Hi", model=name) for name in ("m00", "m39"))
            verdict = ask(url, "Say [[A]] or [[B]].", poor, fine, model="judge-1")
            ledger = fetch(f"{url}/ledger")
        finally:
            process.kill()

    assert url.startswith("http://127.0.0.1:")
    assert verdict.endswith("[[B]]")
    assert ledger["billed"] == 3
    judge = ledger["models"]["judge-1"]
    assert ledger["first_request_at"] < judge["first_request_at"] <= judge["last_reply_at"]


@pytest.mark.parametrize(("flags", "status"), [("--lifetime 0.1", 0), ("--faults 20", 2)])
def test_the_process_ends_by_itself_and_refuses_nonsense(flags, status):
    done = subprocess.run([*STANDALONE, *flags.split()], capture_output=True, timeout=60)
    assert done.returncode == status
