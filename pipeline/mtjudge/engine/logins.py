"""The clouds' short-lived credentials, which the driver gets and renews for every worker.

Only the driver is sure to have the user's login and `.env`. So each attempt carries its credential,
and a worker needs neither a login nor a vendor's library.
"""

import asyncio
import json
import os
import re
import signal
import sys
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import TypeVar

from mtjudge.config.clouds import Credential, Login
from mtjudge.config.endpoints import keys_in, read_environment, spellings, without
from mtjudge.engine.workers import http
from mtjudge.engine.workers.actor import Attempt, Attempted
from mtjudge.engine.workers.pool import Pool
from mtjudge.errors import refuse
from mtjudge.planning.plan import Plan
from mtjudge.providers import wire_for
from mtjudge.providers.batches import RefusedError
from mtjudge.providers.failures import MAX_MESSAGE_CHARACTERS
from mtjudge.providers.values import Failure
from mtjudge.providers.wire import Wire
from mtjudge.timing import Timing

T = TypeVar("T")

_PROGRAM = Path(__file__).with_name("login_process.py")
_VENDORS_VARIABLES = ("AWS_", "GOOGLE_", "CLOUDSDK_", "AZURE_", "IDENTITY_", "MSI_")
_REMEDIES = {
    "vertex": "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS.",
    "bedrock": "Run `aws sso login`, or set AWS_PROFILE, AWS's keys or AWS_BEARER_TOKEN_BEDROCK.",
    "azure": "Run `az login`, or set AZURE_OPENAI_API_KEY or a service principal's variables.",
}
# An issuer may quote a secret that only its library has read, such as a refresh token.
_MAY_BE_SECRET = re.compile(r"(?=[\w+=~-]*\d)[\w+=~-]{20,}")
_RENEWED_EARLY_SECONDS = 300
_CREDENTIALS_REDACTED = 3


class SignedIn:
    """One login's credential. However many calls need it renewed, there is one renewal."""

    def __init__(self, login: Login, environment: Mapping[str, str], timing: Timing) -> None:
        self._login, self._environment, self._timing = login, environment, timing
        self._held: Credential | None = None
        self._failure: Failure | None = None
        self._renewal: asyncio.Task[None] | None = None
        self._renew_at = 0.0
        self._secrets: deque[tuple[str | None, ...]] = deque(maxlen=_CREDENTIALS_REDACTED)

    async def credential(self, refused: Credential | None = None) -> Credential | Failure:
        """Return the credential to use. One that is still good is renewed in the background."""
        held, now = self._held, time.time()
        is_refused = refused is not None and refused is held
        if not self._renewal and (now >= self._renew_at or (is_refused and not self._failure)):
            self._renewal = asyncio.create_task(self._renew())
        if held and not is_refused and now < held.expires_at:
            return held
        if self._renewal:
            await asyncio.shield(self._renewal)
        outcome = self._failure or self._held
        assert outcome
        return outcome

    async def send(self, pool: Pool, attempt: Attempt) -> Attempted | None:
        attempted = await self._with_credential(
            lambda credential: pool.send(attempt._replace(credential=credential)),
            lambda attempted: attempted and attempted[0].outcome,
        )
        if isinstance(attempted, Failure):
            return http.Response(attempted, None), None
        return attempted

    async def exchange(
        self, send: Callable[..., Awaitable[T]], wire: Wire, *request: object, **more: object
    ) -> T:
        """Make a request of a batch API."""

        async def once(credential: Credential) -> T | Failure:
            signed = wire_for(wire.endpoint.with_credential(credential))
            try:
                return await send(signed, *request, **more)
            except RefusedError as refusal:
                return refusal.failure

        if isinstance(answer := await self._with_credential(once, lambda it: it), Failure):
            raise RefusedError(answer)
        return answer

    async def _with_credential(
        self, send: Callable[[Credential], Awaitable[T]], outcome_of: Callable[[T], object]
    ) -> T | Failure:
        """Send once, and once more with a new credential if the first is refused."""
        refused = None
        while not isinstance(credential := await self.credential(refused), Failure):
            result = await send(credential)
            if refused or not _is_refusal(outcome_of(result)):
                return result
            refused = credential
        return credential

    async def close(self) -> None:
        if renewal := self._renewal:
            renewal.cancel()
            await asyncio.wait([renewal])

    async def _renew(self) -> None:
        issued = await _issue(self._login, self._environment, self._timing.sign_in)
        seconds = self._timing.longest_backoff
        if isinstance(issued, str):
            # No call was sent, so this is waited out as a server that is down would be.
            message = f"cannot sign in to {self._login.cloud.title()}: {issued}"
            self._failure = Failure("connection", message, busy=True)
        else:
            self._secrets.append((issued.token, issued.key_id, issued.secret_key))
            secrets = spellings(secret for each in self._secrets for secret in each if secret)
            self._held, self._failure = replace(issued, secrets=secrets), None
            # An issuer may give the same token again until it has nearly expired.
            left = issued.expires_at - time.time()
            seconds = max(seconds, left - _RENEWED_EARLY_SECONDS, left / 2)
        self._renewal, self._renew_at = None, time.time() + seconds


