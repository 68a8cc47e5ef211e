"""What a report may hold of `meta`: the keys of a matrix, and what the user names."""

import json
from collections.abc import Sequence

from mtjudge.analysis.meta_groups import keys_of
from mtjudge.analysis.question_groups import known_columns, labels_of
from mtjudge.analysis.selection import select
from mtjudge.config.columns import cell_of
from mtjudge.config.definitions import Question
from mtjudge.errors import refuse, suggest
from mtjudge.store.reader import Reader


def check_admitted(reader: Reader, meta: Sequence[str]) -> None:
    """Refuse a key that no model and no question has, since it would silently show nothing."""
    if not meta:
        return
    versions = reader.versions()
    shown = [each for each in versions.by_id.values() if each.is_current and not each.is_hidden]
    keys = [key for model in shown if model.kind == "model" for key in keys_of(model)]
    columns = {name for own in cells(reader, meta).values() for name in own}
    if unknown := [key for key in meta if key not in (*keys, *columns)]:
        keys += known_columns(reader, (select(reader, b.id) for b in shown if b.kind == "bench"))
    refuse(
        [
            f"no model has '{key}' in its meta, and no question has such a column. "
            f"{suggest(key, dict.fromkeys(keys))}"
            for key in unknown
        ]
    )


def cells(reader: Reader, meta: Sequence[str]) -> dict[tuple[str, str], dict[str, list[str]]]:
    """Return the values of the named columns, by bench and question. A blank cell is left out."""
    found = {}
    for bench, id_, category, tags, own in reader.rows("slices.columns") if meta else ():
        question = Question(id_, category, (), tags=tuple(tags), meta=json.loads(own or "{}"))
        texts = {name: labels_of(cell_of(question, name)) for name in meta}
        found[bench, id_] = {name: values for name, values in texts.items() if values}
    return found
