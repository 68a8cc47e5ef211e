"""Which models each judge grades, which it compares, and the baseline of each category."""

from collections.abc import Collection, Mapping, Sequence
from itertools import permutations
from typing import NamedTuple

from mtjudge.benches.bench import Bench
from mtjudge.config.definitions import Question
from mtjudge.config.schema import SweepSpec
from mtjudge.config.value_types import EVERY_CATEGORY, Mode, model_key
from mtjudge.errors import InputError, some, suggest
from mtjudge.planning.samples import Samples
from mtjudge.store.keys import NOBODY, Lineup

Lineups = dict[Lineup, tuple[str, ...] | None]
"""What is wanted for each turn, with the categories where it is wanted: None for all, and
none where single results are picked."""


def lineups(
    modes: Collection[Mode],
    judges: Sequence[int],
    models: Sequence[int],
    baselines: Mapping[int, tuple[str, ...] | None],
    samples: Samples,
    graders: Collection[int] = (),
) -> Lineups:
    """`baselines` gives the categories of each. One need not be among the models.

    The `graders` are those of the judges that cannot compare two answers.
    """
    shown: dict[tuple[int, int], tuple[str, ...] | None] = {}
    for baseline, categories in baselines.items():
        for model in (model for model in models if model != baseline):
            # Two baselines meet in the categories of both.
            where = categories and (*(shown.get((model, baseline)) or ()), *categories)
            shown[model, baseline] = shown[baseline, model] = where
    if "pairwise-adaptive" in modes:
        shown = dict.fromkeys(permutations(models, 2), ()) | shown
    if "pairwise-all" in modes:
        shown |= dict.fromkeys(permutations(models, 2))
    if "single" in modes:
        shown |= dict.fromkeys((model, NOBODY) for model in models)
    answering = dict(baselines) | dict.fromkeys(models)
    wanted = {(NOBODY, model, NOBODY): where for model, where in answering.items()}
    wanted |= {
        (judge, model, opponent): where
        for judge in judges
        for (model, opponent), where in shown.items()
        if not (opponent and judge in graders)
    }
    return {
        Lineup(*ids, sample): where
        for ids, where in wanted.items()
        for sample in samples.of_lineup(*ids[1:])
    }


class Baseline(NamedTuple):
    name: str
    """The name of one of the sweep's models, or of answers that the bench publishes."""
    categories: tuple[str, ...] | None
    """None means every category."""


def find_baselines(spec: SweepSpec, bench: Bench, chosen: Collection[Question]) -> list[Baseline]:
    """Return the baselines that the `chosen` questions need."""
    categories = {question.category: None for question in bench.questions}
    stated = {
        category.lower(): _label(name, spec, bench) for category, name in spec.baseline.items()
    }
    for unknown in stated.keys() - {EVERY_CATEGORY, *map(str.lower, categories)}:
        raise InputError(f"the bench has no category '{unknown}'. {suggest(unknown, categories)}")
    served: dict[str | None, list[str]] = {}
    for category in categories:
        name = stated.get(category.lower()) or stated.get(EVERY_CATEGORY)
        served.setdefault(name or bench.defaults.baselines.get(category), []).append(category)
    needed = {question.category for question in chosen}
    available = {*(model.label for model in spec.models), *bench.published}
    found = []
    for name, where in served.items():
        if needed.isdisjoint(where):
            continue
        if name is None or name not in available:
            raise InputError(_lacking(name, where, everywhere=len(served) == 1))
        found.append(Baseline(name, None if len(served) == 1 else tuple(where)))
    return found


def _label(written: str, spec: SweepSpec, bench: Bench) -> str:
    """A baseline goes by its name, or by provider/model where that is unique."""
    names = [*(model.label for model in spec.models), *bench.published]
    by_id = [model.label for model in spec.models if model.model == model_key(written)]
    if written not in names and len(by_id) != 1:
        advice = suggest(written, names)
        raise InputError(f"the baseline '{written}' is not among the models. {advice}")
    return written if written in names else by_id[0]


def _lacking(official: str | None, categories: list[str], everywhere: bool) -> str:
    if everywhere:
        return "'pairwise-baseline' needs 'baseline', the name of one of the models."
    why = f": the bench's is {official}, whose answers mtjudge does not have" if official else ""
    return (
        f"{some(categories)} needs a baseline{why}. Name one of the models, as in "
        f"'baseline: {{{categories[0]}: NAME}}', or choose other 'categories' under 'questions'."
    )
