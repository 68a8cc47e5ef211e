"""What earlier runs left for this one."""

from collections.abc import Collection
from dataclasses import dataclass

from mtjudge.engine.graph import WorkGraph
from mtjudge.engine.job import Job
from mtjudge.errors import refuse
from mtjudge.providers.parameters import RAISED_CAP, Adaptations
from mtjudge.store.reader import Reader


@dataclass(frozen=True)
class History:
    graph: WorkGraph
    attempts: dict[str, int]
    served_models: dict[int, list[str]]
    adaptations: dict[int, Adaptations]


def recall(job: Job, reader: Reader, retry: Collection[str]) -> History:
    models = [lineup.model for lineup in job.lineups if not lineup.judge]
    judges = [id_ for id_, caller in job.callers.items() if caller.role == "judge"]
    graph = WorkGraph(
        {key: len(question.turns) for key, question in job.questions.items()},
        job.lineups,
        reader.results(models, judges),
        redo={"failed", *retry},
    )
    refuse(
        [
            f"{job.sweep.origin.at('models')}: '{name}' has no stored answer to any of these "
            "questions. Add 'model: provider/model' to call it, or leave it out."
            for id_, name in job.stored_models.items()
            if not graph.stored_ok[id_]
        ]
    )
    with_work = {
        id_: caller
        for id_, caller in job.callers.items()
        if graph.stored_ok[id_] + graph.stored_unusable[id_] < graph.wanted[id_]
    }
    return History(
        graph,
        reader.attempts([caller.name for caller in with_work.values()]),
        {id_: reader.served_models(caller.lineage) for id_, caller in with_work.items()},
        {
            id_: {k: v for k, v in reader.last_adaptations(id_).items() if k != RAISED_CAP}
            for id_, caller in with_work.items()
            # Another server may well accept what the last one refused.
            if caller.url_digest == caller.version.url_digest
        },
    )
