"""What a judge gives for length alone: the effect of an answer twice as long.

Quality is held equal as far as stored results can: each model has an effect of its own and, for
grades, so has each turn of each question.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse, special
from scipy.sparse.linalg import lsqr

from mtjudge.analysis.bradley_terry import Floats, Ints
from mtjudge.analysis.significance import Row
from mtjudge.config.definitions import Definition
from mtjudge.config.versions import Version
from mtjudge.store.reader import Reader

# With fewer, a clustered error is too unsure to bound anything.
_FEWEST_QUESTIONS = 10

_LENGTHS = """
with lengths as (
    select question_key, turn, model_id, log2(length(text)) as doublings
    from _store.results
    where text is not null
)
"""
_RESULTS = {
    "grades": """
        select
            question_key, score as value, doublings, model_id,
            dense_rank() over (order by question_key, turn) as item
        from _store.results
        join _store.bench_questions using (question_key)
        join lengths using (question_key, turn, model_id)
        where bench_id = ? and judge_id = ? and score is not null""",
    "matches": """
        select
            contests.question_key, points - 0.5 as value,
            own.doublings - other.doublings as doublings, contests.model_id, opponent_id
        from _store.contests as contests
        join lengths as own using (question_key, turn, model_id)
        join lengths as other on (other.question_key, other.turn, other.model_id)
            = (contests.question_key, contests.turn, opponent_id)
        where bench_id = ? and judge_id = ?""",
}


def length_effects(
    reader: Reader, bench: Version[Definition], judge: Version[Definition]
) -> Iterator[Row]:
    for basis, query in _RESULTS.items():
        table = reader.sql_table(f"{_LENGTHS}{query} order by all", [bench.id, judge.id])
        if table.num_rows:
            keys, value, doublings, model, other = (column.to_numpy() for column in table.columns)
            width = max(model.max(), other.max()) + 1
            own, others = _indicators(model, width), _indicators(other, width)
            effects = sparse.hstack([own, others]) if basis == "grades" else own - others
            question = np.unique(keys, return_inverse=True)[1]
            yield (
                {"bench": bench.label, "judge": judge.label, "basis": basis}
                | slope(value, doublings, effects, question)
                | {"results": table.num_rows, "questions": int(question.max()) + 1}
            )


def slope(value: Floats, cause: Floats, effects: sparse.sparray, question: Ints) -> Row:
    """By least squares beside the `effects`, with an interval clustered by question."""
    x, y = (v - effects @ lsqr(effects, v, atol=1e-12, btol=1e-12)[0] for v in (cause, value))
    if (questions := int(question.max()) + 1) < _FEWEST_QUESTIONS or x @ x < 1e-9:
        return {"effect": None, "ci_low": None, "ci_high": None}
    effect = float(x @ y / (x @ x))
    # A jackknife, because a few questions often hold most of the spread in length.
    spread_without = np.maximum(x @ x - np.bincount(question, x * x), 1e-9)
    pulls = np.bincount(question, x * (y - effect * x)) / spread_without
    se = np.sqrt(pulls @ pulls)
    margin = float(special.stdtrit(questions - 1, 0.975) * se)
    return {"effect": effect, "ci_low": effect - margin, "ci_high": effect + margin}


def _indicators(column: Ints, width: int) -> sparse.csr_array:
    rows = np.arange(len(column))
    return sparse.csr_array((np.ones(len(column)), (rows, column)), (len(column), width))
