"""A contract for import-linter that keeps a name, and not an import, inside one package."""

import re
from pathlib import Path

from grimp import ImportGraph
from importlinter import Contract, ContractCheck, fields, output

_SOURCE = Path(__file__).parents[1] / "pipeline"


class NamesContract(Contract):
    pattern = fields.StringField()
    allowed = fields.StringField()

    def check(self, graph: ImportGraph, verbose: bool, **_: object) -> ContractCheck:
        allowed = _SOURCE.joinpath(*str(self.allowed).split("."))
        found = [
            f"{file.relative_to(_SOURCE)}:{number}"
            for file in sorted(_SOURCE.rglob("*.py"))
            if not file.is_relative_to(allowed)
            for number, line in enumerate(file.read_text("utf-8").splitlines(), 1)
            if re.search(str(self.pattern), line)
        ]
        return ContractCheck(kept=not found, metadata={"found": found})

    def render_broken_contract(self, check: ContractCheck) -> None:
        for place in check.metadata["found"]:
            output.print_error(f"{place}: only {self.allowed} may name this.")
