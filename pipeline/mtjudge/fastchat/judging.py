"""gen_judgment."""

import json
from collections.abc import Sequence
from pathlib import Path

from mtjudge.api.exchange import store
from mtjudge.api.progress import Progress
from mtjudge.api.running import Run
from mtjudge.benches.bench import Bench
from mtjudge.errors import InputError, refuse, suggest
from mtjudge.fastchat import files
from mtjudge.fastchat.setting import Calling, bench_folder, load_questions
from mtjudge.fastchat.showing import describe_notes, judgment_file
from mtjudge.interop import layout
from mtjudge.interop.entries import ResultFile
from mtjudge.interop.finding import Batch
from mtjudge.interop.fitting import fit
from mtjudge.interop.reading import read_results
from mtjudge.interop.writing import Row, StoredBench
from mtjudge.store.connections import open_or_empty, open_to_read
from mtjudge.store.reader import Reader

USUAL_JUDGE_FILE = Path("data/judge_prompts.jsonl")


def gen_judgment(
    calling: Calling,
    bench_name: str,
    judge_file: Path,
    mode: str,
    model_list: Sequence[str],
    baseline: str | None,
    first_n: int | None,
) -> Run:
    written, bench = load_questions(bench_name)
    questions = bench.questions[: first_n or None]
    answer_files = _answer_files(bench_folder(bench_name) / layout.ANSWERS, model_list, baseline)
    models = list(answer_files)
    output = judgment_file(bench_name, calling.name, mode)
    files.check_writable(output)
    _take_answers(calling.database, bench, answer_files)
    pairs = {"single": len(models), "pairwise-baseline": len(models) - 1}
    matches = pairs.get(mode, len(models) * (len(models) - 1) // 2)
    stats = {
        "bench_name": bench_name,
        "mode": mode,
        "judge": calling.name,
        "baseline": baseline,
        "model_list": list(model_list) or models,
        "total_num_questions": len(questions),
        "total_num_matches": matches * sum(len(question.asked_turns) for question in questions),
        "output_path": str(output),
    }
    print(f"Stats:\n{json.dumps(stats, indent=4)}", flush=True)
    finished = calling.run(
        bench=written,
        questions={"ids": [question.id for question in questions]},
        modes=[mode],
        baseline=baseline,
        models=[{"name": name} for name in models],
        judges=[calling.spec | _method(bench_name, bench, calling.name, judge_file)],
    )
    with open_to_read(calling.database) as connection:
        rows = _judged(Reader(connection), bench.name, calling.name, models, mode)
        ids = {question.id for question in questions}
        rows = [
            r for r in rows if str(r["question_id"]) in ids and baseline in (None, r.get("model_2"))
        ]
    files.append_judgments(output, rows)
    return finished


def _answer_files(folder: Path, model_list: Sequence[str], baseline: str | None) -> dict[str, Path]:
    """By model. A baseline comes last, since it is model_2."""
    found = {layout.model_of(path): path for path in layout.files_under(folder)}
    if not found:
        raise InputError(f"{folder}: holds no answer file. Run gen_api_answer first.")
    wanted = [name for name in model_list or found if name != baseline]
    wanted += [baseline] if baseline else []
    refuse(
        [
            f"{folder}: holds no answers of '{name}'. {suggest(name, found)}"
            for name in wanted
            if name not in found
        ]
    )
    return {name: found[name] for name in wanted}


def _take_answers(database: Path, bench: Bench, answer_files: dict[str, Path]) -> None:
    """Import each file, unless it holds just what its model's current version answered."""
    read = {name: read_results(path) for name, path in answer_files.items()}
    questions = {question.id: question for question in bench.questions}
    refuse([problem for file in read.values() if (problem := fit(file, bench.name, questions))])
    progress = Progress(quiet=False)
    for line in (line for file in read.values() for line in describe_notes(file)):
        progress.notice(line)
    with open_or_empty(database) as connection:
        reader = Reader(connection)
        others = [file for name, file in read.items() if not _is_stored(reader, bench, name, file)]
    if others:
        store(database, [Batch(bench, others)], progress)


def _is_stored(reader: Reader, bench: Bench, model: str, file: ResultFile) -> bool:
    stored = reader.rows(
        "select question_id, turn, text from answers"
        " where bench = ? and model = ? and status = 'ok'",
        [bench.name, model],
    )
    said = {(item.question_id, e.turn, e.text) for item, e in file.entries() if e.text}
    return bool(said) and said == set(stored)


def _method(bench_name: str, bench: Bench, judge: str, judge_file: Path) -> Row:
    """The prompts and references that lie in the folder, and else the bench's own."""
    keys: Row = {} if bench.defaults.weighted else {"parser": "fastchat"}
    is_own_method = bench.defaults.caveat is not None
    if judge_file != USUAL_JUDGE_FILE or (judge_file.is_file() and not is_own_method):
        keys["prompts"] = str(judge_file)
    folder = bench_folder(bench_name) / layout.REFERENCES
    for path in (folder / "gpt-4.jsonl", folder / f"{judge}.jsonl"):
        if path.is_file():
            keys["references"] = str(path)
    return keys


def _judged(reader: Reader, bench: str, judge: str, models: list[str], mode: str) -> list[Row]:
    """Failures stay in the database, and out of the file."""
    versions = reader.versions()
    stored = StoredBench(reader, versions, versions.find("bench", bench))
    write = stored.grade_rows if mode == "single" else stored.pair_rows
    rows = write(versions.find("judge", judge).id, [versions.find("model", m).id for m in models])
    return [row for row in rows if row.keys().isdisjoint(("status", "g1_status", "g2_status"))]
