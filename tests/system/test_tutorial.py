"""The commands of the tutorial and the guides give the output shown, and the queries give rows."""

from difflib import unified_diff

import pytest
from docs_examples import TUTORIAL_DATABASE, renewed_pages
from docs_pages import blocks

import mtjudge


@pytest.mark.usefixtures("data")
def test_following_the_tutorial_and_each_guide_gives_the_output_shown(tmp_path):
    pages = renewed_pages(tmp_path)

    differences = [
        line
        for page, real in pages.items()
        for line in unified_diff(
            page.read_text("utf-8").splitlines(), real.splitlines(), page.name, "real", lineterm=""
        )
    ]
    assert not differences, "\n".join(["Run `make docs`, and read what it changes.", *differences])
    database = mtjudge.connect(tmp_path / TUTORIAL_DATABASE)
    assert database.path.with_name("report.html").is_file()
    assert blocks("sql")
    assert [query for query in blocks("sql") if not database.sql(query)] == []
