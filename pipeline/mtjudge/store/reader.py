"""What a sweep needs to know of the database."""

import json
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import duckdb
import pyarrow

from mtjudge.config.definitions import DEFINITION_TYPES, Question
from mtjudge.config.versions import Version, Versions
from mtjudge.providers.parameters import Adaptations
from mtjudge.providers.values import Reply


class StoredReply(NamedTuple):
    reply: Reply
    attempt: int
    run_id: int


class Reader:
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._db = connection

    def table(self, sql: str, parameters: object = None) -> pyarrow.Table:
        result = self._db.sql(sql, params=parameters)
        return pyarrow.table({}) if result is None else result.to_arrow_table()

    def rows(self, sql: str, parameters: object = None) -> Iterator[tuple[Any, ...]]:
        for batch in self.table(sql, parameters).to_batches(max_chunksize=10_000):
            yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)

    def versions(self) -> Versions:
        return Versions(
            Version(
                id_, kind, name, number, DEFINITION_TYPES[kind].model_validate_json(text), *rest
            )
            for id_, kind, name, number, text, *rest in self.rows(
                "select id, kind, name, version, definition, is_current, url_digest"
                " from _store.definitions order by id"
            )
        )

    def question(self, bench_id: int, question_id: str) -> tuple[int, Question] | None:
        for key, category, turns, reference in self.rows(
            "select question_key, category, turns, reference"
            " from _store.questions join _store.bench_questions using (question_key)"
            " where bench_id = ? and question_id = ?",
            [bench_id, question_id],
        ):
            return key, Question(question_id, category, tuple(turns), tuple(reference))
        return None

    def results(self, model_ids: Sequence[int], judge_ids: Sequence[int]) -> Iterator[Any]:
        """The key and status of every result among these models and judges."""
        return self.rows(
            "select question_key, turn, judge_id, model_id, opponent_id, status"
            " from _store.results"
            " where model_id in (select unnest($models::int[]))"
            " and judge_id in (select unnest($judges::int[]) union select 0)",
            {"models": model_ids, "judges": judge_ids},
        )

    def conversations(self, keys: Collection[tuple[int, int]]) -> dict[tuple[int, int], list[str]]:
        """A model's answers to a question so far, for each (question key, model id)."""
        found: dict[tuple[int, int], list[str]] = {key: [] for key in keys}
        for question, model, text in self.rows(
            "select question_key, model_id, text from _store.results"
            " semi join (select unnest($questions::bigint[]) as question_key,"
            "   unnest($models::int[]) as model_id) using (question_key, model_id)"
            " where judge_id = 0 and status = 'ok' order by turn",
            {"questions": [key[0] for key in keys], "models": [key[1] for key in keys]},
        ):
            found[question, model].append(text)
        return found

    def attempts(self, names: Sequence[str]) -> dict[str, int]:
        """How often each call under these names has been billed."""
        return dict(
            self.rows(
                "select call_id, max(attempt) from _store.replies"
                " join _store.definitions on id = caller_id"
                " where name in (select unnest($names::varchar[])) group by call_id",
                {"names": names},
            )
        )

    def replies(self, call_ids: Sequence[str]) -> dict[str, StoredReply]:
        """The latest reply to each call, leaving out those that the provider failed to finish."""
        return {
            call_id: StoredReply(Reply(*reply), attempt, run_id)
            for call_id, attempt, run_id, *reply in self.rows(
                "select call_id, attempt, run_id,"
                " content, ending, reasoning, finish_reason, served_model from _store.replies"
                " where call_id in (select unnest($ids::varchar[])) and ending <> 'failed'"
                " order by attempt",
                {"ids": call_ids},
            )
        }

    def served_models(self, caller_ids: Sequence[int]) -> list[str]:
        """What the provider has served to these versions, earliest first."""
        rows = self.rows(
            "select served_model from _store.replies"
            " where caller_id in (select unnest($ids::int[]))"
            " and served_model <> '' and ending <> 'failed'"
            " group by served_model order by min(received_at)",
            {"ids": caller_ids},
        )
        return [served for (served,) in rows]

    def last_adaptations(self, caller_id: int) -> Adaptations:
        [(text,)] = self.rows(
            "select arg_max(coalesce(adaptations, '{}'), received_at)"
            " from _store.replies where caller_id = ?",
            [caller_id],
        )
        return dict(json.loads(text or "{}"))

    def largest_share_missing(self, run_id: int) -> float:
        """Of the answers, the grades or the verdicts that a run wanted for any one model."""
        [(share,)] = self.rows(
            "select max(share) from ("
            "  select avg((status <> 'ok')::int) as share"
            "  from (select *, unnest([model_id, opponent_id]) as id"
            "        from _store.wanted where run_id = ?)"
            "  where id <> 0 group by id, judge_id, opponent_id = 0)",
            [run_id],
        )
        return float(share or 0)
