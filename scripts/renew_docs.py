"""Generate the manual's reference, and renew the output that the tutorial and the guides show."""

import tempfile
from pathlib import Path

from docs_examples import TUTORIAL_DATABASE, renewed_pages
from docs_pages import ROOT
from docs_reference import commands_page, sweep_file_pages, views_page

import mtjudge


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        pages = renewed_pages(Path(scratch)) | commands_page() | sweep_file_pages()
        pages |= views_page(mtjudge.connect(Path(scratch) / TUTORIAL_DATABASE))
    for path, text in pages.items():
        if not path.exists() or path.read_text("utf-8") != text:
            path.write_text(text, "utf-8")
            print(f"Renewed {path.relative_to(ROOT)}. Check that its prose still fits.")


if __name__ == "__main__":
    main()
