"""Users' files: read as they were meant, or refused with the place, the cause and the remedy."""

import json
import re
from pathlib import Path

import pytest

import mtjudge
from mtjudge import InputError
from mtjudge.benches.bench import find_public
from mtjudge.config.sweep import unpack
from mtjudge.simulator import Completion
from support import QUESTIONS, ROOT, THREE, write_jsonl

GOOD = "bench: small.jsonl\nmodels:\n  - ollama/a\njudges:\n  - ollama/j\n"


def refusal(text):
    """None of these sweeps gets as far as a call."""
    Path("s.yaml").write_text(text)
    write_jsonl("small.jsonl", QUESTIONS)
    with pytest.raises(InputError) as caught:
        mtjudge.run("s.yaml", workers=0)
    assert not Path("results.duckdb").exists()
    return str(caught.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GOOD + "modes: [pairwise-adaptive]", "a pairwise mode needs two models"),
        (GOOD.replace("ollama/j", "{model: ollama/j, batch: true}"), ":5: 'batch' needs"),
        (GOOD.replace("small.jsonl", "arena-hard-v2"), "Did you mean 'arena-hard-v2.0'?"),
        (GOOD.replace("small.jsonl", "mtbench"), "Did you mean 'mt-bench'?"),
        (GOOD.replace("ollama/j", "groq/j"), ":5: 'groq' needs a key. Set GROQ_API_KEY"),
        (GOOD + "baseline: b", ":6: the baseline 'b' is not among the models."),
        (GOOD + "modes: pairwise-baseline", "needs 'baseline'"),
        (GOOD + "modes: [pairwise-all]", "a pairwise mode needs two models"),
        (GOOD + "providers: {ollama: {base_url: 'localhost:80'}}", "must be a URL such as"),
        (GOOD + "providers: {ollama: {base_url: 'http://${NO_HOST}/v1'}}", "NO_HOST is not set."),
        (GOOD + "questions: {ids: [9]}", ":6: the bench has no question '9'."),
        (GOOD + "questions: {categories: [maths]}", "Did you mean 'math'?"),
        (
            GOOD.replace("ollama/a", "{model: ollama/a, system_file: no.txt}"),
            "no.txt: cannot be read",
        ),
        pytest.param("[" * 100_000, "nests deeper than 32 levels", id="nesting"),
        pytest.param(
            "a0: &a0 [x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(25)),
            "expands to more than 200,000 values",
            id="aliases",
        ),
    ],
)
def test_a_bad_sweep_is_refused_before_anything_is_made(text, message):
    assert message in refusal(text)


def test_all_missing_keys_are_named_at_once():
    text = GOOD.replace("ollama/a", "xai/a").replace("ollama/j", "groq/j")
    assert [line[:8] for line in refusal(text).splitlines()] == ["s.yaml:3", "s.yaml:5"]


@pytest.mark.parametrize("key", ["api_key", "api_key_env"])
def test_a_key_pasted_into_the_sweep_is_not_repeated(key):
    message = refusal(GOOD + f"providers: {{ollama: {{{key}: sk-Secret123}}}}")
    assert "api_key_env" in message
    assert "Secret" not in message


def test_paths_and_dotenv_are_found_beside_the_sweep(lab, monkeypatch):
    (lab.folder / ".env").write_text("MY_KEY=from-dotenv\r\nTEAM=blue\r\n", encoding="utf-16")
    (lab.folder / "system.txt").write_text("Be brief.\r\n", encoding="utf-8-sig")
    providers = lab.simulator.providers()
    providers["sim-openai"] |= {"api_key_env": "MY_KEY", "headers": {"X-Team": "${TEAM}"}}
    file = lab.file(models=[{"model": THREE[0], "system_file": "system.txt"}], providers=providers)
    (lab.folder / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")

    mtjudge.run(file, workers=0)

    sent = lab.sent("weak")[0]
    assert (sent.headers["authorization"], sent.headers["x-team"]) == ("Bearer from-dotenv", "blue")
    assert sent.messages[0] == ("system", "Be brief.")


def test_a_judges_references_must_cover_the_benchs(lab):
    judges = [{"model": "sim-openai/judge", "references": "fixed.jsonl"}]
    write_jsonl("fixed.jsonl", [{"question_id": 3, "choices": [{"turns": ["XLII"]}]}])
    with pytest.raises(InputError, match=r"the references lack question 3 \(turn 2\)"):
        lab.run(judges=judges)
    assert not lab.simulator.received

    write_jsonl("fixed.jsonl", [{"question_id": 3, "reference": ["XLII", "XXI"]}])
    lab.run(judges=judges)
    shown = " ".join(prompt.text for prompt in lab.sent("judge"))
    assert "XLII" in shown
    assert "forty-two" not in shown


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{question} {anser}", "uses {anser}, which has no text at turn 2. Did you mean 'answer'?"),
        ("{answer.__class__}", "which has no text"),
        ("{answer} {ref_answer_1}", "uses {ref_answer_1}"),
        ("{answer_1}", "does not show the answer to turn 2"),
        ('{answer} Reply {"score": 1}', "Write {{ and }}"),
        ("{answer} }", "has a lone brace"),
    ],
)
def test_a_prompt_that_cannot_be_filled_is_refused(template, message):
    write_jsonl("p.jsonl", [{"name": "single-v1-multi-turn", "prompt_template": template}])
    assert message in refusal(GOOD.replace("ollama/j", "{model: ollama/j, prompts: p.jsonl}"))


def test_a_judges_own_prompt_is_sent_as_written(lab):
    lab.one_question("Hi {answer}")
    lab.script("weak", lambda _: Completion("{0} {question}"))
    prompt = {"name": "single-v1", "system_prompt": "{S}", "prompt_template": "{question}|{answer}"}
    write_jsonl("p.jsonl", [prompt])
    lab.run(judges=[{"model": "sim-openai/judge", "prompts": "p.jsonl"}])
    assert lab.sent("judge")[0].messages == (
        ("system", "{S}"),
        ("user", "Hi {answer}|{0} {question}"),
    )


@pytest.mark.parametrize("file", sorted((ROOT / "configs").glob("*.yaml")), ids=lambda f: f.name)
def test_every_example_sweep_can_be_planned(file, request):
    if find_public(unpack(file)[0].bench):
        request.getfixturevalue("data")
    assert all(row["calls"] for row in mtjudge.plan(file))


def test_each_file_that_is_not_unicode_gets_one_notice_and_no_key_is_shown(lab, caplog):
    key = "sk-0123456789abcdefghijklmn"
    keys = lab.keys(
        bench="b.csv",
        models=[{"model": "sim-openai/weak", "system_file": "system.txt"}],
        judges=[{"model": "sim-openai/judge", "prompts": "p.csv", "references": "r.csv"}],
    )
    texts = {
        ".env": "PASSWORD=sésame\n",
        "sweep.yaml": f"{json.dumps(keys)}\n# La clé était {key}\n",
        "b.csv": "id,question\n1,Où est le café?\n",
        "system.txt": "Répondez vite.\n",
        "p.csv": "name,prompt_template\nsingle,Évaluez [[n]]: {answer}\n",
        "r.csv": "id,reference\n1,À côté\n",
    }
    for name, text in texts.items():
        (lab.folder / name).write_text(text, encoding="cp1252")
    mtjudge.plan("sweep.yaml")
    said = "\n".join([*caplog.messages, ""])
    assert sorted(re.findall(r"([\w.]+):\d+: the file is not Unicode", said)) == sorted(texts)
    assert "  1,Où est le café?\n" in said
    assert "sésame" not in said
    assert key not in said
