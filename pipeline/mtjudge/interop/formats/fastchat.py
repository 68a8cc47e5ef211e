"""A bench's stored results as the rows of FastChat's files.

Fields that FastChat lacks, and ignores, say what an import needs to give the same figures.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import asdict
from functools import cached_property
from itertools import groupby
from typing import Any, cast

from mtjudge.config.definitions import (
    BenchDefinition,
    Definition,
    JudgeDefinition,
    Question,
    digest,
)
from mtjudge.config.versions import Version, Versions
from mtjudge.judging import templates
from mtjudge.judging.requests import judge_request
from mtjudge.store.keys import NOBODY
from mtjudge.store.reader import Reader

Row = dict[str, Any]

_RESULTS = """
select
    question_key, turn, model_id, opponent_id, status, text, score, choice, weight, truncated,
    coalesce(content, reply) as reply, prompt_name, prompt,
    call_id is null and file is not null as is_imported,
    epoch(coalesce(received_at, caller.created_at)) as tstamp
from _store.results
join _store.bench_questions using (question_key)
join _store.definitions as caller on id = case judge_id when 0 then model_id else judge_id end
left join _store.replies using (call_id, attempt)
left join _store.sources using (question_key, turn, judge_id, model_id, opponent_id)
where bench_id = $bench and judge_id = $judge and (opponent_id <> 0) = $pairwise
    and model_id in (select unnest($models::int[]))
    and opponent_id in (select unnest($models::int[]) union select 0)
order by greatest(model_id, opponent_id), least(model_id, opponent_id), turn, position
"""


class StoredBench:
    def __init__(self, reader: Reader, versions: Versions, bench: Version[Definition]) -> None:
        self._reader, self._versions, self._id = reader, versions.by_id, bench.id
        self._defaults = cast("BenchDefinition", bench.definition).defaults
        self.questions = reader.questions(bench.id)

    def question_rows(self) -> Iterator[Row]:
        for question in self.questions.values():
            given = {name: value for name, value in asdict(question).items() if value or value == 0}
            del given["id"]
            if question.first_turn == 1:
                del given["first_turn"]
            yield {"question_id": _id(question)} | given

    def answer_rows(self, model_id: int) -> Iterator[Row]:
        """A turn that failed is left out, or null where a later one stands."""
        said: dict[int, dict[int, Row]] = {key: {} for key in self.questions}
        for result in self._results(NOBODY, [model_id], pairwise=False):
            if result["status"] in ("ok", "empty"):
                said[result["question_key"]][result["turn"]] = result
        for key, results in ((key, results) for key, results in said.items() if results):
            numbers = range(1, max(results) + 1)
            turns = [results[n]["text"] or "" if n in results else None for n in numbers]
            yield {
                "question_id": _id(self.questions[key]),
                "answer_id": digest([key, turns])[:22],
                "model_id": self._versions[model_id].label,
                "choices": [{"index": 0, "turns": turns}],
                "tstamp": results[numbers[-1]]["tstamp"],
            } | _given(
                truncated_turns=[n for n, result in results.items() if result["truncated"]],
                missing_turns=[n for n in numbers if n not in results],
            )

    def grade_rows(self, judge_id: int, model_ids: Collection[int]) -> Iterator[Row]:
        scale = getattr(self._versions[judge_id].definition, "scale", None)
        for grade in self._results(judge_id, model_ids, pairwise=False):
            name, prompt = self._prompt(judge_id, grade)
            score = -1 if grade["score"] is None else grade["score"]
            yield {
                "question_id": _id(self.questions[grade["question_key"]]),
                "model": self._versions[grade["model_id"]].label,
                "judge": [self._versions[judge_id].label, name],
                "user_prompt": prompt,
                "judgment": grade["reply"],
                "score": score if score % 1 else int(score),
                "turn": grade["turn"],
                "tstamp": grade["tstamp"],
            } | _given(status=score == -1 and grade["status"], scale=scale)

    def pair_rows(self, judge_id: int, model_ids: list[int]) -> Iterator[Row]:
        """Of each pair, the earlier in `model_ids` is model_1."""
        verdicts = self._results(judge_id, model_ids, pairwise=True)
        for (key, turn, pair), games in groupby(verdicts, _match):
            shown_first = {game["model_id"]: game for game in games}
            one, two = sorted(pair, key=model_ids.index)
            some_game = next(iter(shown_first.values()))
            yield {
                "question_id": _id(self.questions[key]),
                "model_1": self._versions[one].label,
                "model_2": self._versions[two].label,
                "judge": [self._versions[judge_id].label, self._prompt(judge_id, some_game)[0]],
                **self._game(judge_id, shown_first.get(one), 1),
                **self._game(judge_id, shown_first.get(two), 2),
                "turn": turn,
                "tstamp": max(game["tstamp"] for game in shown_first.values()),
            }

    def _game(self, judge_id: int, verdict: Row | None, number: int) -> Row:
        game: Row = {"winner": "error", "status": "missing"}
        if verdict:
            winners = {"first": f"model_{number}", "second": f"model_{3 - number}", "tie": "tie"}
            game = {
                "winner": winners.get(verdict["choice"], "error"),
                "user_prompt": self._prompt(judge_id, verdict)[1],
                "judgment": verdict["reply"],
            } | _given(
                status=verdict["status"] != "ok" and verdict["status"],
                weight=verdict["weight"] != 1 and verdict["weight"],
            )
        return {f"g{number}_{field}": value for field, value in game.items()}

    def _prompt(self, judge_id: int, result: Row) -> tuple[str | None, str | None]:
        """Its name, and the user message."""
        judge = self._versions[judge_id].definition
        if not isinstance(judge, JudgeDefinition) or result["is_imported"]:
            return result["prompt_name"], result["prompt"]
        key, turn, models = _match(result)
        question, in_order = self.questions[key], (result["model_id"], result["opponent_id"])
        shown = [question.conversation(self._answers[key, id_], turn) for id_ in in_order if id_]
        reference = templates.reference_for(self._defaults, judge, question)
        case = NOBODY not in models, bool(templates.at_turn(reference, turn)), turn
        name, _ = templates.choose(self._defaults, judge, question.category, *case)
        return name, judge_request(self._defaults, judge, question, shown).last_text

    @cached_property
    def _answers(self) -> dict[tuple[int, int], dict[int, str]]:
        answered = self._reader.sql_rows(
            "select distinct question_key, model_id from _store.results"
            " join _store.bench_questions using (question_key) where bench_id = ? and judge_id = 0",
            [self._id],
        )
        return self._reader.answers([(key, model) for key, model in answered])

    def _results(self, judge: int, models: Collection[int], pairwise: bool) -> Iterator[Row]:
        ids = {"bench": self._id, "judge": judge, "models": list(models), "pairwise": pairwise}
        return self._reader.sql_dicts(_RESULTS, ids)


def _match(result: Row) -> tuple[int, int, frozenset[int]]:
    models = frozenset((result["model_id"], result["opponent_id"]))
    return result["question_key"], result["turn"], models


def _id(question: Question) -> int | str:
    """FastChat's ids are numbers."""
    return int(question.id) if re.fullmatch("0|[1-9][0-9]{0,14}", question.id) else question.id


def _given(**fields: object) -> Row:
    return {name: value for name, value in fields.items() if value}
