"""Adaptive pairing beside uniform sampling, on recorded verdicts and on a simulated judge."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import stats

from benchmarks import tournaments
from benchmarks.setting import Failed, Setting
from benchmarks.tables import Figure, Table, markdown
from benchmarks.tournaments import Outcomes, fit
from mtjudge.analysis.ratings.bradley_terry import CENTRE
from mtjudge.planning.adaptive.state import Floats, Ints

_H2O = "h2o_15x60.csv"
_FILES = {_H2O: 200, "qlora_vicuna_8x80.csv": 200, "qlora_oa_7x953.csv.gz": 50}
"""Each file is replayed with this many seeds."""
_RECORDED_SHARE, _SIMULATED_SEEDS = 0.3, 60
_QUALITIES: Floats = 0.15 * np.arange(36, dtype=np.float64)
_QUESTIONS, _SIMULATED_SHARE = 160, 0.1
_METHODS = ("adaptive", "uniform")
_COLUMNS = {"Spearman": ".4f", "Error, Elo": ".1f", "Scale": ".3f", "Coverage": ".1%"}


def measure(setting: Setting) -> Table:
    folder = Path(os.environ.get("MTJUDGE_DATA", "")) / "dense_pairs"
    if missing := [name for name in _FILES if not (folder / name).is_file()]:
        raise Failed(f"MTJUDGE_DATA must name a folder that holds dense_pairs/{missing[0]}")

    def seeds(count: int) -> range:
        return range(setting.seed, setting.seed + setting.scaled(count, 2))

    found = {}
    for name, count in _FILES.items():
        outcomes = tournaments.recorded(folder / name)
        found[name] = np.array([[*_replay(outcomes, seed)] for seed in seeds(count)])
    many = tournaments.simulated(_QUALITIES, 10_000, seeds(_SIMULATED_SEEDS).stop)
    truth = _full_ratings(many)
    found["simulated"] = np.array([[*_simulate(truth, seed)] for seed in seeds(_SIMULATED_SEEDS)])
    replayed = found[_H2O][:, 0, 0].mean()
    planted, _, _, covered = found["simulated"][:, 0].mean(axis=0)
    return Table(
        "Adaptive pairing",
        f"{_RECORDED_SHARE:.0%} of each file's matches, and {_SIMULATED_SHARE:.0%} of those of"
        f" {len(_QUALITIES)} simulated models on {_QUESTIONS} questions. Means over the seeds, with"
        " their standard errors. docs/methods/adaptive.md explains the columns.",
        [
            Figure(f"Spearman on {_H2O}", f"{replayed:.4f}", "0.99", replayed >= 0.99),
            Figure("Spearman with the planted order", f"{planted:.4f}", "0.985", planted >= 0.985),
            Figure("Coverage, simulated", f"{covered:.1%}", "93 to 97%", 0.93 <= covered <= 0.97),
        ],
        markdown(
            ("Verdicts", "Seeds", "Pairing", *_COLUMNS),
            (
                (name, len(figures), method, *map(_mean, figures[:, n].T, _COLUMNS.values()))
                for name, figures in found.items()
                for n, method in enumerate(_METHODS)
            ),
        ),
    )


def _replay(outcomes: Outcomes, seed: int) -> Iterator[tuple[float, ...]]:
    """Replay a file. An interval is about other questions, so coverage takes a fresh draw."""
    full = _full_ratings(outcomes)
    drawn = np.random.default_rng([seed, 1]).choice(outcomes, len(outcomes))
    plays = (_play(each, _RECORDED_SHARE, seed) for each in (outcomes, drawn))
    for matches, again in zip(*plays, strict=True):
        rating = fit(outcomes, matches, rounds=1).rating
        yield _spearman(rating, full), *_error_and_scale(rating, full), _covered(drawn, again, full)


def _simulate(truth: Floats, seed: int) -> Iterator[tuple[float, ...]]:
    outcomes = tournaments.simulated(_QUALITIES, _QUESTIONS, seed)
    full = _full_ratings(outcomes)
    for matches in _play(outcomes, _SIMULATED_SHARE, seed):
        rating = fit(outcomes, matches, rounds=1).rating
        covered = _covered(outcomes, matches, truth)
        yield _spearman(rating, _QUALITIES), *_error_and_scale(rating, full), covered


def _play(outcomes: Outcomes, share: float, seed: int) -> tuple[Ints, Ints]:
    matches = np.vstack(tournaments.adaptive(outcomes, share, seed))
    return matches, tournaments.uniform(outcomes, len(matches), seed)


def _full_ratings(outcomes: Outcomes) -> Floats:
    return fit(outcomes, tournaments.all_pairs(outcomes), rounds=1).rating


def _spearman(rating: Floats, truth: Floats) -> float:
    return float(stats.spearmanr(rating, truth).statistic)


def _error_and_scale(rating: Floats, full: Floats) -> tuple[float, float]:
    slope = (rating - CENTRE) @ (full - CENTRE) / ((full - CENTRE) ** 2).sum()
    return float(np.sqrt(np.mean((rating - full) ** 2))), float(slope)


def _covered(outcomes: Outcomes, matches: Ints, truth: Floats) -> float:
    fitted = fit(outcomes, matches)
    return float(np.mean((fitted.low <= truth) & (truth <= fitted.high)))


def _mean(values: Floats, form: str) -> str:
    return f"{values.mean():{form}} ± {stats.sem(values):{form}}"
