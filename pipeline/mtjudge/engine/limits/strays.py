"""Tells 429s that come at random from those that our rate causes.

At a real limit the refusals crowd together, since each call that follows one finds the same empty
bucket. Stray ones come at random, and cost only their own call a wait.
"""

import math
from bisect import insort
from itertools import pairwise
from statistics import fmean, pvariance

_REFUSALS_KEPT = 64
# Below the least share, chance is too easily taken for a limit. Above the largest, it is no chance.
_LEAST_SHARE, _LARGEST_SHARE = 0.05, 0.3
# This is the logarithm of how much likelier a limit must be than chance. Each stray adds 1.
_FIRST_EVIDENCE, _MOST_EVIDENCE = 5.5, 12
_FAR_APART = 10
_GAPS_COMPARED, _TOO_ALIKE = 16, 1 / 8
_EPISODES_TO_MEASURE = 6
_CALLS_REMEMBERED = 100
# After so many calls with no refusal, strays are unlikely, and less evidence will do.
_CLEAN_START, _EVIDENCE_OF_A_CLEAN_START = 60, 3.5


class Strays:
    """Calls are known by their numbers, which count up as they are sent."""

    def __init__(self) -> None:
        self._refused: list[int] = []
        self._episodes = self._episodes_believed = self._episode_began = 0
        self._strays = self._strays_before_episode = self._not_due = 0
        # These count the latest episodes' calls, and those that were refused by chance.
        self._sent = self._by_chance = 0.0

    def caused_by_rate(self, number: int, was_due: bool) -> int:
        """Note a refusal. Return how many of the latest a limit explains, or 0 for a stray one.

        It `was_due` if we had gone beyond a limit that was found before.
        """
        insort(self._refused, number)
        self._not_due += not was_due
        if len(self._refused) > _REFUSALS_KEPT:
            self._strays += 1
            del self._refused[0]
        # A limit that was met with no stray before it is believed while it is being measured.
        was_due |= 0 < self._episodes < self._episodes_believed and not self._strays
        if was_due and len(self._refused) == 1 and self._by_chance <= _LEAST_SHARE * self._sent:
            return 1
        return self._crowded() or self._regular()

    @property
    def are_far_apart(self) -> bool:
        """Whether the last two refusals are too far apart to be the beginning of a crowd."""
        return len(self._refused) > 1 and self._refused[-1] - self._refused[-2] > _FAR_APART

    @property
    def ended_a_clean_start(self) -> bool:
        return len(self._refused) == self._excused == 1

    @property
    def _excused(self) -> int:
        """A first refusal that comes after a clean start is likelier a limit's than a stray."""
        return int(not (self._episodes or self._strays) and self._refused[0] > _CLEAN_START)

    def met_a_limit(self, refusals: int, last_sent: int, in_vain: bool) -> None:
        """Begin an episode. Slowing down was `in_vain` if the refusals went on at a lower rate."""
        self._strays += max(0, len(self._refused) - refusals - self._excused) + in_vain
        calls, strays = last_sent - self._episode_began, self._strays - self._strays_before_episode
        kept = math.exp(-calls / _CALLS_REMEMBERED)
        self._sent = kept * self._sent + calls
        self._by_chance = kept * self._by_chance + min(strays, self._not_due)
        if in_vain:
            self._by_chance = 2 * max(self._by_chance, _LEAST_SHARE * self._sent)
        if not self._episodes:  # A crowd among the first few calls is more often chance.
            self._episodes_believed = _EPISODES_TO_MEASURE if calls > _CLEAN_START else 2
        self._episodes += 1
        self._refused, self._episode_began = [], last_sent
        self._strays_before_episode, self._not_due = self._strays, 0

    def _regular(self) -> int:
        """A steady pace above a limit is refused at gaps more alike than chance makes them."""
        gaps = [
            later - earlier for earlier, later in pairwise(self._refused[-_GAPS_COMPARED - 1 :])
        ]
        if len(gaps) < _GAPS_COMPARED:
            return 0
        by_chance = fmean(gaps) * (fmean(gaps) - 1)  # This is the variance of a geometric law.
        return len(self._refused) if pvariance(gaps) < _TOO_ALIKE * by_chance else 0

    def _crowded(self) -> int:
        """Find the stretch of latest calls whose refusals chance explains least."""
        refused, most_evidence, crowd = self._refused, 0.0, 0
        for before, first in enumerate(refused[:-1]):
            # The first refusal only marks where the stretch begins.
            refusals, calls = len(refused) - before - 1, refused[-1] - first
            strays = self._strays + max(0, before - self._excused)
            if self._episodes:  # Near a limit, its own refusals would pass for the usual ones.
                usual = self._by_chance / self._sent
            else:  # A long stretch says as much about the usual share as the calls before it do.
                usual = (strays + refusals / 2) / (first + calls / 2 + 1 / _LEAST_SHARE)
            evidence = _evidence(refusals, calls, min(max(_LEAST_SHARE, usual), _LARGEST_SHARE))
            evidence -= min(_FIRST_EVIDENCE + strays + calls / 4, _MOST_EVIDENCE)
            if not strays and first > _CLEAN_START:
                evidence += _EVIDENCE_OF_A_CLEAN_START
            if evidence > most_evidence:
                most_evidence, crowd = evidence, refusals + 1
        return crowd


def _evidence(refusals: int, calls: int, usual_share: float) -> float:
    """Return the log-likelihood ratio of a raised share of refusals against the usual one."""
    if (share := refusals / calls) <= usual_share:
        return 0
    accepted = calls - refusals
    for_accepted = accepted and accepted * math.log((1 - share) / (1 - usual_share))
    return refusals * math.log(share / usual_share) + for_accepted
