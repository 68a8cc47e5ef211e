"""The pass counts on a leaderboard: by each judge, by all of them together, and over samples."""

from collections.abc import Sequence

import pyarrow

from mtjudge.analysis.question_groups import Parts
from mtjudge.analysis.selection import Selection
from mtjudge.analysis.significance import Row
from mtjudge.config.versions import Versions
from mtjudge.store.reader import Reader

_NUMBER, _WHOLE = pyarrow.float64(), pyarrow.int64()
_OWN = {"passed": "passed", "pass_rate": "pass_rate", "pass_low": "ci_low", "pass_high": "ci_high"}
_ALL = {f"all_{name}": field for name, field in _OWN.items()}
_ALL |= {f"all_{name}": name for name in ("graded", "expected", "questions")}
_PASS_K = {
    "k": _WHOLE,
    **dict.fromkeys(("pass_rate", "ci_low", "ci_high"), _NUMBER),
    **dict.fromkeys(("questions", "expected"), _WHOLE),
}
PASS_COLUMNS = {
    "pass_mark": _NUMBER,
    **{name: _PASS_K.get(field, _WHOLE) for name, field in (_OWN | _ALL).items()},
    "pass_k": pyarrow.list_(pyarrow.struct(_PASS_K.items())),
}


def add_passes(
    reader: Reader,
    versions: Versions,
    rows: Sequence[Row],
    shown: Selection,
    slice_: str,
    parts: Parts | None = None,
) -> None:
    """Add `PASS_COLUMNS` to those of one bench's rows whose judge has a pass mark."""
    for row in (row for row in rows if row["expected"]):
        row["pass_mark"] = getattr(versions.by_id[row["judge_id"]].definition, "pass_mark", None)
    if not (marked := [row for row in rows if row.get("pass_mark") is not None]):
        return
    judges = {row["judge_id"] for row in marked}
    # An earlier version of a judge is no further test that a row has to pass.
    together = [id_ for id_ in judges if shown.run or versions.by_id[id_].is_current]
    ids = shown._asdict() | {"judges": [*judges], "models": [*{row["model_id"] for row in marked}]}
    ids |= {"together": together if len(together) > 1 else [], "slice": slice_}
    rates = {
        (rate["judge"], rate["model"], rate["part"]): rate
        for rate in reader.dicts("passing.rates", **ids, **(parts or Parts([], []))._asdict())
    }
    for row in marked:
        for judge, columns in ((row["judge"], _OWN), (None, _ALL)):
            rate = rates.get((judge, row["model"], row["part"]), {})
            row |= {name: rate.get(field) for name, field in columns.items()}
    if slice_ == "all" and not parts and any(row["samples"] > 1 for row in marked):
        by_k = {(judge, model): ks for judge, model, ks in reader.rows("passing.pass_k", **ids)}
        for row in marked:
            row["pass_k"] = by_k.get((row["judge"], row["model"]))
