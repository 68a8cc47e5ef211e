"""The conversations behind results, and what judges and voters said of them."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

import pyarrow

from mtjudge.report.listing import Case
from mtjudge.report.markup import to_html
from mtjudge.store.reader import Reader

Row = dict[str, Any]

_CASES = """
with cases as (
    select
        unnest($1::varchar[]) as bench, unnest($2::varchar[]) as question_id,
        unnest($3::int[]) as turn, unnest($4::varchar[]) as model,
        unnest($5::varchar[]) as opponent
)
"""
_QUESTIONS = "from questions semi join cases using (bench, question_id)"
_ANSWERS = """
select bench, question_id, model, turn, status, cause, truncated, refused, text
from answers
semi join (select bench, question_id, unnest([model, opponent]) as model from cases)
    using (bench, question_id, model)
"""
_OPINIONS = """
select
    'grade' as kind, bench, question_id, turn, model, null::varchar as opponent, judge,
    status, cause, score, text
from grades
semi join (from cases where opponent is null) using (bench, question_id, turn, model)
union all by name
from (
    select
        'match' as kind, bench, question_id, turn, model_a as model, model_b as opponent, judge,
        position_order, status, cause, winner, weight, text
    from verdicts
    union all by name
    select
        'vote' as kind, bench, question_id, turn, model_a as model, model_b as opponent,
        voter as judge, 'ok' as status, winner
    from votes
)
semi join cases using (bench, question_id, turn, model, opponent)
order by kind, judge, position_order
"""
_SIZES = """
select bench, question_id, model, coalesce(sum(strlen(text)), 0)::bigint from answers group by all
union all
select bench, question_id, '', strlen([turns, reference, [system], context, history]::varchar)
from questions
"""
# What a case costs in keys and markup, however short its texts.
_OVERHEAD = 150


def key(*parts: object) -> str:
    """The page builds the same keys."""
    return "\x1f".join("" if part is None else str(part) for part in parts)


def transcripts(reader: Reader, cases: Collection[Case]) -> Row:
    columns = [[case[n] for case in cases] for n in range(len(Case._fields))]

    def rows(query: str) -> Iterator[Row]:
        return reader.sql_dicts(_CASES + query, columns)

    answers: defaultdict[str, Row] = defaultdict(dict)
    for row in rows(_ANSWERS):
        whose = key(*(row.pop(name) for name in ("bench", "question_id", "model")))
        answers[whose][row.pop("turn")] = _rendered(row)
    opinions: dict[str, list[Row]] = {key(*case): [] for case in cases}
    for row in rows(_OPINIONS):
        opinions[key(*(row.pop(name) for name in Case._fields))].append(_rendered(row))
    questions = {key(r["bench"], r["question_id"]): asked(r) for r in rows(_QUESTIONS)}
    return {"questions": questions, "answers": answers, "opinions": opinions}


def asked(question: Row) -> Row:
    """A row of `questions`, as HTML."""
    lists = ("turns", "reference", "context", "history")
    texts: Row = {name: [to_html(text) for text in question[name]] for name in lists}
    return texts | {"system": to_html(question["system"])}


def most_telling(reader: Reader, results: pyarrow.Table, room: int) -> list[Case]:
    """The first of these results whose texts fit in `room` bytes. Shared answers count once."""
    unpaid = {row[:3]: row[3] for row in reader.sql_rows(_SIZES)}
    chosen: dict[Case, None] = {}
    columns = (results[name].to_pylist() for name in (*Case._fields, "case_size"))
    for *fields, size in zip(*columns, strict=True):
        if (case := Case(*fields)) in chosen:
            continue
        shared = [(case.bench, case.question_id, who) for who in ("", case.model, case.opponent)]
        cost = _OVERHEAD + size + sum(unpaid.get(part, 0) for part in shared)
        if cost <= room:
            room -= cost
            chosen[case] = None
            unpaid |= dict.fromkeys(shared, 0)
        if room < _OVERHEAD:
            break
    return list(chosen)


def _rendered(row: Row) -> Row:
    row["html"] = to_html(row.pop("text"))
    return {name: value for name, value in row.items() if value is not None and value is not False}
