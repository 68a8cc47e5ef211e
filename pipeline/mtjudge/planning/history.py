"""What earlier runs left for this one."""

from collections.abc import Collection, Iterator, Set
from dataclasses import dataclass
from itertools import chain

from mtjudge.display import counted
from mtjudge.errors import refuse
from mtjudge.planning.bound_sweep import Job
from mtjudge.planning.own_references import judged_against_themselves
from mtjudge.planning.work_graph import Task, WorkGraph
from mtjudge.providers.parameters import RAISED_CAP, Adaptations
from mtjudge.store.keys import NOBODY, Lineup, ResultKey
from mtjudge.store.reader import Reader
from mtjudge.store.records import BatchRecord, ResultRecord


@dataclass(frozen=True)
class History:
    graph: WorkGraph
    supplied: list[ResultRecord]
    """Answers that cost nothing and are not stored yet."""
    picks: Set[Task]
    batches: dict[int, list[BatchRecord]]
    """The open ones, by who can fetch them: NOBODY, if this sweep has no such caller."""
    attempts: dict[str, int]
    served_models: dict[int, list[str]]
    adaptations: dict[int, Adaptations]

    @property
    def has_work(self) -> bool:
        return bool(self.served_models)


def batch_notices(batches: dict[int, list[BatchRecord]]) -> Iterator[str]:
    ours = sum(len(batch.calls) for id_, own in batches.items() if id_ != NOBODY for batch in own)
    if ours:
        yield f"Earlier runs sent {counted(ours, 'call')} in batches. The estimate leaves them out."
    if others := sum(len(batch.calls) for batch in batches.get(NOBODY, ())):
        calls = counted(others, "call")
        yield f"Batches of {calls} are still out for another sweep. Run it to fetch them."


def recall(job: Job, reader: Reader, retry: Collection[str]) -> History:
    models = [lineup.model_id for lineup in job.lineups if not lineup.judge_id]
    judges = [id_ for id_, caller in job.callers.items() if caller.role == "judge"]
    refuse(list(judged_against_themselves(job, reader)))
    supplied = list(_supplied(job, reader))
    batches = open_batches(job, reader)
    results = reader.results(models, judges)
    if asked_again := _asked_again(reader, batches):
        results = (row for row in results if row[:5] not in asked_again)
    stored = chain(results, ((*record.key, record.status) for record in supplied))
    picks = job.picks | set(_played(job, reader, models))
    graph = WorkGraph(job.questions, job.lineups, stored, {"failed", *retry}, picks)
    refuse(
        [
            f"{job.sweep.origin.at('models')}: '{name}' has no stored answer to any of these "
            "questions. Add 'model: provider/model' to call it, or leave it out."
            for id_, name in job.stored_models.items()
            if graph.wanted[id_] and not graph.stored_ok[id_]
        ]
    )
    with_work = {
        id_: caller
        for id_, caller in job.callers.items()
        if graph.stored_ok[id_] + graph.stored_unusable[id_] < graph.wanted[id_]
        or id_ in batches
        or (job.tournaments and id_ in judges)
    }
    return History(
        graph,
        supplied,
        picks,
        batches,
        reader.attempts([caller.name for caller in with_work.values()]),
        {id_: reader.served_models(caller.lineage) for id_, caller in with_work.items()},
        {
            id_: _last_adaptations(reader, id_, batches.get(id_, []))
            for id_, caller in with_work.items()
            # Another server may well accept what the last one refused.
            if caller.url_digest == caller.version.url_digest
        },
    )


def _played(job: Job, reader: Reader, models: list[int]) -> Iterator[Task]:
    """A tournament rests on every stored verdict, so a failure among them is this run's too."""
    judges = [tournament.judge_id for tournament in job.tournaments]
    for question, turn, *ids, _ in reader.results(models, judges) if judges else ():
        if question in job.questions and job.lineups.get(lineup := Lineup(*ids)) == ():
            yield Task(question, turn, lineup)


def open_batches(job: Job, reader: Reader) -> dict[int, list[BatchRecord]]:
    """Another version of a name may ask the very same calls, and may reach the same provider."""
    found: dict[int, list[BatchRecord]] = {}
    for batch in reader.open_batches():
        heirs = (id_ for id_, caller in job.callers.items() if batch.caller_id in caller.lineage)
        found.setdefault(next(heirs, NOBODY), []).append(batch)
    return found


def _asked_again(reader: Reader, batches: dict[int, list[BatchRecord]]) -> set[ResultKey]:
    """What `--retry` has put in a batch. The run that fetches it need not repeat the flag."""
    ours = [batch for id_, own in batches.items() if id_ != NOBODY for batch in own]
    query = (
        "select question_key, turn, judge_id, model_id, opponent_id from _store.results"
        " where status <> 'ok' and call_id in (select unnest(?::varchar[]))"
    )
    call_ids = [call_id for batch in ours for call_id in batch.calls]
    return {ResultKey(*r) for r in reader.sql_rows(query, [call_ids])} if call_ids else set()


def _last_adaptations(reader: Reader, caller: int, batches: list[BatchRecord]) -> Adaptations:
    """A batch that is out is newer than any reply, and each refusal may have cost it a day."""
    last = reader.last_adaptations(caller)
    for batch in batches:
        last |= next(reversed(batch.calls.values())).adaptations
    return {name: change for name, change in last.items() if name != RAISED_CAP}


def _supplied(job: Job, reader: Reader) -> Iterator[ResultRecord]:
    """For the models that cannot be called: the bench's published answers, and stored answers to
    a question whose reference, category or bench has changed but whose wording has not."""
    for model in job.stored_models:
        answered = {question for question, *_ in reader.results([model], [])}
        lacking = {key: q for key, q in job.sweep.bench_questions.items() if key not in answered}
        if published := job.published.get(model):
            for key, question in lacking.items():
                yield ResultRecord(
                    ResultKey(key, 1, NOBODY, model), "ok", text=published[question.id]
                )
        elif lacking:
            yield from reader.answers_to_the_same(lacking, model)
