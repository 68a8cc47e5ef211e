"""Many models against one base, each paired with it as in a comparison of two."""

from collections.abc import Sequence
from math import comb
from typing import NamedTuple

from mtjudge.analysis.comparison import PairedOn, has_few_matches, span_of
from mtjudge.analysis.selection import Selection
from mtjudge.analysis.significance import LEVEL, Row, holm, p_value
from mtjudge.config.definitions import Definition
from mtjudge.config.versions import Version
from mtjudge.store.reader import Reader

_NOTHING_SHARED: Row = {"delta": None, "questions": 0, "turns": 0}


class Pair(NamedTuple):
    """Two models' ids. The pairs of one `part` are pooled into one difference."""

    part: int
    old: int
    new: int


class Pairing(NamedTuple):
    """The results that models are paired on: one judge's, on some questions of a bench."""

    reader: Reader
    bench: Version[Definition]
    judge: Version[Definition]
    selection: Selection

    def differences(self, pairs: Sequence[Pair], basis: PairedOn) -> dict[int, Row]:
        """Return new less old for each part in which the two sides share a result."""
        if not pairs:
            return {}
        span = span_of(self.bench, self.judge, basis)
        parts, olds, news = map(list, zip(*pairs, strict=True))
        ids = self._ids | {"models": [*{*olds, *news}], "parts": parts, "olds": olds, "news": news}
        return {
            row["part"]: row | {"p_value": p_value(row, span)}
            for row in self.reader.dicts("against.differences", **ids, basis=basis, span=span)
        }

    def against(self, old: int) -> dict[int, Row]:
        """Return each other selected model less this one, on the basis that `compare` chooses."""
        bases = dict(self.reader.rows("against.bases", **self._ids, old=old))
        graded, played = (
            [Pair(id_, old, id_) for id_, basis in bases.items() if basis == kind]
            for kind in ("grades", "matches")
        )
        grades, matches = self.differences(graded, "grades"), self.differences(played, "matches")
        found = grades | matches
        for id_, shared in self.differences(played, "shared opponents").items():
            if has_few_matches(matches.get(id_, _NOTHING_SHARED), shared):
                found[id_], bases[id_] = shared, "shared opponents"
        return {
            id_: found.get(id_, _NOTHING_SHARED) | {"model_id": id_, "basis": bases.get(id_)}
            for id_ in self.selection.models
            if id_ != old
        }

    @property
    def _ids(self) -> Row:
        return self.selection._asdict() | {"judge": self.judge.id}


def against_base(pairing: Pairing, base: int) -> list[Row]:
    """Return a row for each other model, best first. It is empty if none can be paired."""
    rows = sorted(pairing.against(base).values(), key=_place)
    if not any(row["basis"] for row in rows):
        return []
    if compared := [row for row in rows if row["delta"] is not None]:
        decide(compared)
        mark_ties(compared, pairing.against(compared[0]["model_id"]))
    return rows


def decide(rows: Sequence[Row]) -> None:
    """Add `p_adjusted` and `better` to differences from one base."""
    for row, p in zip(rows, holm([row["p_value"] for row in rows]), strict=True):
        row |= {"p_adjusted": p, "better": row["delta"] > 0 if p < LEVEL else None}


def mark_ties(rows: Sequence[Row], from_best: dict[int, Row]) -> None:
    """Add `tied_with_best`, given each model's difference from that of the first row."""
    rows[0]["tied_with_best"] = True
    # Any model might have come first, so the level is corrected for the number of all pairs.
    for row in rows[1:]:
        if (gap := from_best[row["model_id"]])["delta"] is not None:
            is_behind = gap["delta"] < 0 and gap["p_value"] < LEVEL / comb(len(rows), 2)
            row["tied_with_best"] = not is_behind


def _place(row: Row) -> tuple[bool, bool, float, int]:
    """Points and win rates cannot be ranked together, so grades come first."""
    delta = row["delta"]
    return delta is None, row["basis"] != "grades", -round(delta or 0, 9), row["model_id"]
