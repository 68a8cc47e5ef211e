"""Two versions of a sweep: which of their models pair, and what else differs between them."""

import filecmp
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple, Self

from mtjudge.config.definitions import digest
from mtjudge.config.endpoints import provider_of
from mtjudge.config.functions import identify
from mtjudge.config.locations import Checkout, Isolated
from mtjudge.config.schema import CallerSpec, ModelSpec, ProviderSpec, Section, SweepSpec
from mtjudge.config.sweep import Origin
from mtjudge.config.yaml_file import KeyPath
from mtjudge.errors import InputError, some

_YARDSTICK = "questions", "samples", "modes", "baseline", "adaptive", "allow_missing"


class Side(NamedTuple):
    spec: SweepSpec
    origin: Origin

    def isolated(self, checkout: Checkout, is_from_git: bool = False) -> Self:
        """Tie the models to this side's files. One from git may name the head's."""

        def own(written: str) -> str:
            path = self.origin.path(written)
            return str(checkout.own(path) if is_from_git else path)

        def tied(model: ModelSpec) -> ModelSpec:
            changes: dict[str, object] = {}
            if model.system_file:
                changes["system_file"] = own(model.system_file)
            if isinstance(model.tools, str):
                changes["tools"] = own(model.tools)
            if isinstance(written := model.function, str):
                file, _, name = written.strip().rpartition(":")
                written = f"{own(file)}:{name}" if file.endswith(".py") else written
                key = "python" if model.python else "run_tools"
                changes[key] = Isolated(written, self.origin.folder, checkout)
            return model.model_copy(update=changes)

        return self._with(map(tied, self.spec.models))

    def revised(self, marks: Mapping[str, str]) -> Self:
        """Add to the revision of these models, by name, what their definitions cannot show."""

        def marked(model: ModelSpec) -> ModelSpec:
            revision = "+".join(filter(None, [model.revision, marks[model.label]]))
            return model.model_copy(update={"revision": revision})

        return self._with(marked(m) if m.label in marks else m for m in self.spec.models)

    def _with(self, models: Iterable[ModelSpec]) -> Self:
        return self._replace(spec=self.spec.model_copy(update={"models": tuple(models)}))


def pair(head: SweepSpec, base: SweepSpec) -> dict[str, str]:
    """Return the name of each head model's counterpart in the base, if it has one."""
    new, old = ([model.label for model in side.models] for side in (head, base))
    pairs = {name: name for name in new if name in old}
    match [name for name in new if name not in old], [name for name in old if name not in new]:
        case [added], [removed]:  # A name follows the model's id, unless it is stated.
            pairs[added] = removed
    return pairs


def not_told_apart(head: Side, base: Side) -> Iterator[tuple[ModelSpec, ModelSpec]]:
    """Yield each pair of models, the head's first, unless each states a revision of its own."""
    pairs, olds = pair(head.spec, base.spec), {model.label: model for model in base.spec.models}
    for new in (model for model in head.spec.models if model.label in pairs):
        old = olds[pairs[new.label]]
        if not (new.revision and old.revision and new.revision != old.revision):
            yield new, old


def told_apart_by_address(head: Side, base: Side) -> tuple[Side, Side, list[str]]:
    """A definition has no URL or headers, so two servers would share one version. Add notes."""
    news, olds = {}, {}
    for new, old in not_told_apart(head, base):
        here, there = _address(new, head.spec), _address(old, base.spec)
        if here and there and here != there and new.model == old.model:
            news[new.label], olds[old.label] = digest(here), digest(there)
    notes = [
        f"The URL or headers of {name} have changed, so their digest is its revision on each side."
        for name in news
    ]
    return head.revised(news), base.revised(olds), notes


def base_in_place_of_head(
    head: Side, base: Side, pairs: Mapping[str, str], opponents: Collection[str]
) -> Side:
    """Return the head's sweep with the base's models in `pairs`, and the head's `opponents`."""
    heads = {model.label: model for model in head.spec.models}
    wanted = {old: heads[new] for new, old in pairs.items() if new not in opponents}
    found = {("models", n): m for n, m in enumerate(base.spec.models) if m.label in wanted}
    shared = [model for name, model in heads.items() if name in opponents]
    taken = {_provider(each) for each in (*head.spec.judges, *shared)}
    models, providers = [], dict(head.spec.providers)
    for keys, model in found.items():
        changes: dict[str, object] = {"samples": wanted[model.label].samples}
        if _has_moved(model, head.spec, base.spec):
            name = _provider(model)
            stated = base.spec.providers.get(name, ProviderSpec())
            if name not in taken:
                providers[name] = stated
            elif _differs_in_url_alone(stated, providers.get(name, ProviderSpec())):
                changes["base_url"] = model.base_url or stated.base_url
            else:
                raise InputError(
                    f"{base.origin.at(*keys)}: '{model.label}' needs the base's provider '{name}', "
                    "and a judge needs the head's, which differs. Rename the head's."
                )
        models.append(model.model_copy(update=changes))
    models += shared
    in_use = {each.model or f"{''.join(each.ways)}/{each.label}" for each in models}
    in_use |= {f"python/{each.label}" for each in models if each.run_tools}
    in_use |= {judge.model or "" for judge in head.spec.judges}
    update: dict[str, object] = {"models": tuple(models), "providers": providers}
    for key in ("limits", "prices"):
        both = getattr(base.spec, key) | getattr(head.spec, key)
        update[key] = {k: value for k, value in both.items() if "/" not in k or k in in_use}
    places: dict[KeyPath, KeyPath] = {
        ("models", n): base.origin.written(keys) for n, keys in enumerate(found)
    }
    origin = replace(head.origin, of_models=replace(base.origin, entries=places))
    return Side(head.spec.model_copy(update=update), origin)


