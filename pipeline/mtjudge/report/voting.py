"""Blind voting. A ballot holds two answers, and their models' names stay here until it is cast."""

import json
import os
import random
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from mtjudge.analysis.blinding import blinded, names_of
from mtjudge.analysis.vote_draws import VoterDraws
from mtjudge.errors import Error, InputError
from mtjudge.report.evidence import Case, Row, question_html
from mtjudge.report.markup import to_html
from mtjudge.store.connections import held_to_write
from mtjudge.store.locks import running_process
from mtjudge.store.reader import Reader
from mtjudge.store.records import Population, VoteRecord
from mtjudge.store.writer import Writer

_CHOICES = ("first", "second", "tie")
_WITHDRAWN = "withdrawn"


def identity(reader: Reader) -> str:
    """Return what tells this database from a later one at its path, whose ids mean other models."""
    [(created,)] = reader.rows("voting.created_at")
    return str(created)


class PendingVotes:
    """Votes that wait, each in a file beside the database, until that can be written."""

    def __init__(self, database: Path) -> None:
        self._database = database
        self.folder = Path(f"{database.resolve()}.votes")
        self._numbers = count()

    def put(
        self,
        vote: VoteRecord,
        database_identity: str,
        population: Population | None,
        replaces: bool = False,
    ) -> None:
        """With `replaces`, this takes the place of an earlier choice on the same ballot."""
        self.folder.mkdir(exist_ok=True)
        # A population can be large, so only the first waiting vote of a draw carries it.
        carried = {other.population_key for other in self.waiting(database_identity).values()}
        population = None if vote.population_key in carried else population
        content = {"database": database_identity, "vote": vote._asdict(), "population": population}
        # No file is written twice, since another server may be about to store and remove it.
        draft = self.folder / f"{vote.vote_key}-{next(self._numbers):09}.draft"
        with draft.open("w", encoding="utf-8") as file:
            json.dump(content | {"replaces": replaces}, file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(draft.with_suffix(".json"))

    def waiting(self, database_identity: str) -> dict[Path, VoteRecord]:
        """Return the waiting votes. Those on one ballot are in the order of their casting."""
        votes = {}
        for file in sorted(self.folder.glob("*.json")):
            with suppress(OSError, ValueError, LookupError, TypeError):  # It stays where it is.
                content = json.loads(file.read_bytes())
                if content["database"] == database_identity:
                    votes[file] = VoteRecord(**content["vote"])
        return votes

    def store(self) -> None:
        """Store the waiting votes, unless the database is busy. It is safe to repeat."""
        if not any(self.folder.glob("*.json")) or not self._database.is_file():
            return
        if running_process(self._database) is not None:
            return
        # Locked as a run locks it, so that a run that has just ended can still read its results.
        # A run that is starting waits for the moment that this takes.
        with suppress(Error, OSError):
            with held_to_write(self._database, wait=False) as connection:
                votes = self.waiting(identity(Reader(connection)))
                writer, changed = Writer(connection), {}
                for file, vote in votes.items():
                    content = json.loads(file.read_bytes())
                    if population := content.get("population"):
                        writer.add_population(Population(*population))
                    if content.get("replaces"):
                        changed[vote.vote_key] = vote
                writer.add_votes([v for v in votes.values() if v.vote_key not in changed])
                writer.replace_votes(list(changed.values()))
            for file in votes:
                file.unlink(missing_ok=True)
            self.folder.rmdir()


@dataclass
class _Ballot:
    vote: VoteRecord
    """It holds ids, so that it counts for the versions shown even if a run has started others."""
    database: str
    names: Row
    """The voter is shown this after the vote: the models' names, and which transcript it was."""
    population: Population | None
    is_revealed: bool = False


class Ballots:
    """The pairs of answers that one voter is shown, and the votes on them.

    A choice can be changed until the names are revealed. After that it can only be withdrawn.
    """

    def __init__(self, pending: PendingVotes, voter: str, disputed: Sequence[str] = ()) -> None:
        """With two judges in `disputed`, the pairs are those on which they differ."""
        self._pending, self._voter, self._draws = pending, voter, VoterDraws(disputed)
        self._disputed = disputed
        self._ballots: dict[str, _Ballot] = {}

    def next_ballot(self, reader: Reader, ballot_id: str | None = None) -> Row:
        """Draw a ballot, or else show the one of `ballot_id` again."""
        database = identity(reader)
        votes = self._votes(reader, database)
        about = {
            "voter": self._voter,
            "cast": sum(vote.choice in _CHOICES for vote in votes),
            "disputed": list(self._disputed),
        }
        ballot = self._ballots.get(ballot_id or "")
        if not ballot or ballot.database != database:
            ballot = self._draw(reader, votes, database)
        if not ballot:
            return about | {"id": None}
        vote = ballot.vote
        question = vote.question_key
        said = reader.answers([(question, vote.model_id, 1), (question, vote.opponent_id, 1)])
        [row] = reader.dicts("voting.question", question=question)
        row["images"] = [i | {"url": reader.image_url(i)} for i in row["images"] or ()]
        sides = [[own.get(n + 1, "") for n in range(vote.turn)] for own in said.values()]
        names = names_of(reader.versions(), (vote.model_id, vote.opponent_id))
        shown = blinded(sides, names, [row["system"], *row["turns"], *row["context"]])
        return about | {
            "id": vote.vote_key,
            "turn": vote.turn,
            "question": question_html(row),
            "answers": [
                {n: {"html": to_html(a.text), "trace": a.trace} for n, a in enumerate(own, 1)}
                for own in shown
            ],
            "outcome": self._outcome(ballot),
        }

    def cast(self, ballot_id: str, choice: str, reveal: bool = True) -> Row:
        """Record a vote, unless the voter has seen the names. Return the choice that counts."""
        if choice not in _CHOICES:
            raise InputError(f"a choice is one of: {', '.join(_CHOICES)}.")
        ballot = self._known(ballot_id, "Skip it, and vote on the next.")
        if not ballot.is_revealed and choice != ballot.vote.choice:
            self._record(ballot, choice, choice)
        ballot.is_revealed |= reveal
        return self._outcome(ballot)

    def withdraw(self, ballot_id: str) -> Row:
        """Turn a vote into a skip. Its pair does not come again, since it is no longer blind."""
        ballot = self._known(ballot_id, "Its vote stands.")
        if ballot.vote.choice in _CHOICES:
            self._record(ballot, "skip", _WITHDRAWN)
            ballot.is_revealed = True
        return self._outcome(ballot)

    def skip(self, ballot_id: str) -> None:
        """Record that the voter passed over a ballot. Its pair may come again."""
        if (ballot := self._ballots.get(ballot_id)) and not ballot.vote.choice:
            skip = ballot.vote._replace(choice="skip", written="skip")
            self._pending.put(skip, ballot.database, ballot.population)
            del self._ballots[ballot_id]
            self._pending.store()

    def _votes(self, reader: Reader, database: str) -> list[VoteRecord]:
        """Return the voter's last word on each ballot. The reader may not have the latest yet."""
        known = [VoteRecord(*row) for row in reader.rows("voting.stored", voter=self._voter)]
        known += [v for v in self._pending.waiting(database).values() if v.voter == self._voter]
        known += [ballot.vote for ballot in self._ballots.values() if ballot.database == database]
        latest = {v.vote_key: v for v in known if v.choice in _CHOICES or v.written == _WITHDRAWN}
        return list(latest.values())

    def _draw(self, reader: Reader, votes: Sequence[VoteRecord], database: str) -> _Ballot | None:
        if not (draw := self._draws.draw(reader, votes)):
            return None
        pair, population = draw.pair, draw.population
        names = (pair.model, pair.opponent) if pair.is_in_order else (pair.opponent, pair.model)
        sides = list(zip((pair.model_id, pair.opponent_id), names, strict=True))
        random.shuffle(sides)
        (first, first_name), (second, second_name) = sides
        id_, question, turn = secrets.token_hex(16), pair.question_key, pair.turn
        key = population.key if population else None
        vote = VoteRecord(id_, question, turn, self._voter, first, second, "", "", draw.drawn, key)
        case = {name: getattr(pair, name) for name in Case._fields}
        revealed = {"first": first_name, "second": second_name, "shown": case}
        self._ballots[id_] = _Ballot(vote, database, revealed, population)
        return self._ballots[id_]

    def _known(self, ballot_id: str, remedy: str) -> _Ballot:
        if not (ballot := self._ballots.get(ballot_id)):
            raise InputError(f"This ballot is not known. {remedy}")
        return ballot

    def _record(self, ballot: _Ballot, choice: str, written: str) -> None:
        vote = ballot.vote._replace(choice=choice, written=written)
        self._pending.put(vote, ballot.database, ballot.population, bool(ballot.vote.choice))
        ballot.vote = vote
        self._pending.store()

    def _outcome(self, ballot: _Ballot) -> Row:
        waiting = ballot.vote in self._pending.waiting(ballot.database).values()
        names = ballot.names if ballot.is_revealed else {}
        return names | {"choice": ballot.vote.choice, "waiting": waiting}
