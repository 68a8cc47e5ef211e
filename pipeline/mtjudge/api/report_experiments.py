"""The report's figures on an experiment: each model's settings, and its difference from a base."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from operator import itemgetter
from typing import Any

from mtjudge.analysis.meta_groups import settings_of
from mtjudge.api.leaderboard import Options
from mtjudge.api.results import results
from mtjudge.api.rows import Row
from mtjudge.errors import InputError
from mtjudge.store.reader import Reader

# Each base costs as much as `results --against`.
MOST_BASES = 3
_NAMED_A_BASE = re.compile(r"(.*[\W_])?(baseline|base)(@v\d+)?|baseline[\W_].*", re.IGNORECASE)
_KEPT = (
    *("bench", "judge", "model", "base", "basis", "delta", "ci_low", "ci_high", "p_adjusted"),
    *("better", "tied_with_best", "compared", "questions", "turns"),
)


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

    Those are the one opponent of every match, a model that is named as a base, and the models
    that have no place in the grid.
    """
    names = [row["model"] for row in board]
    hubs = [row["model"] for row in board if (row["opponents"] or 0) > 1]
    named = sorted(filter(_NAMED_A_BASE.fullmatch, names), key=len)
    outside = [name for name in names if not settings.get(name)]
    found = hubs * (len(hubs) == 1) + named + outside * (len(names) - len(outside) > 1)
    return [*dict.fromkeys(found)][:MOST_BASES] if len(names) > 1 else []


def _against(
    reader: Reader, leaderboard: Sequence[Row], settings: Mapping[str, Mapping[str, object]]
) -> Iterator[Row]:
    judged = (row for row in leaderboard if row["source"] == "judge")
    for (bench, judge), board in groupby(judged, itemgetter("bench", "judge")):
        for base in bases_among([*board], settings):
            with suppress(InputError):  # Nothing is paired with this one.
                found = results(reader, Options(bench=bench, judge=judge, against=base))
                for row in found.select(_KEPT).to_pylist():
                    yield row | ({"ci_low": None, "ci_high": None} if row["questions"] == 1 else {})
