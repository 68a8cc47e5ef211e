"""Which pairs of answers people are asked to vote on, and the record of how they were drawn."""

import random
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import combinations, groupby, product
from math import ceil, floor
from typing import NamedTuple

from mtjudge.analysis.selection import old_and_new
from mtjudge.config.definitions import digest
from mtjudge.errors import InputError
from mtjudge.store.keys import NOBODY
from mtjudge.store.reader import Reader
from mtjudge.store.records import Population, VoteRecord

Key = tuple[int, int, int, int]
"""A question, a turn, and two models with the lower id first."""
_HARDLY = 1e-4


class Pair(NamedTuple):
    """A row of the query `voting.pairs`."""

    question_key: int
    turn: int
    model_id: int
    opponent_id: int
    bench: str
    question_id: str
    model: str
    opponent: str
    is_in_order: bool
    """The names are in alphabetical order. This says whether the ids are in that order too."""
    is_shown: bool
    is_matched: bool
    is_graded: bool

    @property
    def key(self) -> Key:
        return self.question_key, self.turn, self.model_id, self.opponent_id


class Draw(NamedTuple):
    pair: Pair
    drawn: str
    population: Population | None = None


class VoterDraws:
    """Draws one pair at a time. Listing all pairs is slow, so the list is kept while it holds."""

    def __init__(self, disputed: Sequence[str]) -> None:
        """With two judges in `disputed`, the pairs are those on which they differ."""
        self._disputed = disputed
        self._listed_from: object = None
        self._pairs: list[Pair] = []
        self._pool: list[Pair] = []
        self._population: Population | None = None

    def draw(self, reader: Reader, votes: Sequence[VoteRecord]) -> Draw | None:
        """Choose the next pair for someone who has cast these votes."""
        self._renew(reader)
        voted = set(map(_key, votes))
        if not (population := self._population):
            pair = _any_but(self._pairs, voted)
            return Draw(pair, "disputed") if pair else None
        # To pass over the pairs that were voted on in another draw would make this one uneven.
        done = {_key(vote) for vote in votes if vote.population_key == population.key}
        if pair := _any_but(self._pool, done):
            return Draw(pair, "random", population)
        left = _pool([pair for pair in self._pairs if pair.key not in voted])
        return Draw(random.choice(left), "unknown") if left else None

    def _renew(self, reader: Reader) -> None:
        if (state := list(reader.rows("voting.state"))) == self._listed_from:
            return
        if self._disputed:
            self._pairs = disputed_pairs(reader, self._disputed)
        else:
            self._pairs = _shown(reader)
            self._pool = _pool(self._pairs)
            self._population = _population(reader, (pair.key for pair in self._pool))
        self._listed_from = state


def _any_but(pairs: Sequence[Pair], done: set[Key]) -> Pair | None:
    """Give every pair that is not done the same chance. The first try nearly always finds one."""
    if pairs and (pair := random.choice(pairs)).key not in done:
        return pair
    left = [pair for pair in pairs if pair.key not in done]
    return random.choice(left) if left else None


def draw_for_sheet(
    reader: Reader, count: int, bench: str | None, judge: str | None
) -> tuple[list[Pair], Population]:
    """Draw up to `count` pairs. One that the same draw gave before comes only after all others."""
    judge_id = reader.versions().find("judge", judge).id if judge else NOBODY
    pairs = _shown(reader, bench, judge_id)
    pool = _pool([pair for pair in pairs if pair.is_matched or not judge])
    population = _population(reader, (pair.key for pair in pool))
    taken = set(reader.rows("voting.taken", population=population.key))
    random.shuffle(pool)
    return sorted(pool, key=lambda pair: pair.key in taken)[:count], population


def disputed_pairs(reader: Reader, judges: Sequence[str]) -> list[Pair]:
    ids = [judge.id for judge in old_and_new(reader.versions(), "judge", *judges)]
    disputed = set(reader.rows("voting.disputed", judges=ids))
    return [pair for pair in _shown(reader) if pair.key in disputed]


