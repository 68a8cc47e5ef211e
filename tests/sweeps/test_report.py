"""What the report holds, and what it never holds."""

import json
import re
from pathlib import Path

import pytest

import mtjudge
from mtjudge.report import page
from mtjudge.report.markup import to_html
from support import PRICES, THREE, cli, error
from viewing import data_in, hostile, planted


def listed(data):
    columns = data["results"]["columns"]
    values = ([column["values"][n] for n in column["at"]] for column in columns.values())
    return [dict(zip(columns, row, strict=True)) for row in zip(*values, strict=True)]


def test_it_has_the_figures_of_results_and_nothing_of_a_provider(lab, monkeypatch):
    monkeypatch.setenv("PRIVATE_KEY", "sk-private-key")
    providers = lab.simulator.providers()
    providers["sim-openai"] |= {"api_key_env": "PRIVATE_KEY", "headers": {"X-Team": "private-team"}}
    address = providers["sim-openai"]["base_url"]
    lab.script("weak", lambda p: error(400, f"See {address}") if "bakery" in str(p) else None)
    models = [{"model": THREE[0], "params": {"metadata": {"api_key": "private-too"}}}, *THREE[1:]]
    lab.run(models=models, modes=["single", "pairwise-all"], providers=providers, prices=PRICES)

    done = cli("report")

    assert done.stdout == f"{Path('report.html').absolute()}\n", done.stderr
    data = data_in(Path("report.html"))
    fields = ("model", "graded", "expected", "rank", "matches", "warnings")
    for shown, row in zip(data["figures"]["results"], lab.db.results(), strict=True):
        assert [shown[name] for name in fields] == [row[name] for name in fields]
        assert shown["score"] == pytest.approx(row["score"])
    assert all(data["figures"][name] for name in ("value", "costs", "head_to_head", "turns"))
    failed = [(row["kind"], row["model"]) for row in listed(data) if row["failed"]]
    assert failed == [("answer", "weak")]
    assert not re.search(r"private-|127\.0\.0\.1|X-Team", json.dumps(data))


def test_a_file_that_would_be_too_large_lists_all_and_keeps_the_telling(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "ROOM_FOR_TEXT", 2500)
    data = data_in(planted(tmp_path).report("deep/er.html"))
    rows, kept = listed(data), data["transcripts"]["opinions"]
    assert len(rows) == 32 + 4
    assert 0 < len(kept) < 16 + 4
    [flipped] = [row for row in rows if row["flipped"]]
    assert "\x1f".join(["small", "4", "1", flipped["model"], flipped["opponent"]]) in kept
    assert {row["model"] for row in rows if row["disputed"]} == {"<b>x"}


@pytest.mark.parametrize("target", [".", "results.duckdb"])
def test_it_is_never_written_over_a_folder_or_a_database(target):
    with pytest.raises(mtjudge.InputError, match="Name a"):
        mtjudge.connect().report(target)


def test_what_a_model_wrote_becomes_only_harmless_tags():
    html = to_html(hostile("http://127.0.0.1:1/"))
    tags = set(re.findall(r"<(\w+)", html))
    assert {"strong", "math", "pre", "span"} <= tags
    assert not tags & {"a", "img", "script", "style"}
    assert set(re.findall(r'<[^>]* (\w+)="', html)) <= {"class", "display"}
    assert "\x1b" not in html


@pytest.mark.parametrize(
    ("text", "is_maths"),
    [
        ("$x^2$", True),
        ("$$\n\\frac{a}{b}\n$$", True),
        ("\\(a_1\\) and \\[b\\]", True),
        ("It costs $5, or $6 with tax; $5-$6.", False),
        ("`$HOME/$x$`", False),
        ("$x^$ and $\\left($", False),
    ],
)
def test_maths_is_told_from_money_and_code(text, is_maths):
    assert ("<math" in to_html(text)) == is_maths


def test_a_product_is_not_read_as_emphasis():
    assert to_html("2*3*4, x**2+y**2, *so*") == "<p>2*3*4, x**2+y**2, <em>so</em></p>\n"
