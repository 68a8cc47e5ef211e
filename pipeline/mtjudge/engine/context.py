"""`RunContext`: the parts of a run that every sender shares."""

from collections.abc import Collection, Coroutine, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import aiohttp

from mtjudge.engine.budget import Budget, JobCount
from mtjudge.engine.job import Job, JobOptions
from mtjudge.engine.limits.gate import Gate
from mtjudge.engine.limits.quota import Quota
from mtjudge.engine.logins import SignedIn
from mtjudge.engine.monitor import Monitor
from mtjudge.engine.recorder import Recorder
from mtjudge.engine.user_code import UserCode
from mtjudge.engine.workers.cluster import Cluster
from mtjudge.engine.workers.pool import Pool
from mtjudge.planning.endpoints import limits_of
from mtjudge.planning.plan import Plan
from mtjudge.providers.limits import Amounts, stated_limits
from mtjudge.timing import Timing

LOST_BATCH = "lost-batch"


@dataclass(frozen=True)
class RunOptions:
    database: Path
    workers: int
    ray_address: str | None
    retry: Collection[str]
    max_tokens: int | None
    command: str | None
    detach: bool
    timing: Timing
    job: JobOptions | None = None
    sweep_file: Path | None = None
    labels: Mapping[str, str] = field(default_factory=dict)


def cap_for(plan: Plan, job: Job | None) -> float | None:
    """Return the most that a run may spend. Under a job budget the sweep always has a cap."""
    own = plan.sweep.spec.budget_usd
    return min(own, job.left_usd) if job and own is not None else own


def binding_job(plan: Plan, job: Job | None) -> Job | None:
    """Return the job, if it is its budget and not the run's own that sets the cap."""
    return job if job and job.left_usd == cap_for(plan, job) else None


class Prepared(NamedTuple):
    """What is made ready before a run is recorded, so that a failure there leaves no run behind."""

    plan: Plan
    options: RunOptions
    cluster: Cluster
    job: Job | None
    functions: Mapping[int, UserCode]
    logins: Mapping[int, SignedIn]


class RunContext:
    def __init__(
        self, ready: Prepared, recorder: Recorder, monitor: Monitor, session: aiohttp.ClientSession
    ) -> None:
        """`session` is for requests that the driver makes itself. Live calls go through `pool`."""
        plan, options, cluster, job, self.functions, self.logins = ready
        self.plan, self.options, self.timing = plan, options, options.timing
        self.recorder, self.monitor, self.session = recorder, monitor, session
        spec, callers = plan.sweep.spec, plan.sweep.callers
        cap = cap_for(plan, job)
        self.binding_job = binding_job(plan, job)
        count = JobCount(cap, self._count_for_job) if job and cap is not None else None
        self.budget = Budget(cap, count)
        remote = {id_: c for id_, c in callers.items() if not c.endpoint.is_in_process}
        called = {id_: (c.endpoint, plan.sweep.methods.get(id_)) for id_, c in remote.items()}
        self.pool = Pool(called, cluster, monitor.notice, self.timing)
        quotas = {key: Quota(stated_limits(x), x.concurrency) for key, x in limits_of(spec).items()}
        # A provider's limits are on a model, under however many names the sweep calls it.
        shared: dict[tuple[str, str], Gate] = {}
        self.gates: dict[int, Gate] = {}
        for id_, caller in callers.items():
            model = caller.endpoint.id
            stated = [quotas[key] for key in (model, caller.endpoint.provider) if key in quotas]
            until = self._until_ready if id_ in remote else recorder.caught_up
            gate = Gate(caller.wire, stated, spec.patience, until, self.timing)
            self.gates[id_] = shared.setdefault((model, caller.endpoint.base_url), gate)

    def services(self) -> list[Coroutine[Any, Any, None]]:
        """Return the loops that must run in the background for as long as calls are made."""
        admitting = (gate.keep_admitting() for gate in dict.fromkeys(self.gates.values()))
        return [self.pool.serve(), self.recorder.keep_flushing(), *admitting]

    @property
    def limits_seen(self) -> dict[str, Amounts]:
        """The rate limits that providers have stated in their headers, by model."""
        models = {id_: c.endpoint.id for id_, c in self.plan.sweep.callers.items()}
        return {models[id_]: gate.limits for id_, gate in self.gates.items() if gate.limits}

    async def _count_for_job(self, usd: float) -> None:
        await self.recorder.write(lambda writer: writer.count_for_job(self.recorder.run_id, usd))

    async def _until_ready(self) -> None:
        await self.pool.ready()
        await self.recorder.caught_up()
