"""The manual's sweeps and the README's commands work, and its reference of views is up to date."""

import re
import shlex

import pytest
import yaml
from docs_pages import BLOCK, PAGES, ROOT, blocks
from docs_reference import views_page
from typer.testing import CliRunner

import mtjudge
from mtjudge.cli import app
from mtjudge.simulator import SimulatedModel
from support import answer_rows, write_jsonl

# A sweep that a page saves as a file is run with that page, by the test of the tutorial.
UNSAVED_SWEEPS = [
    block["text"]
    for page in PAGES
    for block in BLOCK.finditer(page.read_text("utf-8"))
    if block["language"] == "yaml" and not block["file"]
]


def test_the_reference_of_views_is_up_to_date(lab):
    lab.take(answer_rows("Yes"))
    for path, text in views_page(lab.db).items():
        assert path.read_text("utf-8") == text, "Run `make docs`."


@pytest.mark.usefixtures("data")
def test_the_sweeps_shown_can_be_planned(monkeypatch):
    """Planning also checks what the keys refer to, such as benches, baselines and files."""
    for name in ("LAB_HOST", "TEAM"):
        monkeypatch.setenv(name, "localhost")
    write_jsonl("official.jsonl", [{"name": "single", "prompt_template": "{dialogue} [[n]]"}])
    answers = [row | {"question_id": 80 + row["question_id"]} for row in answer_rows("Yes")]
    mtjudge.connect().import_files(write_jsonl("vicuna-13b-v1.3.jsonl", answers), quiet=True)
    usual = {
        "questions": {"limit": 8},
        "models": ["openai/gpt-6-luna", "anthropic/claude-haiku-5-5"],
        "judges": ["openai/gpt-6.2-sol"],
    }
    assert UNSAVED_SWEEPS
    for sweep in UNSAVED_SWEEPS:
        plan = mtjudge.plan(mtjudge.Sweep(**usual | yaml.safe_load(sweep)), quiet=True)
        assert {row["role"] for row in plan if row["calls"]} == {"candidate", "judge"}, sweep


@pytest.mark.usefixtures("data")
def test_the_commands_of_the_readme_work(simulator, monkeypatch):
    """The simulator takes the place of the hosted providers."""
    simulator.unlisted = lambda name: SimulatedModel(
        None if re.search("sol|sonnet", name) else 6, cache="marked"
    )
    for provider, path in (("OPENAI", "/v1"), ("ANTHROPIC", "")):
        monkeypatch.setenv(f"{provider}_BASE_URL", simulator.url + path)
        monkeypatch.setenv(f"{provider}_API_KEY", "not-a-key")
    for line in re.findall(r"(?m)^mtjudge (.*)", "".join(blocks("sh", [ROOT / "README.md"]))):
        words = shlex.split(line, comments=True)
        words += ["--workers", "0"] if words[0] == "run" else []
        done = CliRunner().invoke(app, words, catch_exceptions=False)
        assert done.exit_code == 0, (words, done.output)
    assert {row["graded"] for row in mtjudge.connect().results()} == {16}
