"""The manual names all that is public, and its examples work."""

import re

import pytest
import yaml
from typer.main import get_command

import mtjudge
from mtjudge.cli import app
from mtjudge.config import schema
from support import ROOT, THREE

MANUAL = "\n".join(page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")])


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
    lab.run(models=THREE, modes=["single", "pairwise-all"])
    for query in [*blocks("sql"), *re.findall(r'mtjudge sql "(.*)"', MANUAL)]:
        assert lab.db.sql(query), query
