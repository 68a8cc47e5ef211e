"""What each judge's last run on a bench changed: the new models, and how the others moved."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter

from mtjudge.analysis.against import Pair, Pairing, decide
from mtjudge.analysis.comparison import PairedOn
from mtjudge.analysis.selection import select
from mtjudge.analysis.significance import Row
from mtjudge.store.reader import Reader

_OF_RUNS = "run_id", "run_before", "questions", "questions_before"
_FIGURES = "delta", "ci_low", "ci_high", "questions", "better"


def run_changes(reader: Reader) -> Iterator[Row]:
    """Yield a row for each bench and judge that two runs or more have had."""
    by_id, stored = reader.versions().by_id, list(reader.dicts("run_changes.models"))
    for (bench, judge), group in groupby(stored, itemgetter("bench_id", "judge_id")):
        rows = list(group)
        changed = [row for row in rows if row["old_id"] not in (None, row["model_id"])]
        found = _differences(reader, changed) if changed else {}
        yield {name: rows[0][name] for name in _OF_RUNS} | {
            "bench": by_id[bench].label,
            "judge": by_id[judge].label,
            "added": [by_id[row["model_id"]].label for row in rows if row["old_id"] is None],
            "changed": [
                {"model": by_id[row["model_id"]].label, "is_graded": row["is_graded"]}
                | {name: found.get(row["model_id"], {}).get(name) for name in _FIGURES}
                for row in changed
            ],
        }


def _differences(reader: Reader, changed: Sequence[Row]) -> dict[int, Row]:
    """Pair each model with what its name stood for before, unless that is hidden."""
    by_id, first = reader.versions().by_id, changed[0]
    selection = select(reader, first["bench_id"], first["run_id"])
    pairing = Pairing(reader, by_id[first["bench_id"]], by_id[first["judge_id"]], selection)
    bases: dict[PairedOn, bool] = {"grades": True, "shared opponents": False}
    found: dict[int, Row] = {}
    for basis, is_graded in bases.items():
        pairs = [
            Pair(row["model_id"], row["old_id"], row["model_id"])
            for row in changed
            if row["is_graded"] == is_graded and not by_id[row["old_id"]].is_hidden
        ]
        found |= pairing.differences(pairs, basis)
    decide(list(found.values()))
    return found
