"""The scripts gen_api_answer and gen_judgment, which turn their flags into a sweep and run it."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from mtjudge.api.progress import Progress
from mtjudge.api.running import Run, run
from mtjudge.benches import find_bench
from mtjudge.benches.bench import Bench, find_public
from mtjudge.config.catalog import BUILT_IN_PROVIDERS
from mtjudge.config.endpoints import read_environment
from mtjudge.config.sweep import Sweep
from mtjudge.display import ASK_ABOVE_USD
from mtjudge.errors import InputError
from mtjudge.fastchat import files
from mtjudge.fastchat.show_result import judgment_file
from mtjudge.interop import layout
from mtjudge.interop.formats.fastchat import StoredBench
from mtjudge.interop.result_file import contains
from mtjudge.store.connections import database_path, make_folder_for
from mtjudge.store.locks import lock_if_free
from mtjudge.store.reader import Reader, reading, stored_bench
from mtjudge.tables import Row
from mtjudge.timing import TIMING

_PROVIDERS_BY_PREFIX = {"claude": "anthropic", "gemini": "gemini"}
USUAL_JUDGE_FILE = Path("data/judge_prompts.jsonl")


@dataclass(frozen=True)
class Options:
    """The flags that both scripts take: which questions, and how to call the one model or judge."""

    bench_name: str
    positions: slice
    written: str
    api_base: str | None
    parallel: int | None
    rpm: float | None
    tpm: float | None
    workers: int | None
    db: Path | None
    allow_missing: float
    retry: list[str] | None
    retry_max_tokens: int | None = None

    @property
    def database(self) -> Path:
        return database_path(self.db)

    @property
    def name(self) -> str:
        return self._model.partition("/")[2]

    @property
    def spec(self) -> dict[str, Any]:
        base = self.api_base or read_environment(Path()).get("OPENAI_API_BASE")
        is_openai = self._model.startswith("openai/")
        return {"model": self._model, "base_url": base if is_openai else None}

    def load_bench(self) -> tuple[str, Bench]:
        """Return what a sweep calls the bench, and the bench. A public one needs no folder."""
        folder = layout.bench_folder(self.bench_name)
        for written in (str(folder), self.bench_name):
            path, find_stored = Path(written), partial(stored_bench, self.database)
            is_at_hand = find_public(written) or path.exists()
            if is_at_hand and (bench := find_bench(written, path, find_stored)):
                return written, bench
        raise InputError(
            f"{folder}/question.jsonl: no such file. Run this in the folder that holds 'data', or "
            "check --bench-name."
        )

    def run(self, *, answers_only: bool = False, **keys: Any) -> Run:
        limit = {"concurrency": self.parallel, "rpm": self.rpm, "tpm": self.tpm}
        sweep = Sweep(limits={self._model: limit}, allow_missing=self.allow_missing, **keys)
        return run(
            sweep,
            self.database,
            workers=self.workers,
            answers_only=answers_only,
            retry=[status for each in self.retry or () for status in each.split(",")],
            max_tokens=self.retry_max_tokens,
            ask_above_usd=ASK_ABOVE_USD,
        )

    @property
    def _model(self) -> str:
        """Return PROVIDER/MODEL. As in FastChat, a named server gets the name as it was typed."""
        if self.api_base:
            return f"openai/{self.written}"
        provider, slash, _ = self.written.partition("/")
        if slash and provider.lower() in BUILT_IN_PROVIDERS:
            return self.written
        family = self.written.partition("-")[0]
        return f"{_PROVIDERS_BY_PREFIX.get(family, 'openai')}/{self.written}"


@contextmanager
def _one_script_at_a_time(database: Path) -> Iterator[None]:
    """Wait for other scripts: people start several at once, and a database takes one run."""
    make_folder_for(database)
    for tries in count():
        with lock_if_free(Path(f"{database.resolve()}.queue")) as is_held:
            if is_held:
                yield
                return
        Progress(quiet=tries > 0).notice(
            f"{database}: waiting for another script to end. To run them side by side, give each "
            "its own --db."
        )
        time.sleep(TIMING.get().database_retry)


def gen_api_answer(options: Options, answer_file: Path | None, choices: int, own_keys: Row) -> Run:
    """Ask one model, and write its answers. `own_keys` join its entry in the sweep."""
    written, bench = options.load_bench()
    if not (ids := [question.id for question in bench.questions[options.positions]]):
        raise InputError(
            "--question-begin and --question-end leave no question. They are positions from 0 to "
            f"{len(bench.questions)}, not ids."
        )
    folder = layout.bench_folder(options.bench_name) / layout.ANSWERS
    path = answer_file or folder / f"{options.name}.jsonl"
    files.check_writable(path)
    print(f"Output to {path}", flush=True)
    # The file names the model. A call is paid once for each name, so each choice needs its own.
    name = layout.model_of(path)
    names = [name, *(f"{name}#{number}" for number in range(2, choices + 1))]
    with _one_script_at_a_time(options.database):
        files.import_before_overwriting(options.database, bench, name, path)
        finished = options.run(
            bench=written,
            questions={"ids": ids},
            modes=["single"],
            models=[options.spec | own_keys | {"name": each} for each in names],
            judges=[options.spec],
            answers_only=True,
        )
        with reading(options.database) as reader:
            rows = _complete_rows(reader, bench.name, names, set(ids))
            files.merge_answers(path, rows, set(ids))
    if any((row["ok"] or 0) > (row["calls"] or 0) for row in finished.status):
        Progress(quiet=False).notice(
            f"Stored answers of '{name}' were used. If its weights have changed, say so with "
            "--revision TEXT."
        )
    return finished


def _complete_rows(reader: Reader, bench: str, names: list[str], ids: set[str]) -> Iterator[Row]:
    """Yield a row for each question whose every choice was answered to its last turn."""
    versions = reader.versions()
    stored = StoredBench(reader, versions, versions.find("bench", bench).id)
    answers = (stored.answer_rows(versions.find("model", name).id) for name in names)
    choices = [{str(row["question_id"]): row for row in rows} for rows in answers]
    for question in (question for question in stored.questions.values() if question.id in ids):
        rows = [each[question.id] for each in choices if question.id in each]
        said = [row["choices"][0]["turns"] for row in rows]
        if len(rows) == len(names) and all(len(turns) == len(question.turns) for turns in said):
            yield rows[0] | {"choices": [{"index": n, "turns": t} for n, t in enumerate(said)]}


def gen_judgment(
    options: Options, judge_file: Path, mode: str, model_list: list[str], baseline: str | None
) -> Run:
    """Judge the files of answers, and append to the file of judgments."""
    written, bench = options.load_bench()
    bench_name, questions = options.bench_name, bench.questions[options.positions]
    ids = dict.fromkeys(question.id for question in questions)
    paths = files.find_answer_files(bench_name, model_list, baseline)
    models = list(paths)
    output = judgment_file(bench_name, options.name, mode)
    files.check_writable(output)
    pairs = {"single": len(models), "pairwise-baseline": len(models) - 1}
    matches = pairs.get(mode, len(models) * (len(models) - 1) // 2)
    stats = {
        "bench_name": bench_name,
        "mode": mode,
        "judge": options.name,
        "baseline": baseline,
        "model_list": model_list or models,
        "total_num_questions": len(questions),
        "total_num_matches": matches * sum(len(question.asked_turns) for question in questions),
        "output_path": str(output),
    }

    def is_wanted(row: Row) -> bool:
        return str(row["question_id"]) in ids and baseline in (None, *_models(row))

    with _one_script_at_a_time(options.database):
        answers = files.import_answers(options.database, bench, paths)
        print(f"Stats:\n{json.dumps(stats, indent=4)}", flush=True)
        finished = options.run(
            bench=written,
            questions={"ids": list(ids)},
            modes=[mode],
            baseline=baseline,
            models=[{"name": name} for name in models],
            judges=[options.spec | _method(bench_name, bench, options.name, judge_file)],
        )
        with reading(options.database) as reader:
            rows = _judged(reader, bench.name, options.name, models, mode)
    files.append_judgments(
        output, filter(is_wanted, rows), lambda row: is_wanted(row) and _is_stale(row, answers)
    )
    return finished


def _models(row: Row) -> list[str]:
    return [str(row[field]) for field in ("model", "model_1", "model_2") if field in row]


def _is_stale(row: Row, answers: Mapping[str, files.Answers]) -> bool:
    """Tell whether a judgment is about an answer that is no longer in its model's file."""
    prompt, turn = row.get("user_prompt") or row.get("g1_user_prompt"), row.get("turn")
    if not (isinstance(prompt, str) and isinstance(turn, int) and {*_models(row)} <= {*answers}):
        return False
    said = (answers[model].get((str(row["question_id"]), turn)) for model in _models(row))
    return not all(text and contains(prompt, text) for text in said)


def _method(bench_name: str, bench: Bench, judge: str, judge_file: Path) -> Row:
    """Return the judge's keys for the prompts and references that lie in FastChat's folders."""
    keys: Row = {} if bench.defaults.weighted else {"parser": "fastchat"}
    is_own_method = bench.defaults.caveat is not None
    if judge_file != USUAL_JUDGE_FILE or (judge_file.is_file() and not is_own_method):
        keys["prompts"] = str(judge_file)
    folder = layout.bench_folder(bench_name) / layout.REFERENCES
    for path in (folder / "gpt-4.jsonl", folder / f"{judge}.jsonl"):
        if path.is_file():
            keys["references"] = str(path)
    return keys


def _judged(reader: Reader, bench: str, judge: str, models: list[str], mode: str) -> list[Row]:
    """Return the judge's rows, less the failures, which stay in the database only."""
    versions = reader.versions()
    stored = StoredBench(reader, versions, versions.find("bench", bench).id)
    write = stored.grade_rows if mode == "single" else stored.pair_rows
    rows = write(versions.find("judge", judge).id, [versions.find("model", m).id for m in models])
    return [row for row in rows if row.keys().isdisjoint(("status", "g1_status", "g2_status"))]
