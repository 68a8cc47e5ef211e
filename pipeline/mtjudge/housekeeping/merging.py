"""Merges other databases into ours."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from mtjudge.config.columns import columns_digest
from mtjudge.errors import refuse, some
from mtjudge.housekeeping.matching import Catalog, match
from mtjudge.store.instances import Connection
from mtjudge.store.merging import Merger
from mtjudge.store.reader import Reader


def read_catalog(path: Path, connection: Connection) -> Catalog:
    reader = Reader(connection)
    versions, created = reader.versions(), dict(reader.rows("merging.definitions_created"))
    benches = (id_ for id_, version in versions.by_id.items() if version.kind == "bench")
    questions = {id_: reader.questions(id_) for id_ in benches}
    accepted = {id_ for (id_,) in reader.rows("measurements.accepted_ids")}
    return Catalog(path, versions, created, questions, accepted)


def _edited_columns(catalogs: Sequence[Catalog], rename: Mapping[str, str]) -> Iterator[str]:
    """Results that were made with other values of a column would stand side by side as if alike."""
    definitions = (v.definition for each in catalogs for v in each.versions.by_id.values())
    read = sorted({name for each in definitions for name in getattr(each, "columns", None) or ()})
    first: dict[int, int] = {}
    for number, catalog in enumerate(catalogs if read else ()):
        for bench in catalog.versions.benches(None):
            if number and bench.name in rename:
                continue
            digests = {k: columns_digest(q, read) for k, q in catalog.questions[bench.id].items()}
            if keys := [key for key, own in digests.items() if first.setdefault(key, own) != own]:
                ids = some([catalog.questions[bench.id][key].id for key in keys])
                yield (
                    f"{catalog.path}: its bench '{bench.name}' has other values in the columns "
                    f"that are read ({some(read)}) for question {ids}. Run both sweeps on one "
                    f"file first, or keep it apart with --rename {bench.name}=NEW."
                )


def merge(
    own: Catalog,
    ours: Connection,
    others: Mapping[Path, Connection],
    rename: Mapping[str, str],
    as_versions: bool,
) -> list[dict[str, Any]]:
    """Return a row of counts and notes for each file. Call it within a transaction."""
    catalogs = [read_catalog(*each) for each in others.items()]
    refuse(list(_edited_columns([own, *catalogs], rename)))
    rows = []
    for file, found in zip(others, match(own, catalogs, rename, as_versions), strict=True):
        merger = Merger(ours, others[file], found.renumbering)
        refuse(
            [
                f"{file}: its bench '{name}' has the ids of the one that is here, but other "
                "questions. Give it another name with --rename OLD=NEW."
                for name in merger.reworded_benches()
            ]
        )
        notes = found.notes + [
            f"'{own.versions.by_id[id_].label}' was served as '{served}' there, and never here. "
            "A run of it now needs 'allow_drift'."
            for id_, served in merger.served_otherwise().items()
        ]
        rows.append({"file": str(file)} | merger.copy() | {"notes": notes})
    return rows
