"""The next round of an adaptive tournament, from what is stored."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field

import numpy as np

from mtjudge.display import counted
from mtjudge.planning.adaptive.round_size import Target, allowance, choose
from mtjudge.planning.adaptive.state import Board, Bools, Floats, Ints
from mtjudge.store.reader import Reader
from mtjudge.store.records import Rater

Match = tuple[int, int, int, int]
"""Question key, turn, the smaller model id, the larger."""

_PLACES = """
with slots as (
    select unnest($keys::bigint[]) as question_key, unnest($turns::int[]) as turn,
        unnest(range(len($turns::int[]))) as slot
),
models as (select unnest($ids::int[]) as id, unnest(range(len($ids::int[]))) as place)
"""
_ANSWERED = f"""{_PLACES}
select slot, place from _store.results
join slots using (question_key, turn)
join models on id = model_id
where judge_id = 0 and status = 'ok'
"""
_BEGUN = f"""{_PLACES},
orders as (
    select question_key, turn, model_id, opponent_id, status, choice
    from _store.results where judge_id = $judge
    union all
    select question_key, turn, model_id, opponent_id, null, null
    from _store.run_picks where judge_id = $judge
),
begun as (
    select
        slot, least(model.place, opponent.place) as one,
        greatest(model.place, opponent.place) as other,
        count(choice) < 2 and count(*) filter (status not in ('ok', 'failed')) = 0 as unfinished,
        if(count(choice) = 2, avg(
            if(choice = 'tie', 0.5, ((choice = 'first') = (model_id < opponent_id))::int)
        ), null) as mean
    from orders
    join slots using (question_key, turn)
    join models as model on model.id = model_id
    join models as opponent on opponent.id = opponent_id
    group by all
)
select
    slot, one, other, unfinished,
    case when mean is null then 'nan'::double when mean in (0, 1) then mean else 0.5 end as points
from begun
order by slot, one, other
"""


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
    """The judged turns by question key, for questions that are not stored yet."""


def next_round(reader: Reader, tournament: Tournament, tried: Set[Match]) -> list[Match]:
    """Empty once the tournament is over. What earlier runs left unfinished comes first, alone."""
    stored = _Stored(reader, tournament)
    if len(stored.ids) < 2 or not stored.slots:
        return []
    board = stored.board()
    slot, one, other = board.matches.T
    ready = stored.unfinished & board.answered[slot, one] & board.answered[slot, other]
    if again := [match for match in stored.named(board.matches[ready]) if match not in tried]:
        return again
    if not allowance(board.played, board.slots, tournament.share).left:
        return []
    target = None if tournament.width is None else Target(tournament.width, stored.widths())
    barred = np.unique(np.vstack([board.matches, stored.numbered(tried)]), axis=0)
    return sorted(stored.named(choose(board, tournament.share, tournament.seed, target, barred)))


def matches_left(reader: Reader, tournament: Tournament) -> int:
    """If every answer comes in and nothing fails. With a `width`, an upper bound."""
    stored = _Stored(reader, tournament)
    played = np.bincount(stored.matches[:, 1:].ravel(), minlength=len(stored.ids))
    left = allowance(played, len(stored.slots), tournament.share).left
    unfinished = int(stored.unfinished.sum())
    if left and tournament.width is not None and not unfinished and played.all():
        board = stored.board(np.ones((len(stored.slots), len(stored.ids)), np.bool_))
        target = Target(tournament.width, stored.widths())
        if not len(choose(board, tournament.share, tournament.seed, target)):
            return 0
    return unfinished + left


def shortfall(reader: Reader, tournament: Tournament) -> str | None:
    """What a tournament that has ended did not achieve, by the stored ratings."""
    [(rated, widest)] = reader.sql_rows(
        "select count(*), max(rating_high - rating_low) from _store.ratings"
        " where bench_id = ? and judge_id = ? and list_contains(?::int[], model_id)"
        " and not style_control",
        [tournament.bench_id, tournament.judge_id, list(tournament.model_ids)],
    )
    if unrated := len(tournament.model_ids) - rated:
        return f"{counted(unrated, 'model')} played no match. Raise 'share' under 'adaptive'."
    if tournament.width and widest > tournament.width:
        return (
            f"the widest interval is {widest:.0f} points, above the 'width' of "
            f"{tournament.width:g}. That takes more questions, or a larger 'share' if one is set."
        )
    return None


class _Stored:
    """What the database holds of a tournament, with its slots and models numbered in order."""

    def __init__(self, reader: Reader, tournament: Tournament) -> None:
        self._reader, self._tournament = reader, tournament
        keys = set(tournament.question_keys)
        query = "select question_key, turn from _store.bench_turns where bench_id = ?"
        slots = {
            (k, turn) for k, turn in reader.sql_rows(query, [tournament.bench_id]) if k in keys
        }
        slots |= {(key, turn) for key in keys for turn in tournament.turns.get(key, ())}
        self.slots, self.ids = sorted(slots), sorted(set(tournament.model_ids))
        self._places = {
            "keys": [key for key, _ in self.slots],
            "turns": [turn for _, turn in self.slots],
            "ids": self.ids,
        }
        table = reader.sql_table(_BEGUN, self._places | {"judge": tournament.judge_id})
        *places, self.unfinished, self._points = (each.to_numpy() for each in table.columns)
        self.matches: Ints = np.column_stack(places)

    def board(self, answered: Bools | None = None) -> Board:
        if answered is None:
            answered = np.zeros((len(self.slots), len(self.ids)), np.bool_)
            table = self._reader.sql_table(_ANSWERED, self._places)
            answered[table["slot"].to_numpy(), table["place"].to_numpy()] = True
        question = np.unique(self._places["keys"], return_inverse=True)[1]
        return Board(question, answered, self.matches, self._points)

    def widths(self) -> Floats:
        """From the very fit that `results` shows, so that the two agree on when it is enough."""
        from mtjudge.analysis.rating_fit import fit_ratings  # SciPy is slow to import.

        rater = Rater(self._tournament.bench_id, self._tournament.judge_id, "", False, 0)
        ours = [each for each in fit_ratings(self._reader, rater) if each.model_id in self.ids]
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
