"""The part of a sweep that `--only`, `--skip` and `--limit` choose."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import NamedTuple

from mtjudge.config.schema import CallerSpec, JudgeSpec, SweepSpec
from mtjudge.config.value_types import Mode
from mtjudge.display import counted
from mtjudge.errors import InputError, refuse, some, suggest


class Part(NamedTuple):
    only: Sequence[str] = ()
    skip: Sequence[str] = ()
    limit: int | None = None

    @property
    def flags(self) -> list[str]:
        """Return the words that choose this part on the command line."""
        values = {"--only": self.only, "--skip": self.skip}
        words = [word for flag, globs in values.items() for glob in globs for word in (flag, glob)]
        return words + (["--limit", str(self.limit)] if self.limit else [])


WHOLE = Part()


@dataclass(frozen=True)
class Chosen:
    """The names of a part's models and judges."""

    models: set[str]
    judges: set[str]
    left_out: set[str]
    """These are the sweep's other models."""
    skipped_judges: set[str]
    notes: list[str]

    @property
    def is_whole(self) -> bool:
        return not (self.left_out or self.skipped_judges)

    def has(self, caller: CallerSpec) -> bool:
        return caller.label in (self.judges if isinstance(caller, JudgeSpec) else self.models)

    def describe(self, asked: int, questions: int) -> list[str]:
        models = counted(len(self.models | self.left_out), "model")
        shares = [f"{len(self.models):,} of {models}"] if self.left_out else []
        shares += [f"{asked:,} of {questions:,} questions"] if asked < questions else []
        if self.skipped_judges:
            shares.append(f"no judging by {some(sorted(self.skipped_judges))}")
        return [f"This is part of the sweep: {', '.join(shares)}.", *self.notes] if shares else []


def choose(
    part: Part, spec: SweepSpec, baselines: Sequence[str], modes: Collection[Mode], judging: bool
) -> Chosen:
    """A glob is for models. Only one that skips no model skips judges, which may share a name."""
    models, judges = ([each.label for each in own] for own in (spec.models, spec.judges))
    refuse(list(_unmatched(part, models, judges)))
    skipped = _matching(part.skip, models)
    skipped_judges = judges_skipped(part, spec)
    if not (chosen := _matching(part.only or ["*"], models) - skipped):
        raise InputError("--skip leaves no model to run. Skip fewer.")
    if judging and skipped_judges == set(judges):
        raise InputError("--skip leaves no judge. To do without one, use --answers-only.")
    notes = []
    for name in (name for name in baselines if judging and name in models and name not in chosen):
        if name in skipped:
            raise InputError(
                f"--skip leaves out the baseline '{name}', which the other models play. "
                "Keep it, or add --answers-only."
            )
        chosen.add(name)
        notes.append(f"The baseline {name} is kept in, since the other models play it.")
    if judging and len({*chosen, *baselines}) == 1 and set(modes) != {"single"}:
        notes.append("With one model there are no matches.")
        judging = "single" in modes
    kept = set(judges) - skipped_judges if judging else set()
    return Chosen(chosen, kept, set(models) - chosen, skipped_judges, notes)


def judges_skipped(part: Part, spec: SweepSpec) -> set[str]:
    models, judges = ([each.label for each in own] for own in (spec.models, spec.judges))
    return _matching((glob for glob in part.skip if not _matching([glob], models)), judges)


def _matching(globs: Iterable[str], names: Collection[str]) -> set[str]:
    # A name may itself hold [ or ?.
    return {name for glob in globs for name in names if name == glob or fnmatchcase(name, glob)}


def _unmatched(part: Part, models: list[str], judges: list[str]) -> Iterator[str]:
    for flag, globs, names in ("--only", part.only, models), ("--skip", part.skip, models + judges):
        for glob in (glob for glob in globs if not _matching([glob], names)):
            is_judge = _matching([glob], judges)
            advice = "To leave judges out, use --skip." if is_judge else suggest(glob, names)
            yield f"{flag} '{glob}' matches no model of the sweep. {advice}"
