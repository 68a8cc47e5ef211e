"""`BoundSweep`: a checked sweep with each name tied to a version, and the calls that it asks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from mtjudge.benches.conversations import replies_in
from mtjudge.config.columns import columns_digest
from mtjudge.config.definitions import (
    FROM_LOGS,
    BenchDefinition,
    Definition,
    JudgeDefinition,
    Kind,
    ModelDefinition,
    Question,
    digest,
    imported,
)
from mtjudge.config.endpoints import Endpoint
from mtjudge.config.schema import CallerSpec, JudgeSpec, ModelSpec, Params, SweepSpec
from mtjudge.config.versions import Version, Versions
from mtjudge.errors import InputError, refuse, some
from mtjudge.judging import Methods, read_reply
from mtjudge.judging.method import Shown
from mtjudge.judging.overrides import review_cells, review_wording
from mtjudge.judging.reading import Reading
from mtjudge.judging.requests import CallIds, Request, answer_request
from mtjudge.planning.adaptive.tournament import Tournament
from mtjudge.planning.checks import CheckedSweep, Entry, Picks
from mtjudge.planning.definitions import as_stored
from mtjudge.planning.lineups import Lineups, lineups
from mtjudge.planning.logs import MODEL_OF_A_LOG, with_stored
from mtjudge.planning.names import kind_of, stored_under_another_name, without_hidden
from mtjudge.planning.samples import Samples
from mtjudge.planning.where import fits
from mtjudge.providers import wire_for
from mtjudge.providers.known_models import family_of
from mtjudge.providers.parameters import Adaptations, layered
from mtjudge.providers.tokens import rough_tokens
from mtjudge.providers.values import Answer, Reply
from mtjudge.providers.wire import Wire
from mtjudge.store.keys import NOBODY, Conversation, Lineup, ResultKey
from mtjudge.store.reader import Reader
from mtjudge.store.records import Use

Answers = Mapping[Conversation, Mapping[int, str]]
"""A model's own answers by turn, in each conversation."""
USUAL_SHARE = 0.1


@dataclass(frozen=True)
class Caller:
    """A model or judge that this sweep may call."""

    version: Version[ModelDefinition | JudgeDefinition]
    spec: CallerSpec
    endpoint: Endpoint
    lineage: tuple[int, ...]
    """The versions of this name that claim the same weights: the same model and revision."""

    @property
    def name(self) -> str:
        return self.version.name

    @property
    def role(self) -> str:
        return "judge" if self.version.kind == "judge" else "candidate"

    @cached_property
    def wire(self) -> Wire:
        return wire_for(self.endpoint)

    @cached_property
    def call_ids(self) -> CallIds:
        return CallIds(self.version.name_in_calls, self.version.definition)

    @property
    def url_digest(self) -> str | None:
        # A query often holds a key, and a new key is not a new server.
        url = self.endpoint.base_url
        return digest(url.partition("?")[0]) if url else None


class Call(NamedTuple):
    """The request that a result needs, and the answers that it shows."""

    id: str
    key: ResultKey
    request: Request
    shown: Shown
    rough_tokens: int
    overrides: Adaptations = {}  # noqa: RUF012
    """Changes for this call alone, which are not part of its id: the cap that a retry raises."""


