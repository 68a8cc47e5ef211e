"""What a judge was asked, rebuilt as the run built it."""

from collections.abc import Mapping
from typing import Any, cast

from mtjudge.config.columns import columns_digest
from mtjudge.config.definitions import BenchDefinition, JudgeDefinition, Question
from mtjudge.config.versions import Versions
from mtjudge.judging import Methods
from mtjudge.judging.method import NOTHING_TO_JUDGE
from mtjudge.store.keys import Conversation

Row = dict[str, Any]


class JudgePrompts:
    def __init__(self, versions: Versions, said: Mapping[Conversation, dict[int, str]]) -> None:
        self._by_id, self._said = versions.by_id, said
        self._methods: dict[tuple[int, int], Methods] = {}

    def of(self, bench_id: int, key: int, question: Question, row: Row) -> list[dict[str, str]]:
        """Return the messages behind a judge's result, or none if they are not known."""
        judge = self._by_id[row["judge_id"]].definition
        if not isinstance(judge, JudgeDefinition) or not row["call_id"]:
            return [{"role": "user", "content": row["prompt"]}] if row["prompt"] else []
        if judge.check:
            return []
        if judge.columns and columns_digest(question, judge.columns) != row["columns_digest"]:
            return []  # The columns have been edited, so its prompt cannot be rebuilt.
        if (ids := (bench_id, row["judge_id"])) not in self._methods:
            bench = cast("BenchDefinition", self._by_id[bench_id].definition)
            self._methods[ids] = Methods(bench.defaults, judge)
        whose = conversations(key, row)
        if not all(row["turn"] in self._said[each] for each in whose):
            return []
        shown = [question.conversation(self._said[each], row["turn"]) for each in whose]
        models = [self._by_id[id_].definition for _, id_, _ in whose]
        request = self._methods[ids][len(shown)].request(question, shown, models)
        return [] if request.messages in NOTHING_TO_JUDGE else request.as_text()


def conversations(question_key: int, row: Row) -> list[Conversation]:
    sides = [side for side in ("model", "opponent") if row[f"{side}_id"]]
    return [(question_key, row[f"{side}_id"], row[f"{side}_sample"]) for side in sides]
