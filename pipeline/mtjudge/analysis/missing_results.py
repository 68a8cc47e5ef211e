"""Tests of whether a judge's missing results are unlike the rest, so that a mean misleads."""

import math

from mtjudge.analysis.selection import Selection
from mtjudge.analysis.significance import Row, holm
from mtjudge.errors import some
from mtjudge.store.reader import Reader

_LEVEL = 0.05
_FEWEST_QUESTIONS = 3
# Where a model shows several signs, the warning gives the one that comes first here.
_SIGNS = {
    "judge": "{name} gave the missing ones {lost:.2f}, and the rest {kept:.2f}",
    "peers": "the other models do {better} on the missing turns",
    "model": "the judge's reply was unusable on {hit:,} of {size:,} questions, and for the other "
    "models on {other_hit:,} of {other_size:,}",
    "category": "{hit:,} of {size:,} questions in {name} have a gap, and {other_hit:,} of "
    "{other_size:,} elsewhere",
    "length": "those answers average {lost:,.0f} characters, and the rest {kept:,.0f}",
}
_OPENINGS = {
    "grades": "Grades are missing, and not at random, so scores can mislead",
    "matches": "Matches are missing, and not at random, so win rates and ratings can mislead",
}


def missing_not_at_random(reader: Reader, shown: Selection, judge: int, basis: str) -> list[str]:
    """Return a warning if any sign is beyond chance, after correcting for the number of signs."""
    ids = shown._asdict() | {"judge": judge, "basis": basis, "fewest": _FEWEST_QUESTIONS}
    signs = list(reader.dicts("missing_results.signs", **ids))
    for row in signs:
        row["p"] = _p_value(row)
    sure = [row for row, p in zip(signs, holm([r["p"] for r in signs]), strict=True) if p < _LEVEL]
    if not sure:
        return []
    sure.sort(key=lambda row: ([*_SIGNS].index(row["sign"]), row["p"], row["name"]))
    versions = reader.versions().by_id
    reasons: dict[str, str] = {}
    for row in sure:
        row["better"] = "better" if (row["z"] or 0) > 0 else "worse"
        reasons.setdefault(versions[row["model_id"]].label, _SIGNS[row["sign"]].format(**row))
    return [f"{_OPENINGS[basis]}: {some([f'{m} ({words})' for m, words in reasons.items()], 3)}."]


def _p_value(row: Row) -> float:
    """Use a z-test for a difference of means, and Fisher's exact test for one of counts."""
    if row["hit"] is None:
        return math.erfc(abs(row["z"]) / math.sqrt(2))
    from scipy.stats import hypergeom

    hits, size = row["hit"] + row["other_hit"], row["size"] + row["other_size"]
    return float(hypergeom.sf(row["hit"] - 1, size, hits, row["size"]))
