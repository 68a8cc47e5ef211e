"""The next round of an adaptive tournament, from what is stored."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field

import numpy as np

from mtjudge.analysis.ratings.stored import current_ratings
from mtjudge.analysis.selection import select
from mtjudge.display import counted
from mtjudge.planning.adaptive.round_size import Target, allowance, choose
from mtjudge.planning.adaptive.state import Bools, Floats, Ints, TournamentState
from mtjudge.store.reader import Reader
from mtjudge.store.records import Rater

Match = tuple[int, int, int, int]
"""A match is a question key, a turn, the smaller model id and the larger."""


@dataclass(frozen=True)
class Tournament:
    bench_id: int
    judge_id: int
    model_ids: Sequence[int]
    question_keys: Sequence[int]
    share: float | None
    width: float | None
    seed: int
    turns: Mapping[int, Sequence[int]] = field(default_factory=dict)
    """These are the judged turns by question key, for questions that are not stored yet."""


def next_round(reader: Reader, tournament: Tournament, tried: Set[Match]) -> list[Match]:
    """Return no match once the tournament is over. Unfinished matches come first, as a round."""
    stored = _Stored(reader, tournament)
    if len(stored.ids) < 2 or not stored.slots:
        return []
    state = stored.state()
    slot, one, other = state.matches.T
    ready = stored.unfinished & state.answered[slot, one] & state.answered[slot, other]
    if again := [match for match in stored.named(state.matches[ready]) if match not in tried]:
        return again
    if not allowance(state.played, state.slots, tournament.share).left:
        return []
    target = None if tournament.width is None else Target(tournament.width, stored.widths())
    excluded = np.unique(np.vstack([state.matches, stored.numbered(tried)]), axis=0)
    return sorted(stored.named(choose(state, tournament.share, tournament.seed, target, excluded)))


def matches_left(reader: Reader, tournament: Tournament) -> int:
    """Count the matches to come if nothing fails. With a `width`, this is an upper bound."""
    stored = _Stored(reader, tournament)
    played = np.bincount(stored.matches[:, 1:].ravel(), minlength=len(stored.ids))
    left = allowance(played, len(stored.slots), tournament.share).left
    unfinished = int(stored.unfinished.sum())
    if left and tournament.width is not None and not unfinished and played.all():
        state = stored.state(np.ones((len(stored.slots), len(stored.ids)), np.bool_))
        target = Target(tournament.width, stored.widths())
        if not len(choose(state, tournament.share, tournament.seed, target)):
            return 0
    return unfinished + left


def shortfall(reader: Reader, tournament: Tournament) -> str | None:
    """Say what a finished tournament did not achieve, going by the stored ratings."""
    ids = {"bench": tournament.bench_id, "judge": tournament.judge_id}
    [(rated, widest)] = reader.rows("tournament.rated", **ids, ids=list(tournament.model_ids))
    is_limited = (tournament.share or 1) < 1
    if unrated := len(tournament.model_ids) - rated:
        # Where matches are left, it was failures and not the share that stopped them.
        is_spent = is_limited and not matches_left(reader, tournament)
        advice = " Raise 'share' under 'adaptive'." if is_spent else ""
        return f"{counted(unrated, 'model')} played no match.{advice}"
    if tournament.width and widest > tournament.width:
        advice = ", or a larger 'share'" if is_limited else ""
        return (
            f"the widest interval is {widest:.0f} points, above the 'width' of "
            f"{tournament.width:g}. That takes more questions{advice}."
        )
    return None


class _Stored:
    """What the database holds of a tournament, with its slots and models numbered in order."""

    def __init__(self, reader: Reader, tournament: Tournament) -> None:
        self._reader, self._tournament = reader, tournament
        keys = set(tournament.question_keys)
        stored = reader.rows("tournament.turns", bench=tournament.bench_id)
        slots = {(key, turn) for key, turn in stored if key in keys}
        slots |= {(key, turn) for key in keys for turn in tournament.turns.get(key, ())}
        self.slots, self.ids = sorted(slots), sorted(set(tournament.model_ids))
        self._places = {
            "keys": [key for key, _ in self.slots],
            "turns": [turn for _, turn in self.slots],
            "ids": self.ids,
        }
        table = reader.table("tournament.begun", **self._places, judge=tournament.judge_id)
        *places, self.unfinished, self._points = (each.to_numpy() for each in table.columns)
        self.matches: Ints = np.column_stack(places)

    def state(self, answered: Bools | None = None) -> TournamentState:
        if answered is None:
            answered = np.zeros((len(self.slots), len(self.ids)), np.bool_)
            table = self._reader.table("tournament.answered", **self._places)
            answered[table["slot"].to_numpy(), table["model"].to_numpy()] = True
        question = np.unique(self._places["keys"], return_inverse=True)[1]
        return TournamentState(question, answered, self.matches, self._points)

    def widths(self) -> Floats:
        """Take the widths from the fit that `results` shows, so that the two always agree."""
        rater = Rater(self._tournament.bench_id, self._tournament.judge_id, "", False, 0)
        everything = select(self._reader, rater.bench_id)
        ratings = current_ratings(self._reader, rater, everything, with_resamples=False)
        ours = [each for each in ratings if each.model_id in self.ids]
        # A model that has not met the main group has no interval on its scale.
        main = min((each.group_number for each in ours), default=0)
        found = {r.model_id: r.rating_high - r.rating_low for r in ours if r.group_number == main}
        return np.array([found.get(id_, np.inf) for id_ in self.ids])

    def named(self, matches: Ints) -> list[Match]:
        return [(*self.slots[s], self.ids[a], self.ids[b]) for s, a, b in matches.tolist()]

    def numbered(self, matches: Set[Match]) -> Ints:
        slots = {slot: n for n, slot in enumerate(self.slots)}
        places = {id_: n for n, id_ in enumerate(self.ids)}
        rows = [
            (slots[key, turn], places[one], places[other])
            for key, turn, one, other in matches
            if (key, turn) in slots and one in places and other in places
        ]
        return np.array(rows, np.intp).reshape(-1, 3)
