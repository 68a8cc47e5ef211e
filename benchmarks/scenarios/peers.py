"""The peers on short versions of the quota, kill and volume scenarios."""

import time
from collections.abc import Callable
from functools import partial

from benchmarks.bare_client import bare_speed
from benchmarks.peers.peer import PEERS, Job, Peer
from benchmarks.processes import Program
from benchmarks.scenarios import kill, quota
from benchmarks.server import Server, serve
from benchmarks.setting import QUESTIONS, Failed, Setting, say
from benchmarks.tables import Table, markdown

_BARE_CALLS = 15_000
# A peer that is slower is stopped and judged by what it did until then.
_QUOTA_SECONDS = 30
_SPEED_SECONDS = 15


def measure(setting: Setting) -> Table:
    peers = [PEERS[name] for name in setting.peers]
    bare = bare_speed(setting, setting.scaled(_BARE_CALLS, least=2000)).rate
    trials: dict[str, Callable[[Setting, Peer], str]] = {
        f"Quota used: `{quota.server_flags('rpm', True)}`": partial(_quota, True),
        "The same with `--no-headers`": partial(_quota, False),
        f"One `kill -9` halfway, at most {kill.IN_FLIGHT} in flight": _kill,
        f"Rate as a share of the bare client's {bare:,.0f}/s": partial(_speed, bare),
    }
    columns = []
    for peer in peers:
        try:
            peer.install()
        except Failed as error:
            columns.append([f"**failed** to install: {error}"] * len(trials))
            continue
        columns.append([_attempt(what, trial, setting, peer) for what, trial in trials.items()])
    return Table(
        "The peers",
        "They only judge: the answers are given. Times run from the first request to the last "
        "reply, so start-up is left out; in runs this short, the last reply alone costs a few "
        "points of quota. No peer is told the limit, but FastChat, which cannot learn one, gets "
        f"the {PEERS['fastchat'].under_quota} threads that suit it. For the rate they have "
        f"{kill.IN_FLIGHT} calls in flight.",
        details=markdown(
            ("What", *(f"{peer.title} {peer.version}" for peer in peers)),
            list(zip(trials, *columns, strict=True)),
        ),
    )


def _attempt(what: str, trial: Callable[[Setting, Peer], str], setting: Setting, peer: Peer) -> str:
    say(f"  {peer.title}: {what}")
    try:
        return trial(setting, peer)
    except Failed as error:
        return f"**failed**: {error}"


def _quota(headers: bool, setting: Setting, peer: Peer) -> str:
    job = Job(setting.new_folder(peer.name), models=3, questions=setting.scaled(QUESTIONS))
    with serve(setting, quota.server_flags("rpm", headers)) as server:
        with peer.start(job, server, peer.under_quota) as run:
            rate, extent = _rate(run, job, server, _QUOTA_SECONDS)
        ledger = server.read()
    share = 60 * rate / quota.LIMITS["rpm"]
    return f"{share:.1%}, 429s {ledger['throttled'] / ledger['billed']:.1%} ({extent})"


def _kill(setting: Setting, peer: Peer) -> str:
    job = Job(setting.new_folder(peer.name), models=3, questions=setting.scaled(QUESTIONS, 24))
    with serve(setting, kill.FLAGS) as server:
        with peer.start(job, server, kill.IN_FLIGHT, unlimited=True) as run:
            if not run.watch(lambda: server.read()["billed"] >= job.calls / 2):
                run.finish()
                raise Failed("it ended before it could be killed")
            killed = kill.kill(run, server)
        paid = server.read()["billed"]
        with peer.start(job, server, kill.IN_FLIGHT, unlimited=True) as run:
            job.finish(run)
        again = server.read()["billed_twice"]
    return f"{again:,} of {paid:,} paid again (about {killed.in_flight} in flight)"


def _speed(bare: float, setting: Setting, peer: Peer) -> str:
    job = Job(setting.new_folder(peer.name), models=5, questions=setting.scaled(QUESTIONS))
    with serve(setting) as server, peer.start(job, server, kill.IN_FLIGHT, unlimited=True) as run:
        rate, extent = _rate(run, job, server, _SPEED_SECONDS)
    return f"{rate / bare:.3f} ({rate:,.0f}/s; {extent})"


def _rate(run: Program, job: Job, server: Server, most_seconds: float) -> tuple[float, str]:
    """Return the calls a second, and what that rests on."""

    def out_of_time() -> bool:
        ledger = server.read()
        began = ledger.first_request_at or time.time()
        return ledger["billed"] < job.calls and ledger.at > began + most_seconds

    if run.watch(out_of_time):
        billed = server.readings[-1]["billed"]
        if not billed:
            raise Failed(f"no call was billed in {most_seconds} s")
        return billed / most_seconds, f"stopped after {billed:,} of {job.calls:,} calls"
    job.finish(run)
    return job.calls / server.read().busy_seconds, f"{job.calls:,} calls"
