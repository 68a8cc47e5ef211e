"""Turns the marks on a returned ballot sheet into votes."""

from collections.abc import Iterator

from mtjudge.config.definitions import digest
from mtjudge.errors import InputError
from mtjudge.interop.ballot_sheet import answers_shown
from mtjudge.interop.result_file import ANONYMOUS, Item, Note, ResultFile
from mtjudge.store.reader import Reader
from mtjudge.store.records import BallotRecord, VoteRecord
from mtjudge.store.writer import Writer

_UNKNOWN = Note("unknown_ballot", "left out", "this database drew no ballot with this id")
_BLANK = Note("blank", "left out", "'winner' is not filled in")
_SKIPPED = Note("skipped", "left out", "the voter skipped it, and that is recorded")
_REPLACED = Note("other_answer", "left out", "its answers are no longer the stored ones")
_REPEATED = Note("duplicate", "left out", "a later row has the same ballot and voter")
_CHANGED = Note("changed", "kept", "it replaces another choice by the same voter")
_NAMELESS = Note(
    "no_voter",
    "kept",
    "it names no voter, so the same choice on another copy counts once and a different one "
    "counts too; write a name in 'voter'",
)


def take_back(reader: Reader, writer: Writer, sheet: ResultFile) -> str:
    """Store a sheet's votes and skips, and return the name of their bench."""
    keys = [item.question_id for item in sheet.items]
    ballots = {row[0]: BallotRecord(*row) for row in reader.rows("voting.ballots", keys=keys)}
    if not ballots:
        raise InputError(
            f"{sheet.path}:{sheet.items[0].line}: this database drew none of these ballots. "
            "Give --db the database that `mtjudge ballots` was run on."
        )
    latest: dict[str, tuple[Item, VoteRecord]] = {}
    for item, vote in _votes(reader, sheet, ballots):
        if earlier := latest.get(vote.vote_key):
            sheet.notes[_REPEATED].append(earlier[0].line)
        latest[vote.vote_key] = item, vote
    stored = {row[0]: VoteRecord(*row).choice for row in reader.rows("importer.votes")}
    sheet.items, changed = [], []
    for item, vote in latest.values():
        if stored.get(vote.vote_key, vote.choice) != vote.choice:
            sheet.notes[_CHANGED].append(item.line)
            changed.append(vote)
        if vote.choice == "skip":
            sheet.notes[_SKIPPED].append(item.line)
        else:
            sheet.items.append(item)
            sheet.notes[_NAMELESS] += [item.line] if vote.voter == ANONYMOUS else []
    sheet.new = writer.add_votes([vote for _, vote in latest.values()])
    writer.replace_votes(changed)
    questions = [ballot.question_key for ballot in ballots.values()]
    return ", ".join(name for (name,) in reader.rows("voting.benches_of", questions=questions))


def _votes(
    reader: Reader, sheet: ResultFile, ballots: dict[str, BallotRecord]
) -> Iterator[tuple[Item, VoteRecord]]:
    marks = [(item, item.mark) for item in sheet.items if item.mark]
    if len(marks) < len(sheet.items):
        raise InputError(f"{sheet.path}: holds both ballots and other rows. Give each a file.")
    # People write their name once, and sorting may then move it to any row.
    names = {mark.voter for _, mark in marks} - {""}
    usual = names.pop() if len(names) == 1 else ANONYMOUS
    shown = dict(zip(ballots, answers_shown(reader, list(ballots.values())), strict=True))
    for item, (key, voter, choice, written) in marks:
        if not (ballot := ballots.get(key)):
            sheet.notes[_UNKNOWN].append(item.line)
        elif not choice:
            sheet.notes[_BLANK].append(item.line)
        elif digest(shown[key]) != ballot.answers_digest:
            sheet.notes[_REPLACED].append(item.line)
        else:
            voter = voter or usual
            # Without a name, another choice may be another person's, so it replaces nothing.
            own = digest([key, voter.casefold(), choice if voter == ANONYMOUS else ""])
            where, sides = (ballot.question_key, ballot.turn), (ballot.model_id, ballot.opponent_id)
            how = "random", ballot.population_key
            vote = VoteRecord(own, *where, voter, *sides, choice, written, *how)
            yield item, vote._replace(file=str(sheet.path), line=item.line, sha256=sheet.sha256)
