"""The baseline for speed: aiohttp sends judge prompts, decodes the replies and keeps nothing."""

import asyncio
import time
from typing import NamedTuple

import aiohttp

from benchmarks.server import JUDGE, serve
from benchmarks.setting import Setting
from benchmarks.workload import judging_job

IN_FLIGHT = 256


class Speed(NamedTuple):
    rate: float
    """In calls a second."""
    cpu_for_a_call: float


def bare_speed(setting: Setting, calls: int) -> Speed:
    """Measure it against a fresh server with no latency and no limits."""
    with serve(setting) as server:
        return asyncio.run(_speed(server.url, calls))


async def _speed(url: str, calls: int) -> Speed:
    job = judging_job(models=3, questions=20)
    system = {"role": "system", "content": job["system"]}
    left = calls

    async def keep_calling(http: aiohttp.ClientSession) -> None:
        nonlocal left
        while left:
            left -= 1
            prompt = f"{job['prompts'][left % len(job['prompts'])]} ({left})"
            messages = [system, {"role": "user", "content": prompt}]
            request = {"model": JUDGE, "temperature": 0, "messages": messages}
            async with http.post("/v1/chat/completions", json=request) as response:
                response.raise_for_status()
                await response.json()

    connections = aiohttp.TCPConnector(limit=IN_FLIGHT)
    async with aiohttp.ClientSession(url, connector=connections) as http:
        started, cpu = time.monotonic(), time.process_time()
        await asyncio.gather(*(keep_calling(http) for _ in range(IN_FLIGHT)))
        return Speed(calls / (time.monotonic() - started), (time.process_time() - cpu) / calls)
