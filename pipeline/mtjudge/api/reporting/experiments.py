"""The report's figures on an experiment: each model's settings, and its difference from a base."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

from mtjudge.analysis.against import Pairing, against_base
from mtjudge.analysis.meta_groups import settings_of
from mtjudge.analysis.selection import select
from mtjudge.api.rows import Row
from mtjudge.store.reader import Reader

# Each base takes several queries over all of its board's results.
MOST_BASES = 3
_NAMED_A_BASE = re.compile(r"(.*[\W_])?(baseline|base)(@v\d+)?|baseline[\W_].*", re.IGNORECASE)
_KEPT = "basis", "delta", "p_adjusted", "better", "tied_with_best", "questions"


def experiments(reader: Reader, leaderboard: Sequence[Row], meta: Sequence[str]) -> dict[str, Any]:
    listed = {row["model"] for row in leaderboard}
    models = [m for m in reader.versions().by_id.values() if m.kind == "model"]
    settings = {m.label: settings_of(m, meta) for m in models if m.label in listed}
    return {
        "settings": [
            {"model": name, "values": [*own.items()]} for name, own in settings.items() if own
        ],
        "against": list(_against(reader, leaderboard, settings)),
    }


def bases_among(board: Sequence[Row], settings: Mapping[str, Mapping[str, object]]) -> list[str]:
    """Return the models that the others may be held against, the likeliest first.

    Those are the one opponent of every match and any model that is named as a base, or else
    the models that have no place in the grid.
    """
    names = [row["model"] for row in board]
    hubs = [row["model"] for row in board if (row["opponents"] or 0) > 1]
    named = sorted(filter(_NAMED_A_BASE.fullmatch, names), key=len)
    outside = [name for name in names if not settings.get(name)]
    found = hubs * (len(hubs) == 1) + named or outside * (len(names) - len(outside) > 1)
    return [*dict.fromkeys(found)][:MOST_BASES] if len(names) > 1 else []


def _against(
    reader: Reader, leaderboard: Sequence[Row], settings: Mapping[str, Mapping[str, object]]
) -> Iterator[Row]:
    """Pair the models as `results --against` does, without making their leaderboard again."""
    versions = reader.versions()
    judged = (row for row in leaderboard if row["source"] == "judge")
    for (bench, judge), rows in groupby(judged, itemgetter("bench", "judge")):
        if not (bases := bases_among(board := [*rows], settings)):
            continue
        ids = {row["model"]: versions.find("model", row["model"]).id for row in board}
        asked = versions.find("bench", bench)
        shown = select(reader, asked.id)._replace(models=[*ids.values()])
        pairing = Pairing(reader, asked, versions.find("judge", judge), shown)
        for base in bases:
            for row in against_base(pairing, ids[base]):
                interval = ("ci_low", "ci_high") if row["questions"] > 1 else ()
                about = {"bench": bench, "judge": judge, "base": base}
                about["model"] = versions.by_id[row["model_id"]].label
                yield about | {name: row.get(name) for name in (*_KEPT, *interval)}
