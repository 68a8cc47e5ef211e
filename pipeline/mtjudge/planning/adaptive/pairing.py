"""The choice of who meets whom in a round, and on which questions. No I/O.

Opponents follow from the overall strengths, and questions from who has played where. Neither looks
at how a model did on one question, so each pair's matches are a fair sample of its questions. That
keeps the plain Bradley-Terry fit on the scale of all pairs.
"""

from collections import defaultdict

import numpy as np

from mtjudge.planning.adaptive.state import Bools, Floats, Ints, TournamentState, chances

# At 6, an opponent 100 points away gets 61% of an equal's matches, and one 200 away gets 15%.
_CLOSENESS, _LEAST_WEIGHT = 6, 0.001
# Two models that luck has set far apart would stop meeting, and the error would stay. So strengths
# are pulled together, as by about 32 ties with an average model.
_SHRINKAGE = 8
_SLOTS_TO_COMPARE = 256


class RoundBuilder:
    def __init__(self, state: TournamentState, excluded: Ints, seed: int) -> None:
        """`excluded` holds the matches that were begun, and any others to leave out."""
        self._state = state
        self._rng = np.random.default_rng([seed % 2**64, len(state.matches)])
        slot, one, other = excluded.T
        self._excluded = excluded[state.answered[slot, one] & state.answered[slot, other]]
        answered = state.answered.astype(np.float32)
        self.open: Ints = (answered.T @ answered).astype(np.intp) - state.by_pair(self._excluded)
        """This counts the matches that can still be played, by model and opponent."""
        np.fill_diagonal(self.open, 0)

    def pick(self, goals: Floats, size: int, least: int, spare: int) -> Ints:
        """Pick at most `size` matches, which bring the models evenly towards their goals.

        Models with fewer than `least` come first. What they lack is set aside for them, and `spare`
        is what the share leaves beyond that.
        """
        return self._assign_slots(self._pairs(goals, size, least, spare))

    def _pairs(self, goals: Floats, size: int, least: int, spare: int) -> Ints:
        """Pair the model furthest from its goal with the close opponent that it has met least."""
        state = self._state
        chance = chances(state.shrunk_strengths(_SHRINKAGE))
        weight = (4 * chance * chance.T) ** _CLOSENESS + _LEAST_WEIGHT
        weight *= self._rng.uniform(0.99, 1, weight.shape)
        met, played, open_ = state.met.copy(), state.played.copy(), self.open.copy()
        group, waiting = _groups(met), goals > 0
        apart, jitter = group.any(), self._rng.uniform(0, 0.5, state.models)
        while size > 0:
            waiting &= played < (goals if spare > 0 else np.minimum(goals, least))
            if not waiting.any():
                break
            one = int(np.where(waiting, (played + jitter) / np.maximum(goals, 1), np.inf).argmin())
            free = open_[one] > 0
            if spare < 0:
                # Beyond the share, newcomers are measured against the models that are settled.
                free = _prefer(free, played >= least)
            if apart:
                free = _prefer(_prefer(free, group != group[one]), played == 0)
            priority = weight[one] / (met[one] + 0.5)
            other = int((free * priority).argmax())
            if not free[other]:
                waiting[one] = False
                continue
            spare += int(played[one] < least) + int(played[other] < least) - 1
            size -= 1
            for model, opponent in ((one, other), (other, one)):
                met[model, opponent] += 1
                open_[model, opponent] -= 1
                played[model] += 1
            if apart:
                group[group == max(group[[one, other]])] = min(group[[one, other]])
                apart = group.any()
        return np.triu(met - state.met)

    def _assign_slots(self, counts: Ints) -> Ints:
        """Put each pair's matches in the slots where its two models have played least."""
        state = self._state
        load = np.zeros((state.models, state.slots), np.int32)
        np.add.at(load, (state.matches[:, 1:], state.matches[:, :1]), 1)
        taken = defaultdict(list)
        for slot, one, other in self._excluded.tolist():
            taken[one, other].append(slot)
        picks = [np.empty((0, 3), np.intp)]
        for one, other in self._rng.permutation(np.argwhere(counts)).tolist():
            count = counts[one, other]
            slots = self._some_open_slots(one, other, count, taken[one, other])
            slots = slots[np.argsort(load[one, slots] + load[other, slots], kind="stable")[:count]]
            load[one, slots] += 1
            load[other, slots] += 1
            picks.append(np.column_stack([slots, np.tile([one, other], (count, 1))]))
        return np.vstack(picks)

    def _some_open_slots(self, one: int, other: int, count: int, taken: list[int]) -> Ints:
        """Return open slots in random order. Sampling saves a pass over a large bench."""
        every, answered = self._state.slots, self._state.answered
        for size in (min(every, _SLOTS_TO_COMPARE + 8 * count), every):
            slots = self._rng.choice(every, size, replace=False)
            slots = slots[answered[slots, one] & answered[slots, other] & ~np.isin(slots, taken)]
            if len(slots) >= count:
                break
        return slots


def _prefer(free: Bools, better: Bools) -> Bools:
    return both if (both := free & better).any() else free


def _groups(met: Ints) -> Ints:
    """Return for each model the lowest-numbered one that it met, directly or through others."""
    group = np.arange(len(met))
    while ((lower := np.where(met > 0, group, group[:, None]).min(axis=1)) < group).any():
        group = np.minimum(group, lower)
    return group
