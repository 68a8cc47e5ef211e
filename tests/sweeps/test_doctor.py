import json
import platform
from pathlib import Path

import mtjudge
from mtjudge.simulator import Completion, Limits, SimulatedModel
from services import serving
from support import PRICES, invoke

TOOL = {"type": "function", "function": {"name": "add", "parameters": {"type": "object"}}}


def test_each_distinct_caller_gets_one_small_call_and_nothing_is_stored(lab):
    lab.simulator.models["weak"] = SimulatedModel(3, ("temperature",), limits=Limits(rpm=6000))
    Path("bot.py").write_text("def answer(messages):\n    return 'Four.'\n")
    models = [
        {"name": "brief", "model": "sim-openai/weak", "system": "Be brief."},
        {"name": "kind", "model": "sim-openai/weak", "system": "Be kind."},
        {"model": "sim-gemini/good", "tools": [TOOL], "params": {"top_p": 0.5}, "tier": "flex"},
        {"name": "bot", "python": "bot.py:answer"},
        {"name": "stored"},
    ]
    judges = [
        {"model": "sim-anthropic/judge", "output": "json", "criteria": ["It is right."]},
        {"model": "sim-responses/judge2", "output": "logprobs"},
        {"name": "exact", "check": "contains", "value": "4"},
    ]
    file = lab.file(
        models=models, judges=judges, prices=PRICES | {"sim-responses": PRICES["sim-openai"]}
    )
    result = invoke("doctor", file, "--db", "none.duckdb", "--format", "json")

    assert result.exit_code == 0
    assert not Path("none.duckdb").exists()
    rows = {row["name"]: row for row in json.loads(result.stdout)}
    assert [*rows] == ["brief", "kind", "good", "bot", "judge", "judge2"]
    caps = {bill.prompt.model: bill.prompt.cap for bill in lab.simulator.bills}
    assert caps == {"weak": 32, "good": 32, "judge": 256, "judge2": 256}
    assert len(lab.simulator.bills) == 4
    assert [*lab.sent("good")[0].tools] == ["add"]
    assert lab.sent("judge")[0].schema
    expected = {"served_model": "weak", "requests_per_minute": 6000, "refused": ["temperature"]}
    expected |= {"input_price": 3, "output_price": 15, "python_version": platform.python_version()}
    assert rows["brief"].items() >= expected.items()
    assert (rows["good"]["tier"], rows["brief"]["tier"]) == ("flex", None)
    spent = sum(row["cost_usd"] or 0 for row in rows.values())
    assert abs(spent - lab.spent()) < 1e-9
    assert float(result.stderr.partition("5 tiny calls, at most $")[2].split()[0]) >= spent

    part = "--only", "good", "--skip", "judge*", "--skip", "exact"
    capped = invoke("doctor", file, *part, "--budget", 0)
    assert (capped.exit_code, "0 of 1 work" in capped.stdout) == (4, True)
    assert len(lab.simulator.bills) == 4


def test_every_fault_is_a_row_and_no_secret_is_shown(lab, monkeypatch):
    def echo(request):
        said = f"{Path.home()}/models: sk-pro****wxyz in {request.path} {request.headers}"
        return 401, {"error": {"message": said}}

    monkeypatch.setenv("HOME", str(lab.folder / "planted-home"))
    monkeypatch.setenv("LAB_KEY", "planted-key-123456")
    monkeypatch.setenv("BOT_TOKEN", "planted-token-123456")
    Path("bot.py").write_text("import os\nraise OSError(os.environ['LAB_KEY'])\ndef answer(m): ...")
    lab.script("judge", lambda _: Completion("Rating: [[7]]"))
    with serving(echo) as (url, requests):
        providers = lab.simulator.providers() | {
            "lab": {"api": "openai", "base_url": f"{url}/v1?t=planted", "api_key_env": "LAB_KEY"},
            "login": {"api": "openai", "base_url": url.replace("//", "//planted:pw@")},
            "keyless": {"api": "openai", "base_url": url, "api_key_env": "UNSET_KEY"},
            "mistaken": {"api": "openai", "base_url": url, "api_key_env": "sk-planted-123456"},
        }
        service = {"url": f"{url}/ask?planted", "body": ["{question}", "{session}"], "text": "t"}
        models = [{"name": name, "model": f"{name}/m"} for name in [*providers][-4:]]
        models += [
            {"name": "web", "http": service | {"headers": {"x-auth": "${BOT_TOKEN}"}}},
            {"name": "bot", "python": "bot.py:answer"},
            "sim-openai/weak",
        ]
        judges = [{"model": "sim-openai/judge", "output": "logprobs"}]
        file = lab.file(models=models, judges=judges, providers=providers)
        rows, result = mtjudge.doctor(file), invoke("doctor", file)

    assert [(row["name"], row["key"], row["key_status"], row["cause"]) for row in rows] == [
        ("lab", "LAB_KEY", "refused", "denied"),
        ("login", None, None, "denied"),
        ("keyless", "UNSET_KEY", "missing", "unreachable"),
        ("mistaken", None, None, "unreachable"),
        ("web", "BOT_TOKEN", "refused", "denied"),
        ("bot", None, None, "exception"),
        ("weak", None, None, None),
        ("judge", None, None, "no_logprobs"),
    ]
    assert (result.exit_code, len(requests)) == (1, 6)
    assert "1 of 8 work" in result.stdout
    assert "~/models" in result.stdout
    for secret in ("planted", "cGxhbnRlZDpwdw", "wxyz"):
        assert secret not in result.output + repr([*rows])


def test_a_clouds_login_is_tried_as_a_run_would_use_it(lab, clouds):
    [row] = mtjudge.doctor(
        lab.file(models=[{"name": "stored"}], judges=["bedrock/openai.gpt-oss-120b-1:0"])
    )
    assert (row["key"], row["key_status"]) == ("bedrock login", "works")
    assert clouds.times_issued() == {"bedrock": 1}
    assert not any(secret in repr(row) for secret in clouds.secrets())

    clouds.failures_to_come["vertex"] = 9
    [row] = mtjudge.doctor(lab.file(models=[{"name": "stored"}], judges=["vertex/gemini-x"]))
    assert (row["key"], row["key_status"], row["works"]) == ("vertex login", "missing", False)
    assert "Run `gcloud auth" in row["problem"]


def test_what_a_reply_does_not_show_is_not_taken_for_granted(lab):
    cut_off = {"choices": [{"message": {"content": ""}, "finish_reason": "length"}]}
    with serving(lambda _: (200, cut_off)) as (url, _):
        model, judge = mtjudge.doctor(
            lab.file(
                models=[{"model": "own/m", "tier": "priority"}],
                judges=[{"model": "own/j", "output": "logprobs"}],
                providers={"own": {"api": "openai", "base_url": url}},
            )
        )
    assert (model["works"], model["tier"]) == (True, "not reported")
    assert (judge["works"], judge["cause"]) == (False, "no_logprobs")
