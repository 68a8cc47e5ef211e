"""Writes files that have been read and checked into a database, in one transaction."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import get_args
from unicodedata import normalize

from mtjudge.analysis.vote_draws import declared_population
from mtjudge.benches.bench import Bench
from mtjudge.config.definitions import FROM_RESULTS, Definition, Imported, Kind, digest
from mtjudge.config.versions import Version, differences
from mtjudge.display import counted
from mtjudge.errors import InputError, some
from mtjudge.interop.inputs import BenchFiles
from mtjudge.interop.provenance import Label, definition_id, split_label
from mtjudge.interop.result_file import (
    ANONYMOUS,
    FileKind,
    Note,
    ResultFile,
    Vote,
    contains,
    value_of,
)
from mtjudge.interop.version_choice import FileResult, Group, VersionChooser, group_by_agreement
from mtjudge.interop.voted_models import called_versions
from mtjudge.store import earlier_runs
from mtjudge.store.keys import NOBODY
from mtjudge.store.reader import Reader
from mtjudge.store.records import ResultRecord, SourceRecord, Use, VoteRecord
from mtjudge.store.writer import Writer

_VALUES = ["status", "cause", "message", "text", "score", "choice", "weight", "truncated"]
_VALUES += ["details", "probability"]
_OTHER_ANSWER = Note("other_answer", "kept", "the judge's prompt does not hold the stored answer")
_JUDGED = Note("already_judged", "left out", "the same judge's stored result differs, and stays")
_APART = (
    "{file}: nothing shows that its votes are on the answers stored here, so they are kept apart, "
    "under {labels}, and no judge is compared with them. If they are, import it again with those "
    "very answers in the columns answer_a and answer_b. A file without answers can instead be "
    "declared with --random-votes, if its pairs were drawn at random from this database's matches."
)


class Importer:
    def __init__(
        self,
        reader: Reader,
        writer: Writer,
        inputs: Sequence[BenchFiles],
        random_votes: bool = False,
    ) -> None:
        self._reader, self._writer, self._inputs = reader, writer, inputs
        self._random_votes = random_votes
        self._votes: defaultdict[int, list[VoteRecord]] = defaultdict(list)
        """The files' votes, under the id of their bench."""
        self._bench_ids: dict[str, int] = {}
        self._versions = reader.versions()
        self.notices = self._versions.changes
        self._stored_ids = set(self._versions.by_id)
        self._benches = {file: bench for bench, files in inputs for file in files}
        labels = {label for file in self._benches for label in _labels(file)}
        ids = {item.author.id for file in self._benches for item in file.items}
        known: dict[Kind, list[int]] = {"model": [], "judge": []}
        for kind, label in labels:
            known[kind] += [
                version.id
                for version in self._versions.named(kind, split_label(label)[0])
                if isinstance(version.definition, Imported)
                or definition_id(version.definition) in ids
            ]
        self._stored = earlier_runs.results_among(reader, known["model"], known["judge"])
        self._chooser = VersionChooser(self._versions, labels, self._stored)
        self._answers: Counter[int] = Counter()
        self._judgments: Counter[int] = Counter()
        """Both count, for each version, the results that the files hold under its bare name."""
        self._gaining: set[int] = set()
        """The versions that got a new result."""
        self._exported: set[int] = set()
        """The versions that got rows of an export, which carry their definition."""
        self._answered: dict[tuple[ResultFile, str], int] = {}
        """The version that got each file's answers under each label."""

    def run(self) -> list[tuple[ResultFile, str]]:
        """Store all the files or none, and return each one with the name of its bench."""
        files = sorted(self._benches, key=_order)
        with self._writer.transaction():
            keys: dict[ResultFile, dict[str, int]] = {}
            for bench, of_bench in self._inputs:
                keys |= dict.fromkeys(of_bench, self._add_bench(bench))
            found = [
                [FileResult(f, item, e, keys[f][item.question_id]) for item, e in f.entries()]
                for f in files
            ]
            self._add_answers(each for of_file in found for each in of_file if not each.entry.judge)
            judgments = (each for of_file in found for each in self._judged(of_file))
            for group in group_by_agreement(judgments):
                self._add(group, self._judgments)
            for file in files:
                self._add_votes(file, keys[file])
            self._store_versions()
            for bench_id, votes in self._votes.items() if self._random_votes else ():
                self._declare_random(bench_id, votes)
        return [(file, self._benches[file].name) for file in files]

    def _add_bench(self, bench: Bench) -> dict[str, int]:
        questions = bench.keyed_questions()
        version = self._versions.adopt("bench", bench.name, bench.definition(questions))
        if bench.source == FROM_RESULTS:
            self._writer.fill_in_questions(questions)
        self._writer.add_bench(version.id, questions)
        self._writer.use([Use(version)])
        self._bench_ids[bench.name] = version.id
        return {question.id: key for key, question in questions.items()}

    def _add_answers(self, answers: Iterable[FileResult]) -> None:
        added = [(group, self._add(group, self._answers)) for group in group_by_agreement(answers)]
        for group, version in sorted(added, key=lambda pair: (len(pair[0]), pair[1].id)):
            self._chooser.chosen["model", group.label] = version
            self._answered |= {(part[0].file, group.label): version.id for part in group.parts}

    def _judged(self, of_file: Sequence[FileResult]) -> Iterator[FileResult]:
        """Yield a file's judgments, with the versions of their models filled in."""
        judgments = [each for each in of_file if each.entry.judge]
        about: defaultdict[str, list[FileResult]] = defaultdict(list)
        for each in judgments:
            for label in filter(None, (each.entry.model, each.entry.opponent)):
                about[label].append(each)
        ids = {"": NOBODY}
        for label, own in about.items():
            # A judgment in the row of its answer is about that answer, whatever else is stored.
            is_beside = any(not entry.judge for each in own for entry in each.item.entries)
            answered = self._answered.get((own[0].file, label)) if is_beside else None
            ids[label] = answered or self._chooser.judged_in(label, own).id
            self._judgments[ids[label]] += 0 if split_label(label)[1] else len(own)
        for each in judgments:
            entry = each.entry
            answer = self._chooser.answer(each, ids[entry.model])
            if entry.prompt and answer and not contains(entry.prompt, answer):
                each.file.notes[_OTHER_ANSWER].append(each.item.line)
            yield each._replace(judged=(ids[entry.model], ids[entry.opponent]))

    def _add(self, group: Group, counts: Counter[int]) -> Version[Definition]:
        author = self._chooser.author_of(group)
        counts[author.id] += 0 if split_label(group.label)[1] else len(group)
        self._exported |= {author.id} if group.author.id else set()
        for part in group.parts:
            self._add_results(part, author.id)
        return author

    def _add_results(self, part: Sequence[FileResult], author_id: int) -> None:
        results, sources, texts = [], [], []
        for each in part:
            key, entry = each.key_under(author_id), each.entry
            origin = str(each.file.path), each.item.line
            said = entry.prompt_name, entry.prompt, entry.reply
            source = SourceRecord(key, *origin, *said, each.file.sha256)
            if not (old := self._stored.get(key)) or (value_of(entry) and not value_of(old)):
                values = {name: getattr(entry, name) for name in _VALUES}
                values["model_sample"] = entry.sample
                values["opponent_sample"] = entry.sample if entry.opponent else 1
                self._stored[key] = ResultRecord(key, **values)
                self._gaining.update(key.version_ids)
                results.append(self._stored[key])
                sources.append(source)
                each.file.new += 1
            elif value_of(old) != value_of(entry):
                each.file.notes[_JUDGED] += [each.item.line] if value_of(entry) else []
            elif (entry.prompt or entry.reply) and not old.call_id:
                texts.append(source)
        self._writer.add_results(results, sources)
        self._writer.fill_in_sources(texts)

    def _add_votes(self, file: ResultFile, keys: Mapping[str, int]) -> None:
        votes = [(keys[item.question_id], vote) for item in file.items for vote in item.votes]
        if not votes:
            return
        stored = {row[0]: VoteRecord(*row) for row in self._reader.rows("importer.votes")}
        keyed = {}
        seen: Counter[object] = Counter()
        for key, vote in votes:
            # A second import finds a vote by this digest. One that a file repeats counts again.
            seen[same := (key, vote.turn, vote.voter, vote.model, vote.opponent, vote.choice)] += 1
            keyed[digest([*same, seen[same]])] = key, vote
        lines = [item.line for item in file.items for _ in item.votes]
        line_of = dict(zip(keyed, lines, strict=True))
        ids, called = self._voted_models(file, keyed, stored)
        records, moved = [], []
        for own, (key, (turn, model, opponent, voter, choice, written, _)) in keyed.items():
            pair, old = (ids[model], ids[opponent]), stored.get(own)
            record = VoteRecord(own, key, turn, voter, *pair, choice, written)
            record = record._replace(file=str(file.path), line=line_of[own], sha256=file.sha256)
            if old and {model, opponent} & called and (left := set(_models(old)) - set(pair)):
                if left & self._with_answers:  # The same opinion of other answers is a new vote.
                    numbers = [self._versions.by_id[id_].number for id_ in pair]
                    record = record._replace(vote_key=digest([own, numbers]))
                else:
                    moved.append(record)
            records.append(record)
        self._writer.replace_votes(moved)
        self._votes[self._bench_ids[self._benches[file].name]] += records
        records = list(_unless_cast_here(records, stored.values()))
        nameless = [record for record in records if record.voter == ANONYMOUS]
        new = self._writer.add_votes(nameless)
        if 0 < new < len(nameless):
            self.notices.append(
                f"{file.path}: {len(nameless) - new:,} of its votes name no voter and are like "
                "stored ones, so they are not counted again. If they are someone else's, import "
                "the files into a new database with a 'voter' column."
            )
        file.new += new + self._writer.add_votes([r for r in records if r.voter != ANONYMOUS])

    def _voted_models(
        self,
        file: ResultFile,
        votes: Mapping[str, tuple[int, Vote]],
        stored: Mapping[str, VoteRecord],
    ) -> tuple[dict[str, int], set[str]]:
        """Return the version of each label, and the labels that were tied to stored answers."""
        found = called_versions(self._reader, self._versions, [*votes.values()], self._random_votes)
        ids = {}
        for label in sorted({label for _, v in votes.values() for label in (v.model, v.opponent)}):
            own = [(k, v) for k, (_, v) in votes.items() if label in (v.model, v.opponent)]
            before = {_models(stored[k])[v.model != label] if k in stored else 0 for k, v in own}
            is_shown = any(any(vote.answers) for _, vote in own)
            if any(label == answered for _, answered in self._answered):
                found.pop(label, None)  # The votes go with the answers that came with them.
            # A file that is imported again stays with the answers that it was about.
            is_again = len(before) == 1 and before <= self._with_answers
            if label in found and is_again and not is_shown:
                found[label] = before.pop()
            ids[label] = found.get(label) or self._chooser.voted_on(label).id
        if joined := [self._versions.by_id[id_].label for id_ in found.values() if id_]:
            self.notices.append(f"{file.path}: its votes are on the answers of {some(joined)}.")
        if apart := [self._versions.by_id[ids[name]].label for name in found if not found[name]]:
            self.notices.append(_APART.format(file=file.path, labels=some(apart)))
        return ids, {label for label in found if found[label]}

    @cached_property
    def _with_answers(self) -> set[int]:
        return {id_ for (id_,) in self._reader.rows("importer.models_with_answers")}

    def _declare_random(self, bench_id: int, votes: Sequence[VoteRecord]) -> None:
        """A vote whose draw is on record keeps it, so that no declaration can revive it."""
        declared = set(map(_content, votes))
        stored = (VoteRecord(*row) for row in self._reader.rows("importer.votes"))
        unknown = [v for v in stored if v.drawn == "unknown" and _content(v) in declared]
        if unknown:
            population = declared_population(self._reader, bench_id, votes)
            self._writer.add_population(population)
            self._writer.replace_votes(
                [vote._replace(drawn="random", population_key=population.key) for vote in unknown]
            )
            self.notices.append(f"Recorded as drawn at random: {counted(len(unknown), 'vote')}.")

    def _store_versions(self) -> None:
        names = {(v.kind, v.name): None for v in self._versions.by_id.values() if v.kind != "bench"}
        for kind, name in names:
            named = self._versions.named(kind, name)
            current = self._next_current(named)
            lesser = [v for v in named if v is not current and v.id not in self._stored_ids]
            if current and self._stays_apart(current, named):
                current = None
            for version in named:
                if version.id not in self._stored_ids:
                    self._refuse_if_renamed(version)
                if (is_new := version.id not in self._stored_ids) or version is current:
                    use = Use(version, version.meta, version.url_digest, version is current)
                    self._writer.use([use])
                if version is current:
                    self._versions.note_switch(version, is_new)
            self.notices.extend(
                f"The files disagree on the {kind} '{name}'. It means the version with "
                f"the most results; the others are stored as {name}@v{version.number}."
                for version in lesser
                if self._answers[version.id] or self._judgments[version.id]
            )

    def _refuse_if_renamed(self, new: Version[Definition]) -> None:
        for old in self._versions.by_id.values():
            if old.hashed_name == new.name != old.name and old.definition == new.definition:
                raise InputError(
                    f"The {new.kind} '{new.name}' of these files is stored already, and has been "
                    f"renamed '{old.name}'. Rename it back to import them."
                )

    def _stays_apart(self, version: Version[Definition], named: list[Version[Definition]]) -> bool:
        """Keep an export from taking the name of what is called here, or of a judge it lacks."""
        own = next((v for v in named if v.is_current), None)
        if not own or own is version or version.id not in self._exported:
            return False
        is_called = own.url_digest is not None
        if not is_called and (own.kind == "model" or own.id in self._exported):
            return False
        known = not any(isinstance(v.definition, Imported) for v in (own, version))
        how = f" ({'; '.join(differences(own.definition, version.definition))})" if known else ""
        self.notices.append(
            f"The {own.kind} '{own.name}' of these files is not the one that has that name here"
            f"{how}. Its results are kept apart, as {version.label}."
        )
        return True

    def _next_current(self, named: list[Version[Definition]]) -> Version[Definition] | None:
        """Return the version that a name now means. Votes and old judgments do not change it."""
        judged = [version for version in named if self._judgments[version.id]]
        if answered := [version for version in named if self._answers[version.id]]:
            return max(answered, key=lambda version: (self._answers[version.id], version.id))
        if any(version.id in self._gaining for version in judged):
            return max(judged, key=lambda version: (self._judgments[version.id], version.id))
        if any(version.is_current for version in named):
            return None
        return self._chooser.chosen.get((named[0].kind, named[0].name))


