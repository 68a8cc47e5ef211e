"""A sweep, from a file or from code, checked for all that it can get wrong by itself."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from mtjudge.config.catalog import BUILT_IN_PROVIDERS, built_in
from mtjudge.config.clouds import SETTINGS
from mtjudge.config.matrix import Problem, expand, matrix_keys
from mtjudge.config.schema import (
    LOG_BENCHES,
    VERSIONED_NAME,
    Api,
    CallerSpec,
    GateSpec,
    ProviderSpec,
    SweepSpec,
)
from mtjudge.config.yaml_file import KeyPath, read_yaml
from mtjudge.errors import InputError, refuse, suggest


@dataclass(frozen=True)
class Origin:
    """Where a sweep was written, for messages and for relative paths."""

    folder: Path
    file: Path | None = None
    lines: Mapping[KeyPath, int] = field(default_factory=dict)
    entries: Mapping[KeyPath, KeyPath] = field(default_factory=dict)
    """Where each model and judge was written, since a matrix makes many of one entry."""
    of_models: "Origin | None" = None
    """Where the models were written, if they come from the base of a gate."""
    matrix_keys: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each model's name, the keys of its meta that came from a matrix."""

    def written(self, keys: KeyPath) -> KeyPath:
        entries = (self.of_models if self.of_models and "models" in keys[:1] else self).entries
        return (*entries.get(keys[:2], keys[:2]), *keys[2:])

    def at(self, *keys: str | int) -> str:
        """Return `file:line` of the key or its nearest parent, or with no file, the key's path."""
        if self.of_models and keys[:2] in self.of_models.entries:
            return self.of_models.at(*keys)
        keys = self.written(keys)
        if not self.file:
            steps = (f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys)
            return "".join(steps).lstrip(".") or "sweep"
        while keys and keys not in self.lines:
            keys = keys[:-1]
        return f"{self.file}:{self.lines.get(keys, 1)}"

    def describe(self, problems: Iterable[Problem]) -> list[str]:
        """Put each problem after its place. Of a matrix, the first at fault stands for the rest."""
        by_place: dict[KeyPath, dict[KeyPath, list[str]]] = {}
        for keys, message in problems:
            by_place.setdefault(self.written(keys), {}).setdefault(keys, []).append(message)
        lines = []
        for at_fault in by_place.values():
            (keys, messages), *others = at_fault.items()
            differs = any(theirs != messages for _, theirs in others)
            rest = f"\n  The same goes for {len(others):,} more of this matrix." * differs
            lines += [f"{self.at(*keys)}: {message}{rest}" for message in messages]
        return lines

    def path(self, written: str) -> Path:
        return self.folder / os.path.expanduser(written)  # noqa: PTH111 (Path's raises on ~typo)


class Sweep:
    """What to ask, of which models, and who judges. The arguments are the sweep file's keys."""

    def __init__(
        self,
        *,
        models: Sequence[str | Mapping[str, Any]] | None = None,
        judges: Sequence[str | Mapping[str, Any]] | None = None,
        **keys: Any,
    ) -> None:
        data = _plain({"models": models, "judges": judges, **keys})
        self._spec, self._origin = _check(data, Origin(Path.cwd()))

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Self:
        sweep = cls.__new__(cls)
        sweep._spec, sweep._origin = _check(*_read(Path(path)))
        return sweep

    @property
    def grades_logs(self) -> bool:
        """Whether it has `conversations`, and so no model that a gate could hold to a standard."""
        return bool(self._spec.conversations)

    def with_gate(self, **rules: Any) -> "Sweep":
        """Return this sweep with some keys of its `gate` replaced."""
        try:
            gate = GateSpec.model_validate(self._spec.gate.model_dump() | _plain(rules))
        except ValidationError as invalid:
            said = (message for error in invalid.errors() for _, message in _explain(error))
            raise InputError("\n".join(said)) from None
        return pack(self._spec.model_copy(update={"gate": gate}), self._origin)

    def __repr__(self) -> str:
        models, judges = ([c.label for c in cs] for cs in (self._spec.models, self._spec.judges))
        if logs := self._spec.conversations:
            return f"Sweep(conversations={list(logs)}, judges={judges})"
        return f"Sweep(bench={self._spec.bench!r}, models={models}, judges={judges})"


def _read(file: Path) -> tuple[dict[str, Any], Origin]:
    data, lines = read_yaml(file)
    if not isinstance(data, dict):
        raise InputError(
            f"{file}:1: a sweep needs the keys 'models' and 'judges'. "
            "`mtjudge init` writes an example."
        )
    return data, Origin(file.absolute().parent, file, lines)


def needing_no_models(sweep: Sweep | str | os.PathLike[str]) -> Sweep:
    """Read a sweep of which only the providers and any judges will be used."""
    if isinstance(sweep, Sweep):
        return sweep
    data, origin = _read(Path(sweep))
    unused = {} if "conversations" in data else {"bench": "any", "models": [{"name": "any"}]}
    return pack(*_check(unused | data, origin))


