"""The script gen_api_answer, which asks one model and writes its answers to a file."""

from collections.abc import Iterator
from pathlib import Path

from mtjudge.api.progress import Progress
from mtjudge.api.running import Run
from mtjudge.errors import InputError
from mtjudge.fastchat import output_files
from mtjudge.fastchat.answer_files import import_before_overwriting
from mtjudge.fastchat.sweeps import CallOptions, load_questions, one_script_at_a_time
from mtjudge.interop import layout
from mtjudge.interop.formats.fastchat import StoredBench
from mtjudge.store.connections import open_to_read
from mtjudge.store.reader import Reader
from mtjudge.tables import Row


def gen_api_answer(
    options: CallOptions,
    bench_name: str,
    answer_file: Path | None,
    positions: slice,
    num_choices: int,
    own_keys: Row,
) -> Run:
    """Run the script. `own_keys` are added to the model's entry in the sweep."""
    written, bench = load_questions(bench_name, options.database)
    if not (ids := [question.id for question in bench.questions[positions]]):
        raise InputError(
            "--question-begin and --question-end leave no question. They are positions from 0 to "
            f"{len(bench.questions)}, not ids."
        )
    path = answer_file or layout.bench_folder(bench_name) / layout.ANSWERS / f"{options.name}.jsonl"
    output_files.check_writable(path)
    print(f"Output to {path}", flush=True)
    # The file names the model. A call is paid once for each name, so each choice needs its own.
    name = layout.model_of(path)
    names = [name, *(f"{name}#{number}" for number in range(2, num_choices + 1))]
    with one_script_at_a_time(options.database):
        import_before_overwriting(options.database, bench, name, path)
        finished = options.run(
            bench=written,
            questions={"ids": ids},
            modes=["single"],
            models=[options.spec | own_keys | {"name": each} for each in names],
            judges=[options.spec],
            answers_only=True,
        )
        with open_to_read(options.database) as connection:
            rows = _whole_conversations(Reader(connection), bench.name, names, set(ids))
            output_files.merge_answers(path, rows, set(ids))
    if any((row["ok"] or 0) > (row["calls"] or 0) for row in finished.status):
        Progress(quiet=False).notice(
            f"Stored answers of '{name}' were used. If its weights have changed, say so with "
            "--revision TEXT."
        )
    return finished


def _whole_conversations(
    reader: Reader, bench: str, names: list[str], ids: set[str]
) -> Iterator[Row]:
    versions = reader.versions()
    stored = StoredBench(reader, versions, versions.find("bench", bench))
    choices = [
        {str(row["question_id"]): row for row in stored.answer_rows(versions.find("model", n).id)}
        for n in names
    ]
    for question in (question for question in stored.questions.values() if question.id in ids):
        rows = [each[question.id] for each in choices if question.id in each]
        said = [row["choices"][0]["turns"] for row in rows]
        if len(rows) == len(names) and all(len(turns) == len(question.turns) for turns in said):
            yield rows[0] | {"choices": [{"index": n, "turns": t} for n, t in enumerate(said)]}
