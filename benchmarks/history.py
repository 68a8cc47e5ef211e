"""A database of many nights, made quickly: one real night, multiplied in SQL.

Each night has its own models, graded and in all pairs, on the same bench with the same judge.
To keep one: python -m benchmarks.history FOLDER [CALLS]
"""

import shutil
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

import duckdb

from benchmarks.server import serve
from benchmarks.setting import HISTORY, QUESTIONS, Setting, say
from benchmarks.sweep import Sweep
from mtjudge.store.instances import ROW_GROUP_SIZE
from mtjudge.store.schema import renew_names

# With these a night is 24,960 calls, and a year nine million.
MODELS = 12

_FIRST_NIGHT = """
    create temp table definitions as from _store.definitions where kind = 'model';
    create temp table runs as from _store.runs;
    create temp table run_lineups as from _store.run_lineups;
    create temp table results as from _store.results;
    create temp table replies as from _store.replies;
    create temp table ratings as from _store.ratings;
    create temp macro moved(id_, night) as if(
        id_ in (select id from temp.definitions), id_ + night * getvariable('ids'), id_
    );
    create temp macro new_call(call_id, night) as md5(call_id || night);
    set variable ids = (select max(id) from _store.definitions);
"""
_ANOTHER_NIGHT = """
    begin;
    insert into _store.definitions by name select * replace (
        moved(id, {night}) as id,
        'n{night:03}-' || name as name,
        replace(definition, '/' || name, '/n{night:03}-' || name) as definition
    ) from temp.definitions;
    insert into _store.runs by name select * replace (run_id + {night} as run_id) from temp.runs;
    insert into _store.run_lineups by name select * replace (
        run_id + {night} as run_id,
        moved(model_id, {night}) as model_id,
        moved(opponent_id, {night}) as opponent_id
    ) from temp.run_lineups;
    insert into _store.results by name select * replace (
        moved(model_id, {night}) as model_id,
        moved(opponent_id, {night}) as opponent_id,
        new_call(call_id, {night}) as call_id
    ) from temp.results;
    insert into _store.replies by name select * replace (
        new_call(call_id, {night}) as call_id,
        run_id + {night} as run_id,
        moved(caller_id, {night}) as caller_id
    ) from temp.replies;
    insert into _store.ratings by name select * replace (
        moved(model_id, {night}) as model_id,
        group_number + {night} as group_number
    ) from temp.ratings;
    commit;
"""


class History(NamedTuple):
    """Two databases, each beside the sweep.yaml of its first night. Write only to a copy."""

    small: Path
    """It holds the first night alone, whose models are m00, m01, ..."""
    large: Path
    calls: int


@cache
def history(setting: Setting) -> History:
    """Make the databases once for all the scenarios that are given this setting."""
    questions = setting.scaled(QUESTIONS)
    with serve(setting) as server:
        first = Sweep(setting.new_folder("night"), server, models=MODELS, questions=questions)
        with first.start(None) as run:
            run.finish()
    nights = max(2, -(-setting.scaled(setting.history) // first.calls))
    say(f"making a database of {nights} nights ...")
    folder = setting.new_folder("history")
    shutil.copy(first.folder / "sweep.yaml", folder)
    large = Path(shutil.copy(first.db, folder))
    multiply(large, nights)
    return History(first.db, large, nights * first.calls)


def multiply(db: Path, nights: int) -> None:
    """Turn a database of one run into one of `nights` runs."""
    settings = {"storage_compatibility_version": "v1.2.0", "checkpoint_threshold": "256MB"}
    with duckdb.connect(config={**settings}) as connection:
        connection.execute(f"attach '{db}' as db (row_group_size {ROW_GROUP_SIZE}); use db")
        connection.execute("set enable_progress_bar = false")
        connection.execute(_FIRST_NIGHT)
        for night in range(1, nights):
            connection.execute(_ANOTHER_NIGHT.format(night=night))
        renew_names(connection)
        # No two nights' models met, so each night's fit stands as a group of its own.
        connection.execute("update _store.ratings set evidence = evidence * ?", [nights])


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    size = int(sys.argv[2]) if sys.argv[2:] else HISTORY
    print(history(Setting(Path(sys.argv[1]).resolve(), history=size)).large)
