"""The next round of an adaptive tournament, from what is stored."""

import math
import random
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from itertools import combinations

from mtjudge.store.reader import Reader

Match = tuple[int, int, int, int]
"""Question key, turn, the smaller model id, the larger."""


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
    begun, answered = _begun(reader, tournament), _answered(reader, tournament)

    def open_(match: Match) -> bool:
        return match not in tried and all((*match[:2], id_) in answered for id_ in match[2:])

    if unfinished := sorted(m for m, done in begun.items() if not done and open_(m)):
        return unfinished
    every = _all_pairs(reader, tournament)
    random.Random(tournament.seed).shuffle(every)
    left = math.floor(len(every) * (tournament.share or 1) + 1e-9) - len(begun)
    return [m for m in every if m not in begun and open_(m)][: max(0, left)]


def matches_left(reader: Reader, tournament: Tournament) -> int:
    begun = _begun(reader, tournament)
    allowed = math.floor(len(_all_pairs(reader, tournament)) * (tournament.share or 1) + 1e-9)
    return max(allowed, len(begun)) - sum(begun.values())


def _all_pairs(reader: Reader, tournament: Tournament) -> list[Match]:
    keys = set(tournament.question_keys)
    slots = {(key, turn) for key in keys for turn in tournament.turns.get(key, ())}
    query = "select question_key, turn from _store.bench_turns where bench_id = ?"
    slots |= {(k, turn) for k, turn in reader.rows(query, [tournament.bench_id]) if k in keys}
    pairs = list(combinations(sorted(tournament.model_ids), 2))
    return [(*slot, *pair) for slot in sorted(slots) for pair in pairs]


def _answered(reader: Reader, tournament: Tournament) -> set[tuple[int, ...]]:
    return set(
        reader.rows(
            "select question_key, turn, model_id from _store.results"
            " where judge_id = 0 and status = 'ok'"
        )
    )


def _begun(reader: Reader, tournament: Tournament) -> dict[Match, bool]:
    rows = reader.rows(
        """
        select question_key, turn, least(model_id, opponent_id), greatest(model_id, opponent_id),
            count(*) filter (status <> 'failed') = 2
        from (select * exclude (run_id), null as status from _store.run_picks
            union all by name from _store.results)
        where judge_id = $judge and question_key in (select unnest($keys::bigint[]))
            and model_id in (select unnest($ids::int[]))
            and opponent_id in (select unnest($ids::int[]))
        group by all
        """,
        {
            "judge": tournament.judge_id,
            "keys": list(tournament.question_keys),
            "ids": list(tournament.model_ids),
        },
    )
    return {row[:4]: row[4] for row in rows}
