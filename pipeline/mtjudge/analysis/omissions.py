"""What a board leaves out by design: questions that nobody asked for, and other versions."""

from collections.abc import Iterator

from mtjudge.analysis.selection import SELECTED, Selection
from mtjudge.errors import some
from mtjudge.store.reader import Reader

_ASKED = f"""
select if(opponent_id = 0, 'scores', 'matches') as figures, count(distinct question_key)
from _store.asked
where run_id = $run and bench_id = $bench and judge_id = $judge and {SELECTED}
group by figures
order by figures desc
"""
# Results carry over to a new version of a bench, so an old one is hidden only where some did not.
_HIDDEN = """
with namesakes as (
    select other.id, other.kind from _store.labels as own
    join _store.labels as other using (kind, name)
    where own.id in ($bench, $judge)
),
rated as (
    select question_key, judge_id, model_id from _store.results where judge_id <> 0
    union
    select question_key, 0, unnest([model_id, opponent_id]) from _store.votes
),
behind as (
    select unnest(if(
        question_key in (select question_key from _store.bench_questions where bench_id = $bench),
        [judge_id, model_id],
        [bench_id]
    )) as id
    from rated
    join _store.bench_questions using (question_key)
    where bench_id in (select id from namesakes)
        and ($judge is null or judge_id in (select id from namesakes))
)
select label from _store.labels
where id in (from behind) and not is_current and id is distinct from $judge
order by kind desc, name, version desc
"""


def questions_asked(reader: Reader, shown: Selection, judge_id: int, of: int) -> Iterator[str]:
    """Nothing where all `of` them were asked for."""
    ids = shown.parameters | {"run": shown.run_id, "judge": judge_id}
    asked = dict(reader.sql_rows(_ASKED, ids))
    if len(counts := set(asked.values())) == 1:
        asked = {"figures": counts.pop()}
    for figures, count in asked.items():
        if count < of:
            yield f"These {figures} cover {count:,} of {of:,} questions in the bench."


def hidden_versions(reader: Reader, bench_id: int, judge_id: int | None) -> Iterator[str]:
    """Those with results on this bench. `judge_id` is the judge that the reader named, if any."""
    if hidden := [
        name for (name,) in reader.sql_rows(_HIDDEN, {"bench": bench_id, "judge": judge_id})
    ]:
        yield f"Other versions are hidden: {some(hidden, 3)}. See `mtjudge results --all-versions`."