@dataclass(frozen=True)
class BoundSweep:
    checked: CheckedSweep
    versions: Versions
    bench: Version[BenchDefinition]
    callers: Mapping[int, Caller]
    stored_models: Mapping[int, str]
    """The models that the sweep names only for their stored answers."""
    published: Mapping[int, Mapping[str, str]]
    """The answers, by question id, of those stored models that are the bench's own baselines."""
    samples: Samples
    lineups: Lineups
    picks: Picks
    """Single judgments that are wanted of the one judge, beyond the lineups' categories."""
    tournaments: Sequence[Tournament]
    """One for each judge, where pairing is adaptive."""
    uses: Sequence[Use]
    notices: Sequence[str]
    own_questions: Mapping[int, set[int]]
    """On a bench of logs, the keys of each model's own conversations."""

    @property
    def spec(self) -> SweepSpec:
        return self.checked.spec

    @property
    def questions(self) -> Mapping[int, Question]:
        return self.checked.questions

    @property
    def model_ids(self) -> list[int]:
        return list(self.samples)

    @property
    def judge_ids(self) -> list[int]:
        return [id_ for id_, caller in self.callers.items() if caller.role == "judge"]

    @cached_property
    def methods(self) -> dict[int, Methods]:
        """Each judge's ways of judging."""
        own = {id_: caller.version.definition for id_, caller in self.callers.items()}
        bench = self.bench.definition.defaults
        return {id_: Methods(bench, d) for id_, d in own.items() if isinstance(d, JudgeDefinition)}

    @cached_property
    def limited_to(self) -> dict[int, set[int]]:
        """The keys of the questions for each version that is not for all of them."""
        asked = self.questions.keys()
        return {id_: own for id_, own in self.own_questions.items() if not asked <= own} | {
            id_: {key for key, question in self.questions.items() if fits(question, where)}
            for id_, caller in self.callers.items()
            if (where := getattr(caller.version.definition, "where", None))
        }

    @cached_property
    def columns_digests(self) -> dict[int, dict[int, int]]:
        """For each caller that reads columns, a digest of them by question key."""
        questions = self.checked.bench_questions
        return {
            id_: {key: columns_digest(question, names) for key, question in questions.items()}
            for id_, caller in self.callers.items()
            if (names := caller.version.definition.columns)
        }

    def usual_params(self, caller: Caller) -> Params:
        """Return the parameters that all of a caller's calls share."""
        own, bench = caller.version.definition, self.bench.definition.defaults
        usual = bench.judge_params if isinstance(own, JudgeDefinition) else bench.answer_params
        return layered(usual, own.defaults, own.params)

    def last_turn_shown(self, key: ResultKey) -> int:
        """Return the last of the stored answers that a result's request needs, or 0."""
        if key.judge_id:
            return 0 if self.own_questions else key.turn
        return 0 if self.questions[key.question_key].history else key.turn - 1

    def call_for(self, key: ResultKey, answers: Answers) -> Call:
        caller, question = self.callers[key.caller_id], self.questions[key.question_key]
        definition, conversations = caller.version.definition, self.samples.conversations(key)
        shown: Shown
        if not key.judge_id:
            assert isinstance(definition, ModelDefinition)
            shown = [question.before(answers[conversations[0]], key.turn)]
            request = answer_request(
                self.bench.definition.defaults, definition, question, shown[0], key.sample
            )
        else:
            if self.own_questions:  # A log holds its replies, so the database is not searched.
                shown = [[Answer.of(*each) for each in replies_in(question)[: key.turn]]]
            else:
                shown = [question.conversation(answers[each], key.turn) for each in conversations]
            request = self.methods[key.judge_id][len(shown)].request(question, shown)
        id_ = caller.call_ids.of(request, key.sample)
        return Call(id_, key, request, shown, rough_tokens(request.messages))

    def read(self, call: Call, reply: Reply) -> Reading:
        methods = self.methods.get(call.key.judge_id)
        return read_reply(methods, reply, call.request.messages, call.shown)