def declared_population(reader: Reader, bench_id: int, votes: Sequence[VoteRecord]) -> Population:
    """Return the bench's matches or, if it has none yet, all that the votes' models could play."""
    keys = [pair.key for pair in _pairs(reader, [bench_id], NOBODY) if pair.is_matched]
    questions = reader.questions(bench_id)
    if not keys:
        models = sorted({id_ for vote in votes for id_ in (vote.model_id, vote.opponent_id)})
        turns = [(key, turn) for key, own in questions.items() for turn in own.asked_turns]
        keys = [(*turn, *two) for turn, two in product(turns, combinations(models, 2))]
    people = {voter for (voter,) in reader.rows("voting.people")}
    voted = {_key(vote) for vote in votes if vote.voter in people} & set(keys)
    # A model that chance would hardly have passed over was not in the draw, whatever is declared.
    seen = {id_ for key in voted for id_ in key[2:]}
    played = Counter(id_ for key in keys for id_ in key[2:] if id_ not in seen)
    absent = {id_ for id_, n in played.items() if (1 - n / len(keys)) ** len(voted) < _HARDLY}
    keys = [key for key in keys if absent.isdisjoint(key[2:])]
    in_category = [(f"in the category '{questions[key[0]].category}'", key[0]) for key in keys]
    at_turn = [(f"at turn {key[1]}", key[0]) for key in keys]
    for parts in (in_category, at_turn):
        drawn = [part for part, key in zip(parts, keys, strict=True) if key in voted]
        if drawn and (uneven := unevenness(parts, drawn)):
            raise InputError(
                f"--random-votes: these votes are no random draw from all the matches: {uneven}. "
                "Nothing was imported. If the draw has more files, import them all in one command. "
                "Otherwise leave the flag out, and draw votes with `mtjudge ballots`."
            )
    return _population(reader, keys)


def unevenness(matches: Sequence[tuple[str, int]], drawn: Sequence[tuple[str, int]]) -> str | None:
    """Describe the part, if any, that has more or fewer of the votes than chance allows.

    Each of `matches`, and of the `drawn` among them, is given as its part and its question. Either
    single matches or whole questions may have been drawn, so a part must be unlikely both ways.
    """
    per_question = Counter(matches)
    share = len(drawn) / len(matches)
    much_voted = [each for each, n in Counter(drawn).items() if n > share * per_question[each]]
    played, votes, sizes, voted, much = (
        Counter(part for part, _ in each)
        for each in (matches, drawn, per_question, {*drawn}, much_voted)
    )
    total, chances = sizes.total(), {}
    for part, size in sizes.items():
        # A draw of pairs follows the share of the matches, and one of questions does not.
        low, high = sorted((size, total * played[part] / len(matches)))
        reached = _chance(voted[part], voted.total(), floor(low), ceil(high), total)
        as_matches = _chance(votes[part], len(drawn), played[part], played[part], len(matches))
        as_questions = _chance(much[part], much.total(), size, size, total)
        chances[part] = min(reached, max(as_matches, as_questions))
    part = min(chances, key=chances.__getitem__)
    if chances[part] > _HARDLY / 4 / len(sizes):
        return None
    return (
        f"{votes[part] / len(drawn):.0%} of what was voted on is {part}, "
        f"against {played[part] / len(matches):.0%} of what was played"
    )


def _chance(hits: int, draws: int, least: int, most: int, total: int) -> float:
    """Return the chance of so few or so many hits, if `least` to `most` of `total` are hits."""
    from scipy.stats import hypergeom

    if not draws:
        return 1.0
    fewer, more = (
        hypergeom.cdf(hits, total, least, draws),
        hypergeom.sf(hits - 1, total, most, draws),
    )
    return float(min(fewer, more))


def _pairs(reader: Reader, benches: Sequence[int], judge_id: int) -> list[Pair]:
    return [Pair(*row) for row in reader.rows("voting.pairs", benches=benches, judge=judge_id)]


def _shown(reader: Reader, bench: str | None = None, judge_id: int = NOBODY) -> list[Pair]:
    benches = [version.id for version in reader.versions().benches(bench)]
    return [pair for pair in _pairs(reader, benches, judge_id) if pair.is_shown]


def _pool(pairs: list[Pair]) -> list[Pair]:
    """Keep the matches, or else the graded pairs, since a vote can be compared with those."""
    return [p for p in pairs if p.is_matched] or [p for p in pairs if p.is_graded] or pairs


def _population(reader: Reader, keys: Iterable[Key]) -> Population:
    in_order = sorted(keys, key=lambda key: (key[1:], key[0]))
    members = [
        (turn, low, high, [key[0] for key in own])
        for (turn, low, high), own in groupby(in_order, lambda key: key[1:])
    ]
    # An id means another model in another database, and the key must still hold after a merge.
    created = dict(reader.rows("voting.models_created_at"))
    models = sorted({(id_, created[id_]) for member in members for id_ in member[1:3]})
    return Population(digest([members, models])[:32], members)


def _key(vote: VoteRecord) -> Key:
    low, high = sorted((vote.model_id, vote.opponent_id))
    return vote.question_key, vote.turn, low, high
