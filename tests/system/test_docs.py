"""The manual names all that is public, and its examples work."""

import re
import shlex

import pytest
import yaml
from typer.main import get_command
from typer.testing import CliRunner

import mtjudge
from mtjudge.api import launching
from mtjudge.cli import app
from mtjudge.config import schema
from mtjudge.simulator import SimulatedModel
from support import ROOT, THREE

# What is imported comes last, so that the other pages' commands find only their own results.
PAGES = [
    ROOT / "README.md",
    *sorted(ROOT.glob("docs/*.md"), key=lambda p: (p.stem == "moving-in", p)),
]
MANUAL = "\n".join(page.read_text() for page in PAGES)


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL)


def test_every_command_key_view_and_name_has_an_entry():
    sections = [*schema.Section.__subclasses__(), *schema.CallerSpec.__subclasses__()]
    names = [
        *(commands := get_command(app).commands),
        *commands["fastchat"].commands,
        *(key for section in sections for key in section.model_fields),
        *(view.stem for view in ROOT.glob("sql/views/*.sql")),
        *mtjudge.__all__,
    ]
    assert [name for name in names if not re.search(rf"`{name}\b|\b{name}:", MANUAL)] == []


@pytest.mark.parametrize("block", blocks("yaml"), ids=lambda block: block.split(":")[0])
def test_the_sweeps_shown_are_valid(block):
    keys = {"models": ["ollama/a"], "judges": ["ollama/j"]} | yaml.safe_load(block)
    assert "judges=[" in repr(mtjudge.Sweep(**keys))


def test_the_queries_shown_give_rows(lab):
    judges = ["sim-openai/judge", "sim-openai/judge2"]
    lab.run(models=THREE, judges=judges, modes=["single", "pairwise-all"])
    for query in blocks("sql"):
        assert lab.db.sql(query), query


def test_every_link_leads_to_a_file_and_a_heading():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else []
            slugs = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert not anchor or anchor in slugs, (page.name, path, anchor)


@pytest.mark.usefixtures("data")
def test_the_commands_shown_work(lab, monkeypatch):
    """The README's first, as a newcomer would, with the simulator in every provider's place."""
    lab.simulator.unlisted = lambda name: SimulatedModel(
        None if re.search("sol|sonnet", name) else 6, cache="marked"
    )
    for provider, path in (("OPENAI", "/v1"), ("ANTHROPIC", "")):
        monkeypatch.setenv(f"{provider}_BASE_URL", lab.simulator.url + path)
        monkeypatch.setenv(f"{provider}_API_KEY", "not-a-key")
    monkeypatch.setattr(launching, "usual_workers", lambda: 0)
    for system in ("Be kind.", "Be very kind."):
        support = {"name": "support", "model": THREE[2], "system": system}
        lab.run(
            bench="mt-bench",
            questions={"limit": 10},
            models=[support],
            judges=["openai/gpt-6.2-sol"],
        )
    lab.db.export("FastChat/fastchat/llm_judge")
    lines = [line for block in blocks("sh") for line in block.splitlines()]
    lines = [line for line in lines if line.startswith("mtjudge ")]
    shown = [line.replace("http://localhost:8000", lab.simulator.url) for line in lines]
    commands = [shlex.split(line.partition(" > ")[0], comments=True) for line in shown]
    for words in (each[1:] for each in commands):
        # These need a cluster, or never end. Their own tests run them; here the flags are checked.
        only_parsed = "--ray-address" in words or words[0] == "serve"
        if only_parsed:
            get_command(app).commands[words[0]].make_context(words[0], words[1:])
        else:
            done = CliRunner().invoke(app, words, catch_exceptions=False)
            assert done.exit_code == 0, (words, done.stderr)