def bind(sweep: CheckedSweep, reader: Reader) -> BoundSweep:
    versions = reader.versions()
    log = sweep.log
    sweep = with_stored(sweep, log, reader, versions) if log else without_hidden(sweep, versions)
    on_names = list(stored_under_another_name(sweep, versions))
    entries, on_rubrics = _check_rubrics(sweep, versions)
    definition = sweep.bench.definition(sweep.bench_questions)
    bench = versions.adopt("bench", sweep.bench.name, definition)
    stored = _StoredModels(sweep, versions)
    callers: dict[int, Caller] = {}
    samples = Samples()
    ids: dict[Kind, dict[str, int]] = {"model": {}, "judge": {}}
    for entry in entries:
        kind, label, where = kind_of(entry), entry.spec.label, sweep.origin.at(*entry.keys)
        if entry.definition and entry.endpoint:
            version = versions.adopt(kind, label, entry.definition)
            id_ = version.id
            callers[id_] = Caller(version, entry.spec, entry.endpoint, _lineage(version, versions))
        else:
            id_ = stored.from_log(label) if log else stored.listed(label, where)
        if id_ in ids[kind].values():
            raise InputError(
                f"{where}: '{label}' is the same version as an earlier entry. Remove one."
            )
        ids[kind][label] = id_
        if isinstance(entry.spec, ModelSpec):
            samples[id_] = entry.spec.samples or sweep.spec.samples
    baselines = {
        ids["model"].get(name) or stored.from_bench(name): categories
        for name, categories in sweep.baselines
    }
    samples |= {id_: 1 for id_ in baselines if id_ not in samples}
    for id_ in (id_ for id_ in stored.labels if samples[id_] > 1):
        [(most,)] = reader.rows("planning.stored_samples", model=id_)
        samples[id_] = min(samples[id_], most)
    judges, models = [*ids["judge"].values()], [*ids["model"].values()]
    graders = _graders(sweep, [callers[judge] for judge in judges])
    wanted = lineups(sweep.modes, judges, models, baselines, samples, graders)
    picks: Picks = {}
    if sweep.earlier_judge and sweep.earlier_judge.work is not None:
        [judge] = judges
        picks = {
            at: [each for each in own if not (graders and each[1])]
            for at, own in sweep.earlier_judge.work.items()
            if at[0] in sweep.questions
        }
        answers = (
            Lineup(NOBODY, m, NOBODY, n) for m in models for n in samples.of_lineup(m, NOBODY)
        )
        judged = (Lineup(judge, *pair) for pair in sorted(set().union(*picks.values())))
        wanted = dict.fromkeys([*answers, *judged], ())
    tournaments = [
        _tournament(sweep, bench.id, callers[judge], models)
        for judge in judges
        if "pairwise-adaptive" in sweep.modes and judge not in graders
    ]
    # One that has no key, and needs none, keeps the URL that it was last called at.
    uses = [
        Use(c.version, c.spec.meta, c.url_digest or c.version.url_digest) for c in callers.values()
    ]
    supplied = stored.labels if log else stored.published
    uses += [Use(bench), *(Use(versions.by_id[id_]) for id_ in supplied)]
    notices = [*dict.fromkeys(sweep.notices), *on_rubrics, *on_names, *versions.changes]
    notices += _changed_urls(callers)
    notices += _shared_families(callers, [versions.by_id[id_] for id_ in stored.labels])
    work = stored.labels, stored.published, samples, wanted, picks, tournaments
    own = _own_questions(sweep, ids["model"], reader)
    return BoundSweep(sweep, versions, bench, callers, *work, uses, notices, own)


def _own_questions(
    sweep: CheckedSweep, models: Mapping[str, int], reader: Reader
) -> dict[int, set[int]]:
    if sweep.bench.source not in FROM_LOGS:
        return {}
    own = {id_: set[int]() for id_ in models.values()}
    for key, conversation in sweep.logged.items():
        own[models[conversation.model]].add(key)
    for id_ in () if sweep.log else own:
        own[id_].update(key for (key,) in reader.rows("planning.answered", model=id_))
    return own


def _graders(sweep: CheckedSweep, judges: Sequence[Caller]) -> set[int]:
    """Return the judges that look at one answer at a time, and so have no part in a match."""
    graders = {
        judge.version.id: judge.name
        for judge in judges
        if isinstance(own := judge.version.definition, JudgeDefinition)
        and (own.check or own.criteria)
    }
    if graders and "single" not in sweep.modes:
        raise InputError(
            f"{sweep.origin.at('modes')}: a judge with 'check' or 'criteria' gives grades only, so "
            f"{some([*graders.values()])} would have nothing to do. Add 'single' to 'modes'."
        )
    return set(graders)


