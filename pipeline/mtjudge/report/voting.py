"""Blind voting. A ballot holds the answers alone; whose they are stays here until it is cast."""

import random
import secrets
from dataclasses import dataclass
from typing import Any

from mtjudge.errors import InputError
from mtjudge.report.ballot_box import BallotBox, identity
from mtjudge.report.listing import Case
from mtjudge.report.markup import to_html
from mtjudge.report.transcripts import asked
from mtjudge.store.reader import Reader
from mtjudge.store.records import VoteRecord

Row = dict[str, Any]

_CHOICES = ("first", "second", "tie")
# Pairs that a judge has matched or graded come first, since those can be compared with a vote.
_NEXT_PAIR = """
with answered as (
    select question_key, turn, model_id, label, name, bench_id
    from _store.results
    join _store.labels on id = model_id and is_current
    join _store.bench_questions using (question_key)
    where judge_id = 0 and status = 'ok'
        and bench_id in (select id from _store.labels where is_current)
),
pairs as (
    select
        bench_id, question_key, turn, one.model_id, other.model_id as opponent_id,
        one.label as model, other.label as opponent
    from answered as one
    join answered as other using (bench_id, question_key, turn)
    where one.name < other.name
),
voted as (
    select question_key, turn, model_id, opponent_id from _store.votes where voter = $voter
    union all
    select
        unnest($keys::bigint[]), unnest($turns::int[]),
        unnest($models::int[]), unnest($opponents::int[])
),
graded as (select distinct question_key, turn, model_id from _store.results where score is not null)
select pairs.*, label as bench, question_id
from pairs
anti join (
    from voted union all select question_key, turn, opponent_id, model_id from voted
) using (question_key, turn, model_id, opponent_id)
left join (
    select distinct question_key, turn, model_id, opponent_id, true as matched from _store.outcomes
) using (question_key, turn, model_id, opponent_id)
left join (select *, true as one_graded from graded) using (question_key, turn, model_id)
left join (select question_key, turn, model_id as opponent_id, true as other_graded from graded)
    using (question_key, turn, opponent_id)
join _store.labels on id = bench_id
join _store.questions using (question_key)
order by matched nulls last, (one_graded and other_graded) nulls last, random()
limit 1
"""


@dataclass
class _Ballot:
    vote: VoteRecord
    """By id, so that it lands on the versions shown even if a run has started others since."""
    database: str
    names: tuple[str, str]
    case: Case


class Booth:
    def __init__(self, box: BallotBox, voter: str) -> None:
        self._box, self._voter = box, voter
        self._ballots: dict[str, _Ballot] = {}

    def next_ballot(self, reader: Reader) -> Row:
        database = identity(reader)
        # The reader may not have the latest votes yet.
        recent = {b.vote for b in self._ballots.values() if b.vote.choice}
        recent |= {v for v in self._box.waiting(database).values() if v.voter == self._voter}
        fields = {"keys": 1, "turns": 2, "models": 4, "opponents": 5}
        columns = {name: [vote[n] for vote in recent] for name, n in fields.items()}
        pair = next(reader.sql_dicts(_NEXT_PAIR, columns | {"voter": self._voter}), None)
        if pair is None:
            return {"id": None}
        sides = [(pair["model_id"], pair["model"]), (pair["opponent_id"], pair["opponent"])]
        random.shuffle(sides)
        (first, first_name), (second, second_name) = sides
        id_, question, turn = secrets.token_hex(16), pair["question_key"], pair["turn"]
        vote = VoteRecord(id_, question, turn, self._voter, first, second, "", "")
        case = Case(*(pair[name] for name in Case._fields))
        self._ballots[id_] = _Ballot(vote, database, (first_name, second_name), case)
        said = reader.answers([(question, first), (question, second)])
        [row] = reader.sql_dicts("from _store.questions where question_key = ?", [question])
        stored = reader.sql_rows("select vote_key from _store.votes where voter = ?", [self._voter])
        return {
            "id": id_,
            "voter": self._voter,
            "cast": len({key for (key,) in stored} | {vote.vote_key for vote in recent}),
            "turn": turn,
            "question": asked(row),
            "answers": [
                {n: {"html": to_html(text)} for n, text in said[question, id_].items() if n <= turn}
                for id_ in (first, second)
            ],
        }

    def cast(self, ballot_id: str, choice: str) -> Row:
        """Only the first choice counts: after it, the voter has seen the names."""
        if choice not in _CHOICES:
            raise InputError(f"a choice is one of: {', '.join(_CHOICES)}.")
        if not (ballot := self._ballots.get(ballot_id)):
            raise InputError("This ballot is not known. Skip it, and vote on the next.")
        if not ballot.vote.choice:
            vote = ballot.vote._replace(choice=choice, written=choice)
            self._box.put(vote, ballot.database)
            ballot.vote = vote
        self._box.empty()
        first, second = ballot.names
        waiting = ballot.vote in self._box.waiting(ballot.database).values()
        return {
            "first": first,
            "second": second,
            "shown": ballot.case._asdict(),
            "waiting": waiting,
        }
