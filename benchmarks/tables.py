"""Figures beside their targets, as Markdown."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple


class Figure(NamedTuple):
    what: str
    measured: str
    target: str = ""
    met: bool | None = None


def exactly(what: str, count: int, wanted: int) -> Figure:
    return Figure(what, f"{count:,}", f"{wanted:,}", count == wanted)


@dataclass
class Table:
    title: str
    method: str
    figures: list[Figure] = field(default_factory=list)
    details: str = ""

    @property
    def missed(self) -> list[Figure]:
        return [figure for figure in self.figures if figure.met is False]

    def __str__(self) -> str:
        verdicts = {True: "yes", False: "**no**", None: ""}
        rows = [(f.what, f.measured, f.target, verdicts[f.met]) for f in self.figures]
        targets = markdown(("What", "Measured", "Target", "Met"), rows) if rows else ""
        return "\n\n".join(filter(None, [f"## {self.title}", self.method, targets, self.details]))


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(cells: Sequence[object]) -> str:
        texts = (" ".join(str(cell).replace("|", r"\|").split()) for cell in cells)
        return f"| {' | '.join(texts)} |"

    return "\n".join(map(line, [header, ["---"] * len(header), *rows]))