def _check_rubrics(sweep: CheckedSweep, versions: Versions) -> tuple[list[Entry], list[str]]:
    """Check each rubric, which may say more if its judge is stored. Return notices too."""
    entries, problems, notices = [], list[str](), list[str]()
    for entry in sweep.entries:
        spec, judge = entry.spec, entry.definition
        if isinstance(spec, JudgeSpec) and isinstance(judge, JudgeDefinition) and spec.rubric:
            own = sorted(versions.named("judge", spec.label), key=lambda v: not v.is_current)
            stored = [version.definition for version in own]
            stored += [sweep.earlier_judge.judge] if sweep.earlier_judge else []
            judge = as_stored(judge, stored)
            where = sweep.origin.at(*entry.keys, "rubric")
            for text, is_problem in review_wording(spec.label, judge, stored):
                (problems if is_problem else notices).append(f"{where}: {text}")
        if isinstance(judge, JudgeDefinition) and judge.filled:
            asked = [each for each in sweep.questions.values() if fits(each, judge.where or {})]
            # A stored judge's placeholder is no typo, though a whole day's log may lack it.
            is_known = any(v.definition == judge for v in versions.named("judge", spec.label))
            for text, is_problem in review_cells(sweep.bench, judge, asked):
                into = problems if is_problem and not (sweep.log and is_known) else notices
                into.append(f"{sweep.origin.at(*entry.keys, 'rubric')}: {text}")
        entries.append(replace(entry, definition=judge))
    refuse(problems)
    return entries, notices


class _StoredModels:
    """The models that are never called."""

    def __init__(self, sweep: CheckedSweep, versions: Versions) -> None:
        self._bench, self._versions = sweep.bench, versions
        self.labels: dict[int, str] = {}
        self.published: dict[int, Mapping[str, str]] = {}

    def listed(self, label: str, where: str) -> int:
        if label in self._bench.published and not self._versions.named("model", label):
            return self.from_bench(label)
        try:
            id_ = self._versions.find("model", label).id
        except InputError as problem:
            raise InputError(
                f"{where}: {problem} To call it, add 'model: provider/model'."
            ) from None
        self.labels[id_] = label
        return id_

    def from_log(self, name: str) -> int:
        id_ = self._versions.adopt("model", name, MODEL_OF_A_LOG).id
        self.labels[id_] = name
        return id_

    def from_bench(self, name: str) -> int:
        answers = self._bench.published[name]()
        # As an import of the same file defines it, so that the two are one version.
        definition = imported({(id_, 1): text for id_, text in answers.items()})
        id_ = self._versions.adopt("model", name, definition).id
        self.labels[id_], self.published[id_] = name, answers
        return id_


def _tournament(sweep: CheckedSweep, bench: int, judge: Caller, models: list[int]) -> Tournament:
    stated = sweep.spec.adaptive
    share = stated.share or (None if stated.width else USUAL_SHARE)
    where = getattr(judge.version.definition, "where", None) or {}
    turns = {key: each.asked_turns for key, each in sweep.questions.items() if fits(each, where)}
    return Tournament(
        bench, judge.version.id, models, list(turns), share, stated.width, stated.seed, turns
    )


def _lineage(
    version: Version[ModelDefinition | JudgeDefinition], versions: Versions
) -> tuple[int, ...]:
    weights = {"model", "revision"}
    return tuple(
        other.id
        for other in versions.by_id.values()
        if (other.kind, other.name) == (version.kind, version.name)
        and other.definition.model_dump(include=weights)
        == version.definition.model_dump(include=weights)
    )


def _shared_families(
    callers: Mapping[int, Caller], stored: list[Version[Definition]]
) -> Iterator[str]:
    def of_caller(caller: Caller) -> str:
        return family_of(caller.version.definition.model, caller.spec.meta)

    families = {v.name: family_of(getattr(v.definition, "model", v.name), v.meta) for v in stored}
    families |= {c.name: of_caller(c) for c in callers.values() if c.role == "candidate"}
    for judge in (caller for caller in callers.values() if caller.role == "judge"):
        if related := [name for name, family in families.items() if family == of_caller(judge)]:
            yield (
                f"The judge {judge.name} is of one family with {some(related)}, and may favour it. "
                "With a second judge, `mtjudge audit self-preference` measures that."
            )


def _changed_urls(callers: Mapping[int, Caller]) -> Iterator[str]:
    moved = [
        caller.name
        for caller in callers.values()
        if caller.url_digest and caller.version.url_digest not in (None, caller.url_digest)
    ]
    if moved:
        yield (
            f"The URL has changed for {some(moved)}. Stored results are being kept. "
            "If other weights are served there, set 'revision' to start a new version."
        )
