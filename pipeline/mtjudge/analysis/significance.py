"""Paired differences, made as the views make a score and its standard error."""

from collections.abc import Sequence
from typing import Any

Row = dict[str, Any]

UNWEIGHTED = "1 as old_weight, 1 as new_weight"


def by_question(pairs: str, by: str) -> str:
    """A query of what each question adds to the old and the new figure, by the columns `by`.

    `pairs` gives those columns, and question_key, turn, old, new, old_weight and new_weight.
    $headline says that these are whole questions' grades, which a $bench that goes by worst turn
    then counts as `scores` does.
    """
    return f"""
    select
        {by}, question_key, _stratum(category, worst) as stratum, count(distinct turn) as turns,
        _question_total(old * old_weight, asked, worst) as old,
        _question_total(new * new_weight, asked, worst) as new,
        _question_n(old, asked, worst) * avg(old_weight) as old_n,
        _question_n(new, asked, worst) * avg(new_weight) as new_n
    from ({pairs})
    join (
        select
            question_key, turn, category, by_worst_turn and $headline as worst,
            count(*) over (partition by question_key) as asked
        from _store.bench_turns join _store.methods using (bench_id)
        where bench_id = $bench
    ) using (question_key, turn)
    group by {by}, question_key, category, worst, asked
    having old_n > 0
    """


def differences(pairs: str, by: str) -> str:
    """A query of new less old, from the `pairs` that `by_question` takes."""
    return summed(by_question(pairs, by), by)


def summed(questions: str, by: str) -> str:
    """A query of new less old, from rows like those of `by_question`.

    $span is the largest difference that there can be. `effective` is the number of equal questions
    that would tell as much (Kish). Where a few long ones weigh most, the plain count gives too
    narrow an interval.
    """
    # The error of a difference of two ratios comes from each question's pull on it (the delta
    # method). Where the two have the same weights, that is the views' clustered error.
    return f"""
    with pulls as (
        select
            *,
            (new - new_n * sum(new) over own / sum(new_n) over own) / avg(new_n) over own
            - (old - old_n * sum(old) over own / sum(old_n) over own) / avg(old_n) over own as pull
        from ({questions})
        window own as (partition by {by}, stratum)
    ),
    per_stratum as (
        select
            {by}, _mean(old, old_n) as old_mean, _mean(new, new_n) as new_mean,
            _clustered_se(pull, 1) as stratum_se, count(*) as questions, sum(turns) as turns,
            pow(sum(old_n), 2) / sum(old_n * old_n) as effective
        from pulls
        group by {by}, stratum
    ),
    pooled as (
        select
            {by}, avg(old_mean) as old_value, avg(new_mean) as new_value,
            avg(new_mean - old_mean) as delta,
            _stratified_se(new_mean - old_mean, stratum_se) as se,
            sum(questions)::bigint as questions, sum(turns)::bigint as turns,
            greatest(floor(sum(effective) + 1e-6), least(2, sum(questions)))::bigint as effective
        from per_stratum
        group by {by}
    )
    select
        {by}, old_value, new_value, delta,
        _interval_end(delta, se, effective, -$span) as ci_low,
        _interval_end(delta, se, effective, $span) as ci_high,
        se, questions, turns, effective
    from pooled
    """


def p_value(row: Row, span: float) -> float:
    """Two-sided: under 0.05 exactly where the row's interval excludes 0."""
    from scipy import special

    size, questions = abs(row["delta"]), row["effective"]
    if (row["se"] or 0) > 1e-6:
        return float(2 * special.stdtr(questions - 1, -size / row["se"]))
    return float(min(1, 2 * (span / (span + size)) ** questions))


def detectable(row: Row) -> float | None:
    """The true difference that a 5% test on this many questions finds four times in five."""
    from scipy import special

    if (row["se"] or 0) <= 1e-6:
        return None
    return float(special.stdtrit(row["effective"] - 1, [0.975, 0.8]).sum() * row["se"])


def holm(p_values: Sequence[float]) -> list[float]:
    """Corrected for their number."""
    corrected, largest = [1.0] * len(p_values), 0.0
    for done, (p, n) in enumerate(sorted((p, n) for n, p in enumerate(p_values))):
        corrected[n] = largest = min(1, max(largest, p * (len(p_values) - done)))
    return corrected