def _unless_cast_here(
    records: Sequence[VoteRecord], stored: Iterable[VoteRecord]
) -> Iterator[VoteRecord]:
    """Leave out the votes that `serve` stored, under keys that an export does not carry."""
    keys = {record.vote_key for record in records}
    others = Counter(_content(vote) for vote in stored if vote.vote_key not in keys)
    for record in records:
        others[content := _content(record)] -= 1
        if others[content] < 0:
            yield record


def _models(vote: VoteRecord) -> tuple[int, int]:
    return vote.model_id, vote.opponent_id


def _content(vote: VoteRecord) -> VoteRecord:
    voter = normalize("NFC", vote.voter)
    return VoteRecord("", vote.question_key, vote.turn, voter, *_models(vote), vote.choice, "")


def _order(file: ResultFile) -> tuple[int, int]:
    """Sort large files of judgments first, so that it is a small rerun that is set apart."""
    return get_args(FileKind).index(file.kind), 0 if file.kind == "answers" else -len(file.items)


def _labels(file: ResultFile) -> set[Label]:
    named = {(e.judge, e.model, e.opponent) for _, e in file.entries()}
    named |= {("", vote.model, vote.opponent) for item in file.items for vote in item.votes}
    kinds: tuple[Kind, ...] = "judge", "model", "model"
    return {pair for labels in named for pair in zip(kinds, labels, strict=True) if pair[1]}
