"""Whether the results that a judge lacks are unlike those that it has, so that a mean misleads."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from mtjudge.analysis.selection import OF_KIND, SELECTED, Selection
from mtjudge.analysis.significance import Row, holm
from mtjudge.errors import some
from mtjudge.store.reader import Reader

_LEVEL = 0.05
_FEWEST_QUESTIONS = 3

# One row for each result that was asked for. A match is unusable if either of its verdicts is.
_SLOTS = f"""
with marks as materialized (from _store.marks where bench_id = $bench and {{kind}} and {SELECTED}),
unusable as (
    select distinct
        question_key, turn, unnest([model_id, opponent_id]) as model_id,
        unnest([opponent_id, model_id]) as opponent_id
    from _store.results as results
    where judge_id = $judge and status not in ('ok', 'failed')
),
slots as materialized (
    select
        question_key, turn, model_id, opponent_id, category, mark,
        mark is null as missing, unusable.turn is not null as unusable
    from _store.asked
    join _store.questions using (question_key)
    left join marks using (bench_id, question_key, turn, judge_id, model_id, opponent_id)
    left join unusable using (question_key, turn, model_id, opponent_id)
    where run_id = $run and bench_id = $bench and judge_id = $judge and {{kind}} and {SELECTED}
)"""
# What is known of a result whether it is missing or not, and how that goes with being missing.
# The variance is the larger of the one clustered by question and the plain one, since the first
# is too small where few results are missing, and the second where turns are alike.
_MEANS = """,
centred as (
    select *, mark - avg(mark) over (partition by model_id, opponent_id) as lead from slots
),
known as (
    select model_id, question_key, missing, 'judge' as sign, label as name, marks.mark as x
    from slots
    join marks using (question_key, turn, model_id, opponent_id)
    join _store.labels on id = judge_id
    where judge_id <> $judge
    union all
    select
        model_id, question_key, missing, 'peers', '',
        (sum(lead) over same - coalesce(lead, 0))
        / nullif(count(lead) over same - (not missing)::int, 0)
    from centred
    window same as (partition by question_key, turn, opponent_id)
    union all
    select model_id, question_key, missing, 'length', '', length(text)
    from slots
    join (select question_key, turn, model_id, text from _store.results where judge_id = 0)
        using (question_key, turn, model_id)
),
moments as (
    select
        model_id, sign, name, avg(missing::int) as share, avg(x) as mean,
        avg(x) filter (where missing) as lost, avg(x) filter (where not missing) as kept,
        count(*) * var_pop(x) * share * (1 - share) as variance
    from known
    where x is not null
    group by model_id, sign, name
    having abs(lost - kept) > 1e-9
        and count(distinct question_key) filter (where missing) >= $fewest
),
per_question as (
    select model_id, sign, name, sum((missing::int - share) * (x - mean)) as pull
    from known join moments using (model_id, sign, name)
    group by model_id, sign, name, question_key
)
select
    model_id, sign, name, lost, kept, sum(pull) / sqrt(greatest(sum(pull * pull), variance)) as z
from per_question join moments using (model_id, sign, name)
group by model_id, sign, name, lost, kept, variance
"""
# The questions with a gap: in one category against the model's others, and for one model against
# the other models. An outage also hits one model, but says nothing of its answers, so the second
# counts only the judge's unusable replies.
_COUNTS = """,
per_question as (
    select model_id, category, bool_or(missing) as missing, bool_or(unusable) as unusable
    from slots
    group by model_id, category, question_key
)
select
    model_id, 'category' as sign, category as name, count_if(missing)::int as hit, count(*) as size,
    (sum(hit) over own - hit)::int as other_hit, (sum(size) over own - size)::int as other_size
from per_question
group by model_id, category
window own as (partition by model_id)
union all
select
    model_id, 'model', '', count_if(unusable)::int as hit, count(*) as size,
    (sum(hit) over () - hit)::int, (sum(size) over () - size)::int
from per_question
group by model_id
"""
# Of several signs for one model, the first here is said.
_WORDS = {
    "judge": "{name} gave the missing ones {lost:.2f}, and the rest {kept:.2f}",
    "peers": "the other models do {better} on the missing turns",
    "model": "the judge's reply was unusable on {hit:,} of {size:,} questions, and for the other "
    "models on {other_hit:,} of {other_size:,}",
    "category": "{hit:,} of {size:,} questions in {name} have a gap, and {other_hit:,} of "
    "{other_size:,} elsewhere",
    "length": "those answers average {lost:,.0f} characters, and the rest {kept:,.0f}",
}
_LEADS = {
    "grade": "Grades are missing, and not at random, so scores can mislead",
    "match": "Matches are missing, and not at random, so win rates and ratings can mislead",
}


class _Test(NamedTuple):
    p_value: float
    row: Row


def gaps_not_at_random(reader: Reader, shown: Selection, judge_id: int, kind: str) -> Iterator[str]:
    """A warning, if any sign of it is beyond chance once their number is allowed for."""
    tests = list(_tests(reader, shown, judge_id, kind))
    corrected = holm([test.p_value for test in tests])
    sure = [test for test, p in zip(tests, corrected, strict=True) if p < _LEVEL]
    sure.sort(key=lambda test: ([*_WORDS].index(test.row["sign"]), test.p_value, test.row["name"]))
    versions = reader.versions().by_id
    said: dict[str, str] = {}
    for _, row in sure:
        words = _WORDS[row["sign"]].format(
            **row, better="better" if row.get("z", 0) > 0 else "worse"
        )
        said.setdefault(versions[row["model_id"]].label, words)
    if named := [f"{model} ({words})" for model, words in said.items()]:
        yield f"{_LEADS[kind]}: {some(named, 3)}."


def _tests(reader: Reader, shown: Selection, judge_id: int, kind: str) -> Iterator[_Test]:
    slots = _SLOTS.format(kind=OF_KIND[kind])
    ids = shown.parameters | {"run": shown.run_id, "judge": judge_id}
    order = " order by model_id, sign, name"
    for row in reader.sql_dicts(slots + _MEANS + order, ids | {"fewest": _FEWEST_QUESTIONS}):
        yield _Test(math.erfc(abs(row["z"]) / math.sqrt(2)), row)
    for row in reader.sql_dicts(slots + _COUNTS + order, ids):
        if row["hit"] >= _FEWEST_QUESTIONS and row["other_size"]:
            yield _Test(_fisher(row), row)


def _fisher(row: Row) -> float:
    """The chance of so many hits or more in this part, if they fell anywhere alike."""
    from scipy.stats import hypergeom

    hits, size = row["hit"] + row["other_hit"], row["size"] + row["other_size"]
    return float(hypergeom.sf(row["hit"] - 1, size, hits, row["size"]))
