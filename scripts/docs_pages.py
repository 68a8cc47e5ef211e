"""The pages of the manual, and the fenced blocks in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
BLOCK = re.compile(r"(?ms)^```(?P<language>\w+)(?: file=(?P<file>\S+))?\n(?P<text>.*?)^```$")


def blocks(language: str, pages: list[Path] = PAGES) -> list[str]:
    """Return the text of every block in this language."""
    found = (block for page in pages for block in BLOCK.finditer(page.read_text("utf-8")))
    return [block["text"] for block in found if block["language"] == language]