def with_remedy(failure: Failure, login: Login) -> str:
    """Say why there is no credential, and how to get one."""
    return f"{failure.message}. {_REMEDIES[login.cloud]}"


def _is_refusal(outcome: object) -> bool:
    """Any denial may be an expiry, to which AWS says 403."""
    return isinstance(outcome, Failure) and outcome.cause == "denied" and not outcome.billed


async def _issue(login: Login, environment: Mapping[str, str], seconds: float) -> Credential | str:
    """Return a new credential, or why there is none."""
    region = {"AWS_DEFAULT_REGION": login.region} if login.region else {}
    try:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", _PROGRAM, login.cloud, login.scope),
            env={**region, **environment},
            stdin=DEVNULL,
            stdout=PIPE,
            stderr=DEVNULL,
            start_new_session=True,  # It can then neither prompt nor be reached by Ctrl-C.
        )
    except OSError as error:
        return str(error)
    try:
        printed, _ = await asyncio.wait_for(process.communicate(), seconds)
    except TimeoutError:
        return f"no credential came within {seconds:g} s"
    finally:
        if process.returncode is None:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
    if process.returncode:
        return f"the vendor's library ended with status {process.returncode}"
    fields = json.loads(printed.splitlines()[-1])
    if "error" not in fields:
        return Credential(**fields)
    said = _MAY_BE_SECRET.sub("[redacted]", without(keys_in(environment), fields["error"]))
    return " ".join(said.split())[:MAX_MESSAGE_CHARACTERS].rstrip(".")


def vendors_environment(sweep_folder: Path) -> dict[str, str]:
    """Return the process's variables, and those of `.env` that a vendor's library reads."""
    merged = read_environment(sweep_folder).items()
    return {**os.environ, **{k: value for k, value in merged if k.startswith(_VENDORS_VARIABLES)}}


@asynccontextmanager
async def signed_in(
    plan: Plan, environment: Mapping[str, str], timing: Timing
) -> AsyncIterator[dict[int, SignedIn]]:
    """Yield the login of each caller that has one, by its version's id.

    Those with calls to make are signed in first, so that a run that cannot end does not begin.
    """
    checked, callers = plan.sweep.checked, plan.sweep.callers
    wanted = {id_: c.endpoint.login for id_, c in callers.items() if c.endpoint.login}
    shared = {login: SignedIn(login, environment, timing) for login in wanted.values()}
    busy = {id_ for id_, row in zip(callers, plan.estimates, strict=True) if row.calls}
    needed = {wanted[id_]: id_ for id_ in reversed(wanted) if id_ in {*busy, *plan.history.batches}}
    keys = {id(entry.spec): entry.keys for entry in checked.entries}
    try:
        outcomes = await asyncio.gather(*(shared[login].credential() for login in needed))
        refuse(
            [
                f"{checked.origin.at(*keys[id(callers[id_].spec)])}: "
                f"{with_remedy(outcome, login)} Nothing was spent."
                for (login, id_), outcome in zip(needed.items(), outcomes, strict=True)
                if isinstance(outcome, Failure)
            ]
        )
        yield {id_: shared[login] for id_, login in wanted.items()}
    finally:
        for each in shared.values():
            await each.close()
