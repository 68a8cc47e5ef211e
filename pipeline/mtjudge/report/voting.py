"""Blind voting. A ballot holds two answers, and their models' names stay here until it is cast."""

import json
import os
import random
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mtjudge.analysis.vote_draws import draw_for_voter
from mtjudge.errors import Error, InputError
from mtjudge.report.evidence import Case, Row, question_html
from mtjudge.report.markup import to_html
from mtjudge.store.connections import held_to_write
from mtjudge.store.locks import running_process
from mtjudge.store.reader import Reader
from mtjudge.store.records import Population, VoteRecord
from mtjudge.store.writer import Writer

_CHOICES = ("first", "second", "tie")


def identity(reader: Reader) -> str:
    """Return what tells this database from a later one at its path, whose ids mean other models."""
    [(created,)] = reader.rows("voting.created_at")
    return str(created)


class PendingVotes:
    """Votes that wait, each in a file beside the database, until that can be written."""

    def __init__(self, database: Path) -> None:
        self._database = database
        self.folder = Path(f"{database.resolve()}.votes")

    def put(self, vote: VoteRecord, database_identity: str, population: Population | None) -> None:
        self.folder.mkdir(exist_ok=True)
        # A population can be large, so only the first waiting vote of a draw carries it.
        carried = {other.population_key for other in self.waiting(database_identity).values()}
        population = None if vote.population_key in carried else population
        content = {"database": database_identity, "vote": vote._asdict(), "population": population}
        draft = self.folder / f"{vote.vote_key}-{vote.choice}.draft"
        with draft.open("w", encoding="utf-8") as file:
            json.dump(content, file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(draft.with_suffix(".json"))

    def waiting(self, database_identity: str) -> dict[Path, VoteRecord]:
        votes = {}
        for file in self.folder.glob("*.json"):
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
                writer = Writer(connection)
                for file in votes:
                    if population := json.loads(file.read_bytes()).get("population"):
                        writer.add_population(Population(*population))
                writer.add_votes(list(votes.values()))
            for file in votes:
                file.unlink(missing_ok=True)
            self.folder.rmdir()


@dataclass
class _Ballot:
    vote: VoteRecord
    """It holds ids, so that it counts for the versions shown even if a run has started others."""
    database: str
    revealed: Row
    """The voter is shown this after the vote: the models' names, and which transcript it was."""
    population: Population | None


class Ballots:
    """The pairs of answers that one voter is shown, and the votes on them."""

    def __init__(self, pending: PendingVotes, voter: str, disputed: Sequence[str] = ()) -> None:
        """With two judges in `disputed`, the pairs are those on which they differ."""
        self._pending, self._voter, self._disputed = pending, voter, disputed
        self._ballots: dict[str, _Ballot] = {}
        self._populations: dict[str, Population] = {}

    def next_ballot(self, reader: Reader) -> Row:
        database = identity(reader)
        # The reader may not have the latest votes yet.
        known = [ballot.vote for ballot in self._ballots.values()]
        known += [v for v in self._pending.waiting(database).values() if v.voter == self._voter]
        known += [VoteRecord(*row) for row in reader.rows("voting.stored", voter=self._voter)]
        votes = [vote for vote in known if vote.choice in _CHOICES]
        if not (draw := draw_for_voter(reader, votes, self._disputed)):
            return {"id": None}
        pair, population = draw.pair, draw.population
        if population:  # All the ballots of a draw share one copy.
            population = self._populations.setdefault(population.key, population)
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
        said = reader.answers([(question, first, 1), (question, second, 1)])
        [row] = reader.dicts("voting.question", question=question)
        row["images"] = [i | {"url": reader.image_url(i)} for i in row["images"] or ()]
        return {
            "id": id_,
            "voter": self._voter,
            "cast": len({vote.vote_key for vote in votes}),
            "turn": turn,
            "question": question_html(row),
            "answers": [
                {n: {"html": to_html(text)} for n, text in own.items() if n <= turn}
                for own in said.values()
            ],
        }

    def cast(self, ballot_id: str, choice: str) -> Row:
        """Record a vote. Only the first counts, since after it the voter has seen the names."""
        if choice not in _CHOICES:
            raise InputError(f"a choice is one of: {', '.join(_CHOICES)}.")
        if not (ballot := self._ballots.get(ballot_id)):
            raise InputError("This ballot is not known. Skip it, and vote on the next.")
        if not ballot.vote.choice:
            vote = ballot.vote._replace(choice=choice, written=choice)
            self._pending.put(vote, ballot.database, ballot.population)
            ballot.vote = vote
        self._pending.store()
        waiting = ballot.vote in self._pending.waiting(ballot.database).values()
        return ballot.revealed | {"waiting": waiting}

    def skip(self, ballot_id: str) -> None:
        """Record that the voter passed over a ballot. Its pair may come again."""
        if (ballot := self._ballots.get(ballot_id)) and not ballot.vote.choice:
            skip = ballot.vote._replace(choice="skip", written="skip")
            self._pending.put(skip, ballot.database, ballot.population)
            self._pending.store()
