"""Decides whether a file's votes are on the answers of models that are called here.

A name alone does not show it, since anyone's votes may name `gpt-4`. It takes the answers
themselves, or the user's word that the votes were drawn from this database's matches.
"""

from collections.abc import Sequence

from mtjudge.config.definitions import Imported
from mtjudge.config.versions import Versions
from mtjudge.interop.result_file import Vote
from mtjudge.store.reader import Reader


def called_versions(
    reader: Reader, versions: Versions, votes: Sequence[tuple[int, Vote]], is_declared: bool
) -> dict[str, int | None]:
    """Map each name that is called here to the version voted on, or to None if that is unsure."""
    sides: dict[str, list[tuple[int, int, str | None]]] = {}
    for question, vote in votes:
        for name, shown in zip((vote.model, vote.opponent), vote.answers, strict=True):
            sides.setdefault(name, []).append((question, vote.turn, shown))
    # Votes on a model that has no answers here were not drawn from this database's matches.
    answered = {versions.by_id[id_].name for (id_,) in reader.rows("importer.models_with_answers")}
    is_declared = is_declared and answered >= set(sides)
    found: dict[str, int | None] = {}
    for name, own in sorted(sides.items()):
        named = sorted(versions.named("model", name), key=lambda v: not v.is_current)
        if not named or isinstance(named[0].definition, Imported):
            continue
        found[name] = None
        for version in named:
            said = reader.answers({(question, version.id, 1) for question, _, _ in own})
            is_trusted = is_declared and version.is_current
            if all(
                (stored := said[question, version.id, 1].get(turn)) is not None
                and (shown.split() == stored.split() if shown else is_trusted)
                for question, turn, shown in own
            ):
                found[name] = version.id
                break
    return found
