"""A job: the runs of one sweep, from the first with a job budget to the one that completes it."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mtjudge.benches.bench import select
from mtjudge.display import counted, dollars
from mtjudge.planning.plan import Plan
from mtjudge.store.keys import NOBODY
from mtjudge.store.reader import Reader
from mtjudge.store.records import JobRecord


class JobOptions(NamedTuple):
    budget_usd: float | None
    file: Path | None = None
    can_complete: bool = True
    """A run of a part, or of the answers alone, leaves the rest to the same job."""


@dataclass(frozen=True)
class Job:
    record: JobRecord
    """It describes the sweep as it is now. A new job has no id yet."""
    budget_usd: float = math.inf
    runs: int = 0
    used_usd: float = 0
    """This leaves out the open batches that this run will fetch, since it reserves those itself."""
    fetched_usd: float = 0

    @property
    def left_usd(self) -> float:
        return max(0, self.budget_usd - self.used_usd)

    @property
    def notice(self) -> str:
        budget = dollars(self.record.budget_usd)
        if not self.runs:
            return f"A new job starts, with a budget of {budget}."
        so_far = f"This job has used up to {dollars(self.used_usd)} in {counted(self.runs, 'run')}"
        if self.fetched_usd:
            so_far += f", and its open batches may cost {dollars(self.fetched_usd)}"
        if self.budget_usd < math.inf:
            return f"{so_far}. Its budget is {budget}."
        return f"{so_far}. Without --job-budget, its budget of {budget} does not hold this run."


def find_job(plan: Plan, options: JobOptions | None, reader: Reader) -> Job | None:
    """Return the job that a run goes on with or starts, if any."""
    if options is None:
        return None
    spec, budget = plan.sweep.spec, options.budget_usd
    work = {f"bench {spec.bench}", *(f"mode {mode}" for mode in spec.modes or ())}
    work |= {f"model {each.label}" for each in spec.models}
    work |= {f"judge {each.label}" for each in spec.judges}
    file = str(options.file.resolve()) if options.file else None
    # A part of a sweep spends from the job of the whole.
    whole = select({**plan.sweep.checked.bench_questions}, spec.questions, "questions")
    asked = sorted(question.id for question in whole.values())
    now = JobRecord(None, file, json.dumps(sorted(work)), asked, budget or 0)
    jobs = [JobRecord(*row) for row in reader.rows("jobs.open")]
    earlier = max(jobs, key=lambda job: _likeness(job, now), default=None)
    if not (earlier and _likeness(earlier, now)):
        return None if budget is None else Job(now, budget)
    [(runs, used)] = reader.rows("jobs.spend", job=earlier.job_id)
    open_usd = {
        caller: sum(batch.worst_usd for batch in batches if batch.run_id in runs)
        for caller, batches in plan.history.batches.items()
    }
    used += open_usd.pop(NOBODY, 0)
    # Its file is still the job's after a run that names none.
    now = now._replace(job_id=earlier.job_id, file=file or earlier.file)
    if budget is None:
        now, budget = now._replace(budget_usd=earlier.budget_usd), math.inf
    return Job(now, budget, len(runs), used, sum(open_usd.values()))


def _likeness(job: JobRecord, now: JobRecord) -> int:
    """Rank the signs that a sweep is the job's. With 0 it is another sweep."""
    if now.file and now.file == job.file:
        return 3
    if (now.work, now.question_ids) == (job.work, job.question_ids):
        return 2  # The file may have been moved.
    has_all_its_work = {*json.loads(now.work)} >= {*json.loads(job.work)}
    return int(not job.file and has_all_its_work and {*now.question_ids} >= {*job.question_ids})
