"""The transcript of one question: the conversations, the judge's exact prompts, its replies."""

from typing import Any, cast

import pyarrow

from mtjudge.benches.cells import find_id
from mtjudge.config.definitions import BenchDefinition, JudgeDefinition, ModelDefinition, Question
from mtjudge.config.versions import Versions
from mtjudge.errors import InputError, some
from mtjudge.judging import method_for
from mtjudge.judging.requests import answer_request
from mtjudge.store.keys import NOBODY, ResultKey
from mtjudge.store.reader import Reader


def transcript(
    reader: Reader,
    question_id: str,
    model: str,
    opponent: str | None,
    bench: str | None,
    judge: str | None,
) -> pyarrow.Table:
    versions = reader.versions()
    model_id = versions.find("model", model).id
    opponent_id = versions.find("model", opponent).id if opponent else NOBODY
    bench_id, key, question = _find_question(reader, versions, question_id, bench)
    ids = {"bench": bench_id, "question": key, "model": model_id, "opponent": opponent_id}
    judge_id = versions.find("judge", judge).id if judge else None
    table = reader.table("transcript.results", **ids, judge=judge_id)
    if not table.num_rows:
        raise InputError(f"'{model}' has no answer to question {question_id}. Run a sweep with it.")
    said = reader.answers([(key, model_id), (key, opponent_id)])
    defaults = cast("BenchDefinition", versions.by_id[bench_id].definition).defaults

    def messages(row: dict[str, Any]) -> list[dict[str, str]]:
        turn = row["turn"]
        result = ResultKey(key, turn, row["judge_id"], row["model_id"], row["opponent_id"])
        caller = versions.by_id[result.caller_id].definition
        if isinstance(caller, JudgeDefinition) and row["call_id"]:
            shown = [question.conversation(said[key, id_], turn) for id_ in result.model_ids]
            request = method_for(defaults, caller, len(shown)).request(question, shown)
        elif result.judge_id:
            return [{"role": "user", "content": row["prompt"]}] if row["prompt"] else []
        else:
            # An imported model's system prompt is not known.
            asked = caller if isinstance(caller, ModelDefinition) else ModelDefinition(model="")
            earlier = question.before(said[key, result.model_id], turn)
            request = answer_request(defaults, asked, question, earlier)
        return request.in_openai_form()

    rebuilt = pyarrow.array([messages(row) for row in table.to_pylist()])
    return table.drop_columns(["judge_id", "model_id", "opponent_id", "prompt"]).append_column(
        "messages", rebuilt
    )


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
