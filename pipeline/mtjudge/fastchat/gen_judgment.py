"""The script gen_judgment, which judges files of answers and appends to a file of judgments."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from mtjudge.api.running import Run
from mtjudge.benches.bench import Bench
from mtjudge.fastchat import output_files
from mtjudge.fastchat.answer_files import Answers, find_answer_files, import_answers
from mtjudge.fastchat.show_result import judgment_file
from mtjudge.fastchat.sweeps import CallOptions, load_questions, one_script_at_a_time
from mtjudge.interop import layout
from mtjudge.interop.bench_check import contains
from mtjudge.interop.formats.fastchat import StoredBench
from mtjudge.store.connections import open_to_read
from mtjudge.store.reader import Reader
from mtjudge.tables import Row

USUAL_JUDGE_FILE = Path("data/judge_prompts.jsonl")


def gen_judgment(
    options: CallOptions,
    bench_name: str,
    judge_file: Path,
    mode: str,
    model_list: Sequence[str],
    baseline: str | None,
    first_n: int | None,
) -> Run:
    written, bench = load_questions(bench_name, options.database)
    questions = bench.questions[: first_n or None]
    ids = dict.fromkeys(question.id for question in questions)
    paths = find_answer_files(
        layout.bench_folder(bench_name) / layout.ANSWERS, [*model_list], baseline
    )
    models = list(paths)
    output = judgment_file(bench_name, options.name, mode)
    output_files.check_writable(output)
    pairs = {"single": len(models), "pairwise-baseline": len(models) - 1}
    matches = pairs.get(mode, len(models) * (len(models) - 1) // 2)
    stats = {
        "bench_name": bench_name,
        "mode": mode,
        "judge": options.name,
        "baseline": baseline,
        "model_list": list(model_list) or models,
        "total_num_questions": len(questions),
        "total_num_matches": matches * sum(len(question.asked_turns) for question in questions),
        "output_path": str(output),
    }

    def is_wanted(row: Row) -> bool:
        return str(row["question_id"]) in ids and baseline in (None, *_models(row))

    with one_script_at_a_time(options.database):
        answers = import_answers(options.database, bench, paths)
        print(f"Stats:\n{json.dumps(stats, indent=4)}", flush=True)
        finished = options.run(
            bench=written,
            questions={"ids": list(ids)},
            modes=[mode],
            baseline=baseline,
            models=[{"name": name} for name in models],
            judges=[options.spec | _method(bench_name, bench, options.name, judge_file)],
        )
        with open_to_read(options.database) as connection:
            rows = _judged(Reader(connection), bench.name, options.name, models, mode)
    output_files.append_judgments(
        output, filter(is_wanted, rows), lambda row: is_wanted(row) and _is_stale(row, answers)
    )
    return finished


def _models(row: Row) -> list[str]:
    return [str(row[field]) for field in ("model", "model_1", "model_2") if field in row]


def _is_stale(row: Row, answers: Mapping[str, Answers]) -> bool:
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
    stored = StoredBench(reader, versions, versions.find("bench", bench))
    write = stored.grade_rows if mode == "single" else stored.pair_rows
    rows = write(versions.find("judge", judge).id, [versions.find("model", m).id for m in models])
    return [row for row in rows if row.keys().isdisjoint(("status", "g1_status", "g2_status"))]
