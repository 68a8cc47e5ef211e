"""The audit of what a judge gives for length alone: the effect of an answer twice as long.

Quality is held equal as far as stored results can: each model has an effect of its own and, for
grades, so has each turn of each question.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse, special
from scipy.sparse.linalg import lsqr

from mtjudge.analysis.ratings.bradley_terry import Floats, Ints
from mtjudge.analysis.significance import Row
from mtjudge.config.definitions import Definition
from mtjudge.config.versions import Version
from mtjudge.store.reader import Reader

# With fewer questions, a clustered error is too unsure to bound anything.
FEWEST_QUESTIONS = 10


def length_effects(
    reader: Reader, bench: Version[Definition], judge: Version[Definition]
) -> Iterator[Row]:
    for basis in ("grades", "matches"):
        if table := reader.table(f"verbosity.{basis}", bench=bench.id, judge=judge.id):
            keys, value, doublings, model, other = (column.to_numpy() for column in table.columns)
            width = max(model.max(), other.max()) + 1
            own, others = indicators(model, width), indicators(other, width)
            effects = sparse.hstack([own, others]) if basis == "grades" else own - others
            question = np.unique(keys, return_inverse=True)[1]
            yield (
                {"bench": bench.label, "judge": judge.label, "basis": basis}
                | slope(value, doublings, effects, question)
                | {"results": table.num_rows, "questions": int(question.max()) + 1}
            )


def slope(value: Floats, cause: Floats, effects: sparse.sparray, question: Ints) -> Row:
    """Regress `value` on `cause` and the fixed `effects`. Cluster the interval by question."""
    x, y = (v - effects @ lsqr(effects, v, atol=1e-12, btol=1e-12)[0] for v in (cause, value))
    if (questions := int(question.max()) + 1) < FEWEST_QUESTIONS or x @ x < 1e-9:
        return {"effect": None, "ci_low": None, "ci_high": None}
    effect = float(x @ y / (x @ x))
    # The error is a jackknife, because a few questions often hold most of the spread in length.
    spread_without = np.maximum(x @ x - np.bincount(question, x * x), 1e-9)
    influences = np.bincount(question, x * (y - effect * x)) / spread_without
    se = np.sqrt(influences @ influences)
    margin = float(special.stdtrit(questions - 1, 0.975) * se)
    return {"effect": effect, "ci_low": effect - margin, "ci_high": effect + margin}


def indicators(column: Ints, width: int) -> sparse.csr_array:
    rows = np.arange(len(column))
    return sparse.csr_array((np.ones(len(column)), (rows, column)), (len(column), width))
