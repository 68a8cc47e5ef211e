"""The sweep file by itself: how it is read, how it is refused, and its JSON Schema."""

import json
import re
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

import mtjudge
from mtjudge import InputError
from mtjudge.config.json_schema import sweep_schema
from mtjudge.config.sweep import unpack
from support import ROOT, invoke

GOOD = "bench: small.jsonl\nmodels:\n  - ollama/a\njudges:\n  - ollama/j\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GOOD + "mode: [single]", "s.yaml:6: unknown key 'mode'. Did you mean 'modes'?"),
        (GOOD.replace("ollama/a", "{model: ollama/a, sytem: x}"), ":3: unknown key 'sytem'. Did"),
        (GOOD + "batch: true", ":6: unknown key 'batch'. It goes in the entry of a model or a"),
        (GOOD + "rubric: coherence", ":6: unknown key 'rubric'. It goes in the entry of a"),
        (GOOD + "model: ollama/b", ":6: unknown key 'model'. Did you mean 'models'?"),
        (GOOD + "budget_usd: -5", ":6: 'budget_usd' must be 0 or more"),
        (GOOD + "adaptive: {share: 10}", ":6: 'share' must be 1 or less"),
        (
            GOOD.replace("ollama/a", "opnai/a"),
            ":3: unknown provider 'opnai'. Did you mean 'openai'?",
        ),
        (GOOD.replace("ollama/a", "gpt-6"), ":3: model: 'gpt-6' must be provider/model"),
        (GOOD + "  - vllm/j", ":6: two judges are named 'j'."),
        (GOOD + "models: [ollama/b]", ":6: 'models' is already set on line 2."),
        (GOOD + "limits: {ollama: {rpm: 0}}", ":6: 'rpm' must be more than 0."),
        (GOOD + "limits: {olama: {rpm: 5}}", ":6: unknown provider 'olama'."),
        (GOOD + "prices: {ollama: {input: 1}}", ":6: 'output' is missing."),
        (GOOD + "providers: {mine: {base_url: 'http://localhost'}}", "'mine' needs 'api'"),
        (GOOD + "allow_missing: 5", "'allow_missing' must be 1 or less."),
        (GOOD.replace("ollama/a", "{model: ollama/a, params: {stream: true}}"), "'stream' cannot"),
        (GOOD.replace("ollama/a", "{name: a@v2, model: ollama/a}"), "reads as a stored version"),
        ("models: [ollama/a]", ":1: 'judges' is missing."),
        ("models: []\njudges: [ollama/j]", ":1: 'models' is empty."),
        ("models:\n\t- a", ":2: this is not valid YAML"),
        ("", ":1: a sweep needs the keys"),
        ("a: &a [*a]", "nests deeper than 32 levels"),
        (GOOD + "budget_usd: lots", ":6: 'budget_usd' must be a number."),
        (GOOD + "questions: {limit: 1.5}", ":6: 'limit' must be a whole number."),
        (GOOD + "questions: 5", ":6: 'questions' must hold keys and values"),
        (GOOD + "modes: singel", ":6: 'modes' has no such choice. Did you mean 'single'?"),
        (GOOD + "  - {model: vllm/k, batch: maybe}", ":6: 'batch' must be true or false."),
        (GOOD + "  - {model: vllm/k, criteria: [{must}]}", ":6: YAML reads braces as a mapping."),
        (GOOD + "  - {model: [vllm/k]}", ":6: 'model' must be text"),
        (GOOD + "baseline: 'a\nmodes: single", "the quote that opens on line 6 is never closed"),
        (GOOD + "modes: [single\nbaseline: a", "the [ or { on line 6 is not closed"),
        (GOOD + "modes single\nbaseline: a", "line 6 is not 'key: value'"),
        (GOOD + "baseline: a: b", ":6: this is not valid YAML: this line does not fit those above"),
    ],
)
def test_a_bad_sweep_is_refused_with_its_line_and_a_remedy(text, message):
    Path("s.yaml").write_text(text)
    with pytest.raises(InputError, match=re.escape(message)):
        mtjudge.Sweep.from_file("s.yaml")


def test_values_are_read_as_typed():
    Path("s.yaml").write_text(
        "questions: {ids: [007, 1.10]}\n"
        "judges: ollama/j\n"
        "limits:\n"
        "models:\n"
        "  - &base {name: no, model: ollama/a:8b, revision: 1.10,\n"
        "           params: {a: 1e-3, b: no, c: '1'}}\n"
        "  - {<<: *base, name: 2026-01-31}\n"
    )
    spec, _ = unpack("s.yaml")
    assert spec.questions.ids == ("007", "1.10")
    assert [(m.name, m.revision) for m in spec.models] == [("no", "1.10"), ("2026-01-31", "1.10")]
    assert spec.models[1].params == {"a": 0.001, "b": "no", "c": "1"}


def test_a_sweep_built_in_code_names_the_argument():
    with pytest.raises(InputError, match=r"^models\[1\]\.sytem: unknown key"):
        mtjudge.Sweep(models=["ollama/a", {"model": "ollama/b", "sytem": ""}], judges=["ollama/j"])


def problems(text, schema=None):
    validator = Draft202012Validator(schema or sweep_schema())
    return [error.message for error in validator.iter_errors(yaml.safe_load(text))]


def test_init_writes_a_sweep_that_fits_its_schema_with_or_without_its_comments(tmp_path):
    (tmp_path / "sub").mkdir()
    assert invoke("init", "sub/s.yaml").exit_code == 0
    text = Path("sub/s.yaml").read_text()
    pointer = re.match(r"# yaml-language-server: \$schema=(.+)", text)[1]
    schema = json.loads(Path("sub", pointer).read_text())
    Draft202012Validator.check_schema(schema)
    in_full = re.sub(r"(?m)^( *)# (?=- |  |\w+:( |$))(?!Built)", r"\1", text)
    Path("all.yaml").write_text(in_full)

    assert problems(text, schema) == problems(in_full, schema) == []
    assert "support" not in repr(mtjudge.Sweep.from_file("sub/s.yaml"))
    assert "support" in repr(mtjudge.Sweep.from_file("all.yaml"))


def test_the_schema_takes_the_examples_and_the_shorthands():
    shorthands = (
        "models: ollama/a\njudges: {model: ollama/j, rubric: Kind, scale: 1-5, revision: 2}\n"
        "modes: single\nbaseline: a\nquestions: {ids: 81, tags: [a]}\nlimits:\n"
    )
    examples = [file.read_text() for file in ROOT.glob("configs/*.yaml")]
    assert examples
    assert [problem for text in [shorthands, *examples] for problem in problems(text)] == []


@pytest.mark.parametrize(
    "line", ["mode: single", "  - {model: vllm/k, rubrik: x}", "modes: [singel]", "patience: -1"]
)
def test_the_schema_refuses_a_mistake(line):
    assert problems(GOOD + line)


def test_every_key_is_described_in_one_sentence():
    schema = sweep_schema()
    for section in [schema, *schema["$defs"].values()]:
        for name, key in section.get("properties", {}).items():
            assert re.fullmatch(r"[A-Z](?!.*\. ).*\.", key["description"]), name