def unpack(sweep: Sweep | str | os.PathLike[str]) -> tuple[SweepSpec, Origin]:
    """Return a sweep's checked keys and its origin, reading it first if it is a path."""
    if not isinstance(sweep, Sweep):
        sweep = Sweep.from_file(sweep)
    return sweep._spec, sweep._origin


def pack(spec: SweepSpec, origin: Origin) -> Sweep:
    """Return the sweep of keys that are already checked."""
    sweep = Sweep.__new__(Sweep)
    sweep._spec, sweep._origin = spec, origin
    return sweep


def derive(sweep: Sweep | str | os.PathLike[str] | None, **keys: Any) -> tuple[SweepSpec, Origin]:
    """Make a sweep of `keys`, with the providers, limits and prices of `sweep`, if given."""
    if any(isinstance(judge, Mapping) and judge.get("matrix") for judge in keys["judges"]):
        raise InputError("one judge is wanted here, so it cannot have a 'matrix'. Name one.")
    if sweep is None:
        return unpack(Sweep(**keys))
    spec, origin = unpack(sweep)
    work = {"bench", "questions", "samples", "modes", "baseline", "adaptive", "models", "judges"}
    kept = spec.model_dump(exclude={*work, "gate", "conversations", *_ONLY_FOR_LOGS})
    # The file's line numbers do not apply to the new keys.
    return _check(_plain(kept | keys), Origin(origin.folder))


def callers(spec: SweepSpec) -> Iterator[tuple[KeyPath, CallerSpec]]:
    """Yield every model and judge, with its place in the sweep."""
    yield from ((("models", n), model) for n, model in enumerate(spec.models))
    yield from ((("judges", n), judge) for n, judge in enumerate(spec.judges))


def _plain(value: object) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _check(written: Mapping[str, Any], origin: Origin) -> tuple[SweepSpec, Origin]:
    data, entries, problems = expand(written)
    refuse(origin.describe(problems))
    origin = replace(origin, entries=entries)
    problems = list(_misplaced_keys({key for key, value in data.items() if value is not None}))
    try:
        spec = SweepSpec.model_validate(data)
    except ValidationError as invalid:
        errors = invalid.errors()
        if any(error["type"] == "unknown_keys" and not error["loc"] for error in errors):
            problems = []  # A mistyped key may be the one that is missing.
        problems += [problem for error in errors for problem in _explain(error)]
    else:
        problems += [*_repeated_names(spec), *_provider_problems(spec), *_log_problems(spec)]
    refuse(origin.describe(problems))
    if spec.conversations:
        spec = spec.model_copy(update={"bench": LOG_BENCHES[spec.unit]})
    varied = {
        model.label: matrix_keys(written, entries.get(("models", n), ()))
        for n, model in enumerate(spec.models)
    }
    return spec, replace(origin, matrix_keys=varied)


Problems = Iterator[Problem]
NO_JUDGES = "'judges' is missing. Add it."
_ONLY_FOR_LOGS = ("unit", "model_name")
_NOT_FOR_LOGS = ("bench", "models", "samples", "baseline", "adaptive")

# Pydantic puts these among the keys that lead to an error.
_NOT_KEYS = re.compile(r"\[key\]|list|dict(\[.*\])?|(constrained-)?float")
_BY_JUDGE = ("max_drop",), ("min_score",)
# What a key must hold, by the start of pydantic's name for the error.
_MUST = {
    "greater_than_equal": "be {ge:g} or more",
    "greater_than": "be more than {gt:g}",
    "less_than_equal": "be {le:g} or less",
    "int_": "be a whole number",
    "float_": "be a number",
    "finite_number": "be a number",
    "bool_": "be true or false",
    "string_": "be text, and not a list or a mapping",
    "literal_error": "be {expected}",
    "model_type": "hold keys and values, as in '{{key: value}}'",
    "dict_type": "hold keys and values, as in '{{key: value}}'",
    "invalid-json-value": "hold only text, numbers, true, false, null, lists and mappings",
    "": "hold another kind of value. See the reference of sweep keys",
}