def _provider(caller: CallerSpec) -> str:
    return (caller.model or "").partition("/")[0]


def _has_moved(model: ModelSpec, head: SweepSpec, base: SweepSpec) -> bool:
    """Say whether its provider is another server in the head. If not, the head's settings do."""
    if not model.model:
        return False
    old, new = (provider_of(side, model.model) for side in (base, head))
    is_gone = _provider(model) in base.providers.keys() - head.providers.keys()
    return is_gone or (old.api, old.base_url) != (new.api, new.base_url)


def _differs_in_url_alone(old: ProviderSpec, new: ProviderSpec) -> bool:
    return bool(old.base_url) and {*_changed_keys(old, new)} <= {"base_url", "timeout"}


def what_else_differs(head: Side, base: Side) -> Iterator[str]:
    """Yield what a reviewer should know, since the comparison itself cannot show it."""
    if rules := _changes(base.spec.gate, head.spec.gate):
        yield f"The gate's own rules have changed, and the head's apply: {'; '.join(rules)}."
    if judges := [*_judge_changes(head, base)]:
        yield f"The judges have changed, and the head's judge both sides: {'; '.join(judges)}."
    asked = _changes(base.spec, head.spec, "bench", *_YARDSTICK)
    if head.spec.bench == base.spec.bench and _is_edited(head.spec.bench, head, base):
        asked.append(f"{head.spec.bench} was edited")
    if asked:
        yield f"What is asked has changed, and the head's serves both sides: {'; '.join(asked)}."
    yield from _on_models(head, base)


def _on_models(head: Side, base: Side) -> Iterator[str]:
    pairs = pair(head.spec, base.spec)
    olds = {model.label: model for model in base.spec.models}
    if gone := [name for name in olds if name not in pairs.values()]:
        yield f"Only the base has {some(gone)}, which was not run."
    for new in (model for model in head.spec.models if model.label in pairs):
        name, old = new.label, olds[pairs[new.label]]
        if name in head.spec.baseline.values():
            yield f"{name} is the baseline, so the head's plays both sides, and is not measured."
        elif name != old.label:
            yield f"{name} is held against {old.label}, as each is on one side only."
        elif new.revision != old.revision:
            continue
        elif _has_same_file(new, old, head, base):
            yield (
                f"The file of {name}'s function is the same on both sides. Only 'revision' or "
                "--base-ref tells apart the code that it imports and the files that it reads."
            )


def _has_same_file(new: ModelSpec, old: ModelSpec, head: Side, base: Side) -> bool:
    if not (new.function and old.function) or isinstance(new.function, Isolated):
        return False  # The head is isolated only where its files tell the sides apart.
    try:
        return identify(new.function, head.origin) == identify(old.function, base.origin)
    except InputError:  # The run says where.
        return False


def _address(model: ModelSpec, spec: SweepSpec) -> object:
    if model.model:
        return model.base_url or provider_of(spec, model.model).base_url
    return model.http and [model.http.url, model.http.headers]


def _judge_changes(head: Side, base: Side) -> Iterator[str]:
    news, olds = ({judge.label: judge for judge in side.spec.judges} for side in (head, base))
    yield from (f"{name} was removed" for name in olds if name not in news)
    for name, new in news.items():
        if name not in olds:
            yield f"{name} was added"
        elif keys := _changed_keys(olds[name], new):
            yield f"{name} has another {', '.join(keys)}"
        else:
            code = new.check.rpartition(":")[0] if isinstance(new.check, str) else ""
            code = code if code.endswith(".py") else f"{code.replace('.', '/')}.py"
            files = filter(None, [new.prompts, new.references, code])
            yield from (f"{file} was edited" for file in files if _is_edited(file, head, base))


def _is_edited(written: str, head: Side, base: Side) -> bool:
    new, old = head.origin.path(written), base.origin.path(written)
    return new.is_file() and old.is_file() and not filecmp.cmp(new, old, shallow=False)


def _changed_keys(old: Section, new: Section) -> list[str]:
    fields = type(new).model_fields.items()
    return [field.alias or key for key, field in fields if getattr(old, key) != getattr(new, key)]


def _changes(old: Section, new: Section, *keys: str) -> list[str]:
    def shown(side: Section, key: str) -> str:
        dumped = side.model_dump_json(include={key}, exclude_none=True)
        value = dumped[1:-1].partition(":")[2]
        return "unset" if value in ("", "{}") else value[:200] + "..." * (len(value) > 200)

    changed = (key for key in _changed_keys(old, new) if key in keys or not keys)
    return [f"{key} was {shown(old, key)}, now {shown(new, key)}" for key in changed]
