"""A matrix in a sweep, and the keys that start with x-."""

import re
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from mtjudge import InputError, Sweep
from mtjudge.config.json_schema import sweep_schema
from mtjudge.config.sweep import derive, unpack
from support import ROOT

GRID = """\
judges: [ollama/j]
models:
  - ollama/base
  - name: "ck{step}-t{temp}"
    model: "ollama/run-{step}"
    params: {temperature: "{temp}"}
    matrix:
      step: [500, 1000]
      temp: [0, 0.7]
"""


def read(text):
    Path("s.yaml").write_text(text)
    return unpack("s.yaml")[0]


def test_each_combination_is_a_model_with_its_values_in_meta():
    models = read(GRID + "    meta: {run: 7, tag: 'at {step}', step: '{step}'}\n").models
    assert [m.label for m in models] == [
        "base",
        "ck500-t0",
        "ck500-t0.7",
        "ck1000-t0",
        "ck1000-t0.7",
    ]
    assert (models[2].model, models[2].params) == ("ollama/run-500", {"temperature": 0.7})
    assert models[2].meta == {"run": 7, "tag": "at 500", "step": 500, "temp": 0.7}


def test_a_value_stays_as_typed_in_a_text_and_keeps_its_type_where_it_stands_alone():
    models = read(
        "judges: ollama/j\n"
        "models:\n"
        "  name: 'm{v}'\n"
        "  model: 'ollama/{v}'\n"
        "  revision: '{v}'\n"
        "  params: {deep: ['{v}']}\n"
        "  matrix: {v: [007, 1.10, 1e-5, '12', no, true, null]}\n"
    ).models
    texts = ["007", "1.10", "1e-5", "12", "no", "true"]
    assert [m.model for m in models] == [f"ollama/{text}" for text in [*texts, "null"]]
    assert [m.revision for m in models] == [*texts, None]
    typed = ["007", 1.1, 0.00001, "12", "no", True, None]
    assert [m.params["deep"][0] for m in models] == [m.meta["v"] for m in models] == typed


def test_judges_have_a_matrix_too_and_so_does_a_sweep_built_in_code():
    judge = {"name": "j{top}", "model": "ollama/j", "rubric": "Kind", "scale": [1, "{top}"]}
    stored = {"name": "ck{step}", "matrix": {"step": range(2)}}
    spec, _ = unpack(Sweep(models=[stored], judges=[judge | {"matrix": {"top": (5, 10)}}]))
    assert [(j.label, j.scale, j.meta) for j in spec.judges] == [
        ("j5", (1, 5), {"top": 5}),
        ("j10", (1, 10), {"top": 10}),
    ]
    assert [(m.label, m.model) for m in spec.models] == [("ck0", None), ("ck1", None)]
    with pytest.raises(InputError, match="cannot have a 'matrix'"):
        derive(None, models=["ollama/a"], judges=[judge | {"matrix": {"top": [5, 10]}}])


PIECES = {"{a}": "{b}", "{b}": r"\1", "${a}": "${a}", "{c}": "{c}", "{ a }": "{ a }"}
PIECES |= {'{"k": ': '{"k": ', "}": "}", " ": " ", "{0}": "{0}", "{a:d}": "{a:d}"}


@given(st.lists(st.sampled_from(list(PIECES))))
def test_only_the_matrixs_own_names_are_replaced_and_only_once(pieces):
    model = {"model": "ollama/m", "system": "".join(pieces), "matrix": {"a": "{b}", "b": r"\1"}}
    [made] = unpack(Sweep(models=[model], judges=["ollama/j"]))[0].models
    assert made.system == "".join(PIECES[piece] for piece in pieces)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-t{temp}", "", ":4: two models would have one name, since 'ck{step}' lacks {temp}."),
        ('"{temp}"', "{temp}", ':6: YAML reads {temp} as a mapping. Put quotes around it: "{'),
        ('"ollama/run-{step}"', "{step}", ":5: YAML reads {step} as a mapping."),
        ('"{temp}"', '"{tmp}"', ":6: params: 'temperature' must be a number"),
        ("params:", "parms:", ":6: unknown key 'parms'. Did you mean 'params'?"),
        ("ollama/run", "olama/run", ":5: unknown provider 'olama'."),
        ("[0, 0.7]", "[]", ":9: 'temp' is empty."),
        ("[0, 0.7]", "", ":9: 'temp' is empty."),
        ("[0, 0.7]", "[0.7, 0.7]", ":9: 'temp' lists 0.7 twice."),
        ("[0, 0.7]", "[0.7, 0.70]", ":9: 'temp' lists 0.7 and 0.70, which are one value."),
        ("[0, 0.7]", "[[0]]", ":9: 'temp' must list only text, numbers"),
        ("[0, 0.7]", str([*range(501)]), ":7: 'matrix' has 1,002 combinations, and the most is"),
        ("temp: [", "the temp: [", ":9: 'the temp' cannot be a placeholder."),
        ("0.7]", "0.7]\n    meta: {step: 1}", ":10: 'step' is set by both 'meta' and 'matrix'."),
        ("0.7]", "0.7]\n  - {model: ollama/a, matrix: [1]}", ":10: 'matrix' must hold names"),
        ("0.7]", "0.7]\n  - ollama/ck500-t0", ":10: two models are named 'ck500-t0'."),
        ("0.7]", "0.7]\n  - {model: ollama/a, batch: 7}", ":10: 'batch' must be true or false."),
        ("0.7]", "0.7]\nmatrix: {a: [1]}", ":10: unknown key 'matrix'. It goes in the entry"),
    ],
)
def test_a_mistake_is_told_once_at_the_line_where_it_was_written(old, new, message):
    with pytest.raises(InputError, match=re.escape(f"s.yaml{message}")) as caught:
        read(GRID.replace(old, new))
    assert "\n" not in str(caught.value)


def test_a_mistake_that_reads_differently_in_each_combination_is_counted():
    with pytest.raises(InputError) as caught:
        read(GRID.replace("ollama/run", "run"))
    first, rest = str(caught.value).splitlines()
    assert first.startswith("s.yaml:5: model: 'run-500' must be provider/model")
    assert rest == "  The same goes for 3 more of this matrix."


def test_keys_that_start_with_x_hold_anchors_and_are_ignored_by_us_and_by_editors():
    text = (
        "x-shared: &shared {max_tokens: 512}\n"
        "x-steps: &steps [1, 2]\n"
        "judges: {model: ollama/j, params: *shared, x-why: cheap}\n"
        "providers: {x-ai: {api: openai, headers: {x-team: a}}}\n"
        "models:\n"
        "  - model: 'x-ai/m{step}'\n"
        "    params: {<<: *shared, x-n: '{step}', step: null}\n"
        "    allow_drift: '{drift}'\n"
        "    matrix: {step: *steps, drift: true}\n"
    )
    spec = read(text)
    assert spec.judges[0].params == {"max_tokens": 512}
    assert spec.models[1].params == {"max_tokens": 512, "x-n": 2, "step": None}
    assert spec.models[1].allow_drift is True
    assert spec.providers["x-ai"].headers == {"x-team": "a"}
    Draft202012Validator(sweep_schema()).validate(yaml.safe_load(text))


def test_the_example_has_49_models_in_under_15_lines():
    file = ROOT / "configs/grid.yaml"
    assert len(file.read_text().splitlines()) < 15
    assert len(unpack(file)[0].models) == 49
