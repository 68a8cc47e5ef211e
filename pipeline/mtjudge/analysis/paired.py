"""Paired differences, with the views' own standard errors and intervals."""

from collections.abc import Sequence
from typing import Any

Row = dict[str, Any]


def differences(pairs: str, by: str) -> str:
    """A query of new less old, for each value of the columns `by`.

    `pairs` gives those columns, and question_key, turn, old and new. Each question counts once.
    $span is the largest difference that there can be. $headline says that these are whole
    questions' grades, which a $bench that goes by worst turn then counts as `scores` does.
    """
    return f"""
    with per_question as (
        select
            {by}, if(by_worst_turn and $headline, category, '') as stratum,
            if(by_worst_turn and $headline, min(old), avg(old)) as old,
            if(by_worst_turn and $headline, min(new), avg(new)) as new,
            count(distinct turn) as turns
        from ({pairs})
        join (from _store.bench_turns where bench_id = $bench) using (question_key, turn)
        join _store.methods using (bench_id)
        join (
            select question_key, count(*) as asked from _store.bench_turns
            where bench_id = $bench group by question_key
        ) using (question_key)
        group by {by}, question_key, category, by_worst_turn, asked
        having not (by_worst_turn and $headline) or count(distinct turn) = asked
    ),
    per_stratum as (
        select
            {by}, avg(old) as old_mean, avg(new) as new_mean,
            _clustered_se(new - old, 1) as stratum_se, count(*) as questions, sum(turns) as turns
        from per_question
        group by {by}, stratum
    ),
    pooled as (
        select
            {by}, avg(old_mean) as old_value, avg(new_mean) as new_value,
            avg(new_mean - old_mean) as delta,
            case
                when count(stratum_se) = count(*) then sqrt(sum(pow(stratum_se, 2))) / count(*)
                else stddev_samp(new_mean - old_mean) / sqrt(count(*))
            end as se,
            sum(questions)::bigint as questions, sum(turns)::bigint as turns
        from per_stratum
        group by {by}
    )
    select
        {by}, old_value, new_value, delta,
        _interval_end(delta, se, questions, -$span) as ci_low,
        _interval_end(delta, se, questions, $span) as ci_high,
        se, questions, turns
    from pooled
    """


def p_value(row: Row, span: float) -> float:
    """Two-sided: under 0.05 exactly where the row's interval excludes 0."""
    from scipy import special

    size, questions = abs(row["delta"]), row["questions"]
    if (row["se"] or 0) > 1e-6:
        return float(2 * special.stdtr(questions - 1, -size / row["se"]))
    return float(min(1, 2 * (span / (span + size)) ** questions))


def detectable(row: Row) -> float | None:
    """The true difference that a 5% test on this many questions finds four times in five."""
    from scipy import special

    if (row["se"] or 0) <= 1e-6:
        return None
    return float(special.stdtrit(row["questions"] - 1, [0.975, 0.8]).sum() * row["se"])


def holm(p_values: Sequence[float]) -> list[float]:
    """Corrected for their number."""
    corrected, largest = [1.0] * len(p_values), 0.0
    for done, (p, n) in enumerate(sorted((p, n) for n, p in enumerate(p_values))):
        corrected[n] = largest = min(1, max(largest, p * (len(p_values) - done)))
    return corrected
