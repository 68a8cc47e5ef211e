"""The figures that the report shows, each from the view or command that defines it."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import version as installed_version
from itertools import combinations, groupby, islice
from operator import itemgetter
from typing import Any, get_args

from mtjudge.analysis.judge_diff import diff_judges
from mtjudge.analysis.ratings import Ratings
from mtjudge.api.audits import Audit, audit
from mtjudge.api.leaderboard import By, View, leaderboard
from mtjudge.api.rows import Row
from mtjudge.api.status import status
from mtjudge.errors import InputError
from mtjudge.store.reader import Reader
from mtjudge.store.records import now

_MOST_JUDGE_PAIRS = 10
_PRIVATE_PARAMETER = re.compile(r"key|secret|password|auth|header|url|token$", re.IGNORECASE)
_VIEWS = {
    "head_to_head": "from head_to_head",
    "value": "from value_for_money where usd_per_1000_answers is not null",
    "costs": "from total_costs order by cost_usd desc nulls last, name",
    "runs": "from runs order by run_id desc",
}


def figures(reader: Reader, alive: bool) -> dict[str, Any]:
    """`alive` says that a run holds the database."""
    ratings = Ratings(reader)

    def board(by: By | None) -> list[Row]:
        return list(leaderboard(reader, View(by), ratings).to_pylist())

    views = {name: list(reader.sql_dicts(query)) for name, query in _VIEWS.items()}
    last_run = views["runs"][0]["run_id"] if views["runs"] else None
    return views | {
        "results": board(None),
        "categories": board("category"),
        "turns": board("turn"),
        "audits": {k: audit(reader, k, None, (), False).to_pylist() for k in get_args(Audit)},
        "judge_diffs": list(islice(_judge_diffs(reader), _MOST_JUDGE_PAIRS)),
        "status": [_without_messages(row) for row in status(reader, last_run, alive).to_pylist()],
        "definitions": list(_definitions(reader)),
        "about": {"version": installed_version("mtjudge"), "written": now(), "running": alive},
    }


def _judge_diffs(reader: Reader) -> Iterator[list[Row]]:
    """For each two judges of a current bench that have results in common, the latest first."""
    judged = reader.sql_rows(
        "select distinct bench, judge, judge_id from _store.bench_results"
        " where judge_id <> 0 and bench in (select label from benches where is_current)"
        " order by bench, judge_id desc"
    )
    for bench, rows in groupby(judged, itemgetter(0)):
        for new, old in combinations([judge for _, judge, _ in rows], 2):
            with suppress(InputError):
                if found := diff_judges(reader, old, new, bench, None).to_pylist():
                    yield found


def _without_messages(row: Row) -> Row:
    """A provider's own words may name its address, and a report is passed on."""
    return row | {"failures": [failure | {"message": None} for failure in row["failures"]]}


def _definitions(reader: Reader) -> Iterator[Row]:
    for kind, view in (("bench", "benches"), ("judge", "judges"), ("model", "models")):
        for row in reader.sql_dicts(
            f"select label, version, is_current, created_at, definition from {view}"
            " order by name, version desc"
        ):
            definition = json.loads(row["definition"])
            if "params" in definition:
                definition["params"] = _without_secrets(definition["params"])
            exact = json.dumps(definition, indent=2, ensure_ascii=False)
            yield row | {"kind": kind, "definition": exact, "model": definition.get("model")}


def _without_secrets(value: object) -> object:
    """Some gateways take a key or an address among a request's parameters."""
    if isinstance(value, list):
        return [_without_secrets(each) for each in value]
    if isinstance(value, dict):
        return {
            name: "(left out)" if _PRIVATE_PARAMETER.search(name) else _without_secrets(each)
            for name, each in value.items()
        }
    return value
