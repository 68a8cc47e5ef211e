"""Writing checked files into a database, and saying what each gave."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, get_args

from mtjudge.benches.bench import Bench
from mtjudge.config.definitions import FROM_RESULTS, Definition, Kind, digest
from mtjudge.config.versions import Version
from mtjudge.interop.entries import FileKind, Note, ResultFile
from mtjudge.interop.finding import Batch
from mtjudge.interop.fitting import shows
from mtjudge.interop.placing import Found, Placer, split_label, value_of
from mtjudge.judging.lineups import NOBODY
from mtjudge.store.reader import Reader
from mtjudge.store.records import ResultRecord, SourceRecord, Use, VoteRecord
from mtjudge.store.writer import Writer

_VALUES = ("status", "cause", "message", "text", "score", "choice", "weight", "truncated")
_OTHER_ANSWER = Note("other_answer", "kept", "the judge's prompt does not hold the stored answer")


class Import:
    def __init__(self, reader: Reader, writer: Writer, batches: Sequence[Batch]) -> None:
        self._reader, self._writer, self._batches = reader, writer, batches
        self._versions = reader.versions()
        self._stored_ids = set(self._versions.by_id)
        files = [file for batch in batches for file in batch.files]
        self._placer = Placer(self._versions, {label for f in files for label in _labels(f)})
        self._claims: dict[int, tuple[int, int]] = {}
        """For each version that should be current, its answers and judgments in these files."""

    @property
    def notices(self) -> list[str]:
        return self._versions.changes

    def run(self) -> list[dict[str, Any]]:
        """All of it or nothing. Gives a row for each file."""
        with self._writer.transaction():
            keys = {id(batch): self._add_bench(batch.bench) for batch in self._batches}
            files = [(file, batch) for batch in self._batches for file in batch.files]
            reports = []
            for file, batch in sorted(files, key=lambda pair: _order(pair[0])):
                own = keys[id(batch)]
                new = self._add_results(file, own) + self._add_votes(file, own)
                reports.append(_report(file, batch.bench.name, new))
            self._store_versions()
        return reports

    def _add_bench(self, bench: Bench) -> dict[str, int]:
        questions = bench.keyed_questions()
        version = self._versions.adopt("bench", bench.name, bench.definition(questions))
        if bench.source == FROM_RESULTS:
            self._writer.fill_in_questions(questions)
        self._writer.add_bench(version.id, questions)
        self._writer.use([Use(version)])
        return {question.id: key for key, question in questions.items()}

    def _add_results(self, file: ResultFile, keys: Mapping[str, int]) -> int:
        found = [
            Found(keys[item.question_id], item.question_id, item.line, entry, item.scale)
            for item, entry in file.entries()
        ]
        if not found:
            return 0
        known: dict[Kind, list[int]] = {"model": [], "judge": []}
        for kind, label in _labels(file):
            known[kind] += [version.id for version in self._placer.imported(kind, label)]
        stored = self._reader.records(known["model"], known["judge"])
        models = self._placer.models(found, stored)
        ids = {label: version.id for label, version in models.items()} | {"": NOBODY}
        judges = self._placer.judges(found, stored, ids)
        results, sources, texts = [], [], []
        for key, _, line, entry, _ in found:
            judge = judges[entry.judge].id if entry.judge else NOBODY
            place = key, entry.turn, judge, ids[entry.model], ids[entry.opponent]
            source = SourceRecord(
                *place, str(file.path), line, entry.prompt_name, entry.prompt, entry.reply
            )
            if not (old := stored.get(place)) or (value_of(entry) and not value_of(old)):
                results.append(ResultRecord(*place, *(getattr(entry, v) for v in _VALUES)))
                sources.append(source)
            elif value_of(old) == value_of(entry) and (entry.prompt or entry.reply):
                texts.append(source)
            answer = stored.get((key, entry.turn, NOBODY, place[3], NOBODY))
            if entry.prompt and answer and not shows(entry.prompt, answer.text or ""):
                file.notes[_OTHER_ANSWER].append(line)
        self._writer.add_results(results, sources)
        self._writer.fill_in_sources(texts)
        gaining = {id_ for result in results for id_ in result[2:5]}
        counts = Counter(label for each in found for label in (each.entry.judge, each.entry.model))
        for label, version in [*models.items(), *judges.items()]:
            if not split_label(label)[1] and (file.kind == "answers" or version.id in gaining):
                answers, judged = self._claims.get(version.id, (0, 0))
                more = (counts[label], 0) if file.kind == "answers" else (0, counts[label])
                self._claims[version.id] = answers + more[0], judged + more[1]
        return len(results)

    def _add_votes(self, file: ResultFile, keys: Mapping[str, int]) -> int:
        votes = [(keys[item.question_id], vote) for item in file.items for vote in item.votes]
        labels = sorted({label for _, vote in votes for label in (vote.model, vote.opponent)})
        ids = {label: self._placer.voted_on(label).id for label in labels}
        seen: Counter[object] = Counter()
        records = []
        for key, vote in votes:
            # A vote that a file repeats counts again; the same file imported again does not.
            same = key, vote.turn, vote.voter, vote.model, vote.opponent, vote.choice
            seen[same] += 1
            players = ids[vote.model], ids[vote.opponent]
            records.append(VoteRecord(digest([*same, seen[same]]), *same[:3], *players, *vote[-2:]))
        return self._writer.add_votes(records)

    def _store_versions(self) -> None:
        names = {(v.kind, v.name): None for v in self._versions.by_id.values() if v.kind != "bench"}
        for kind, name in names:
            named = self._versions.named(kind, name)
            current = self._next_current(named)
            for version in named:
                if (is_new := version.id not in self._stored_ids) or version is current:
                    self._writer.use([Use(version, becomes_current=version is current)])
                if version is current:
                    self._versions.note_switch(version, is_new)
                elif is_new and version.id in self._claims:
                    self.notices.append(
                        f"The files disagree on the {kind} '{name}'. It means the version with "
                        f"the most results; the others are stored as {name}@v{version.number}."
                    )

    def _next_current(self, named: list[Version[Definition]]) -> Version[Definition] | None:
        if claiming := [version for version in named if version.id in self._claims]:
            return max(claiming, key=lambda version: (self._claims[version.id], version.id))
        # Votes make a version current only where the name has none.
        if any(version.is_current for version in named):
            return None
        return self._placer.meant_by(named[0].kind, named[0].name)


def _order(file: ResultFile) -> tuple[int, int]:
    """Answers first, for the rest to find. Then large files, so that a small rerun is set apart."""
    return get_args(FileKind).index(file.kind), 0 if file.kind == "answers" else -len(file.items)


def _labels(file: ResultFile) -> set[tuple[Kind, str]]:
    named = {(e.judge, e.model, e.opponent) for _, e in file.entries()}
    named |= {("", vote.model, vote.opponent) for item in file.items for vote in item.votes}
    kinds: tuple[Kind, ...] = "judge", "model", "model"
    return {pair for labels in named for pair in zip(kinds, labels, strict=True) if pair[1]}


def _report(file: ResultFile, bench: str, new: int) -> dict[str, Any]:
    entries = [entry for _, entry in file.entries()]
    votes = sum(len(item.votes) for item in file.items)
    notes = [(note, sorted(set(lines))) for note, lines in file.notes.items() if lines]
    notes.sort(key=lambda pair: ("left out", "no value", "kept").index(pair[0].effect))
    return {
        "file": str(file.path),
        "kind": file.kind,
        "bench": bench,
        "rows": file.rows,
        "taken": len(file.items),
        "left_out": file.rows - len(file.items),
        "results": len(entries) + votes,
        "ok": sum(entry.status == "ok" for entry in entries) + votes,
        "new": new,
        "notes": [note._asdict() | {"rows": len(lines), "lines": lines} for note, lines in notes],
    }
