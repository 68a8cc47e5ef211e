"""The transcript of one question: the conversations, the judge's exact prompts, its replies."""

from typing import Any, cast

import pyarrow

from mtjudge.analysis.judges.prompts import JudgePrompts, conversations
from mtjudge.benches.files.cells import find_id
from mtjudge.config.definitions import BenchDefinition, ModelDefinition, Question
from mtjudge.config.versions import Versions
from mtjudge.errors import InputError, some
from mtjudge.judging.requests import answer_request
from mtjudge.judging.traces import trace_of
from mtjudge.providers.values import Answer
from mtjudge.store.keys import NOBODY
from mtjudge.store.reader import Reader


def transcript(
    reader: Reader,
    question_id: str,
    model: str,
    opponent: str | None,
    bench: str | None,
    judge: str | None,
    sample: int | None = None,
) -> pyarrow.Table:
    """Without `sample`, it has every sample."""
    versions = reader.versions()
    model_id = versions.find("model", model).id
    opponent_id = versions.find("model", opponent).id if opponent else NOBODY
    bench_id, key, question = _find_question(reader, versions, question_id, bench)
    ids = {"bench": bench_id, "question": key, "model": model_id, "opponent": opponent_id}
    judge_id = versions.find("judge", judge).id if judge else None
    table = reader.table("transcript.results", **ids, judge=judge_id, sample=sample)
    if not table.num_rows:
        which = "" if sample is None else f" in sample {sample}"
        raise InputError(
            f"'{model}' has no answer to question {question_id}{which}. Run a sweep with it."
        )
    rows = table.to_pylist()
    said = reader.answers({each for row in rows for each in conversations(key, row)})
    defaults = cast("BenchDefinition", versions.by_id[bench_id].definition).defaults
    judged = JudgePrompts(versions, said)

    def messages(row: dict[str, Any]) -> list[dict[str, str]]:
        if row["judge_id"]:
            return judged.of(bench_id, key, question, row)
        caller = versions.by_id[row["model_id"]].definition
        # An imported model's system prompt is not known.
        asked = caller if isinstance(caller, ModelDefinition) else ModelDefinition(model="")
        # The steps of an earlier turn are on its own row.
        [own] = conversations(key, row)
        earlier = [*map(str, question.before(said[own], row["turn"]))]
        return answer_request(defaults, asked, question, earlier).as_text()

    def steps(row: dict[str, Any]) -> list[dict[str, str]]:
        answer = "" if row["judge_id"] else Answer.of(row["text"] or "", row["details"])
        found = trace_of(answer).steps
        return [{"role": "assistant" if t == "reply" else t, "content": text} for t, text in found]

    message = pyarrow.struct({"role": pyarrow.string(), "content": pyarrow.string()})
    prompts = pyarrow.array(map(messages, rows), pyarrow.list_(message))
    private = ["judge_id", "model_id", "opponent_id", "model_sample", "opponent_sample", "prompt"]
    private += ["columns_digest", "details"]
    table = table.drop_columns(private).append_column("messages", prompts)
    return table.append_column("steps", pyarrow.array(map(steps, rows), pyarrow.list_(message)))


def _find_question(
    reader: Reader, versions: Versions, question_id: str, bench: str | None
) -> tuple[int, int, Question]:
    benches = versions.benches(bench)
    id_ = find_id(question_id, lambda each: any(reader.questions(v.id, each) for v in benches))
    found = {
        v.label: (v.id, *hit)
        for v in benches
        for hit in reader.questions(v.id, id_ or question_id).items()
    }
    if not found:
        raise InputError(
            f"there is no question '{question_id}' in {some([v.label for v in benches])}. "
            "To list them: mtjudge sql 'from questions'"
        )
    if len(found) > 1:
        raise InputError(
            f"question '{question_id}' is in {some(list(found))}. Name one with --bench."
        )
    return next(iter(found.values()))