def _explain(error: ErrorDetails) -> Problems:
    """Put pydantic's error in our words. The value is not repeated, since it may be an API key."""
    keys, context = error["loc"], error.get("ctx", {})
    names = (key for key in reversed(keys) if isinstance(key, str) and not _NOT_KEYS.fullmatch(key))
    name = next(names, "sweep")
    match error["type"]:
        case "unknown_keys":
            yield from (((*keys, key), message) for key, message in context["keys"].items())
        case "dict_type" if str(keys[-1]).startswith("dict["):
            pass  # It may be a number too, and that error says more.
        case "float_type" if keys[-2:-1] in _BY_JUDGE and isinstance(error["input"], dict):
            pass
        case "missing":
            yield keys, f"'{name}' is missing. Add it."
        case "value_error":
            yield keys, f"{name}: {context['error']}"
        case "too_short":
            if not error["input"]:  # Otherwise its entries were refused, each with a message.
                yield keys, f"'{name}' is empty. List at least one."
        case "literal_error" if isinstance(word := error["input"], str):
            choices = re.findall(r"'(.+?)'", context["expected"])
            yield keys, f"'{name}' has no such choice. {suggest(word, choices)}"
        case "string_type" if isinstance(it := error["input"], dict) and [*it.values()] == [None]:
            yield keys, 'YAML reads braces as a mapping. Put quotes around them, as in "{column}".'
        case kind:
            must = next(text for start, text in _MUST.items() if kind.startswith(start))
            yield keys, f"'{name}' must {must.format(**context)}."


def _misplaced_keys(given: set[str]) -> Problems:
    if given.isdisjoint({"judges", "bench"}):  # A bench may have a check of its own.
        yield ("judges",), NO_JUDGES
    if "conversations" in given:
        for key in filter(given.__contains__, _NOT_FOR_LOGS):
            yield (key,), f"'{key}' does not go with 'conversations'. Remove one of the two."
        return
    if "models" not in given:
        yield ("models",), "'models' is missing. Add it."
    for key in filter(given.__contains__, _ONLY_FOR_LOGS):
        yield (key,), f"'{key}' goes with 'conversations'. Add them, or remove it."


def _log_problems(spec: SweepSpec) -> Problems:
    if spec.conversations and set(spec.modes or ()) - {"single"}:
        yield ("modes",), "a logged reply has no other to be compared with. Remove 'modes'."
    if VERSIONED_NAME.fullmatch(spec.model_name or ""):
        yield ("model_name",), f"'{spec.model_name}' reads as a stored version. Leave out '@v'."


def _repeated_names(spec: SweepSpec) -> Problems:
    seen = set()
    for keys, caller in callers(spec):
        if (keys[0], caller.label) in seen:
            yield keys, f"two {keys[0]} are named '{caller.label}'. Give one another 'name'."
        seen.add((keys[0], caller.label))


def _provider_problems(spec: SweepSpec) -> Problems:
    known = [*spec.providers, *BUILT_IN_PROVIDERS]
    own_systems = {way for model in spec.models for way in model.ways} - {"model"}
    uses = [((*keys, "model"), caller.model) for keys, caller in callers(spec) if caller.model]
    uses += [(("limits", k), k) for k in spec.limits if k.partition("/")[0] not in own_systems]
    uses += [(("prices", key), key) for key in spec.prices]
    for keys, model in uses:
        if (name := model.partition("/")[0]) not in known:
            advice = f"{suggest(name, known)} Add a server of your own under 'providers'."
            yield keys, f"unknown provider '{name}'. {advice}"
    for name, provider in spec.providers.items():
        if name not in BUILT_IN_PROVIDERS and not provider.api:
            yield ("providers", name), f"'{name}' needs 'api'. {suggest('', get_args(Api))}"
        for key, cause in _misplaced_settings(name, provider):
            yield ("providers", name, key), cause
    yield from dict(_unspoken_apis(spec)).items()


def _misplaced_settings(name: str, provider: ProviderSpec) -> Iterator[tuple[str, str]]:
    own = [key for key, setting in SETTINGS.items() if setting.provider == name]
    remedy = "Use " + " and ".join(f"'{key}'" for key in own) if own else "Remove it"
    for key, setting in SETTINGS.items():
        if getattr(provider, key) and key not in own:
            yield key, f"'{key}' is a setting of '{setting.provider}', not of '{name}'. {remedy}."
    if provider.scope and name in BUILT_IN_PROVIDERS.keys() - {"azure"}:
        yield "scope", f"'scope' is for an Entra token, which '{name}' does not take. Remove it."
    elif provider.scope and provider.api_key_env:
        yield "scope", f"'{name}' has both 'scope' and 'api_key_env'. Keep one."


def _unspoken_apis(spec: SweepSpec) -> Problems:
    """A built-in provider that is given a URL may be a gateway, which can speak anything."""
    for keys, caller in callers(spec):
        name = (caller.model or "").partition("/")[0]
        known, stated = built_in(spec, name), spec.providers.get(name, ProviderSpec())
        is_elsewhere = (caller.base_url or stated.base_url) and name not in ("vertex", "bedrock")
        if not known or is_elsewhere:
            continue
        spoken = (known.api, *known.other_apis)
        if (api := caller.api or stated.api) and api not in spoken:
            yield (
                (*keys, "api") if caller.api else ("providers", name, "api"),
                f"'{name}' does not speak '{api}'. Use {' or '.join(map(repr, spoken))}, "
                "or add a server of your own under 'providers'.",
            )
