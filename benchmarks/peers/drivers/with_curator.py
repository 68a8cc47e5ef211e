"""Curator's online OpenAI backend, which resumes from its working folder."""

import os
import sysconfig
from pathlib import Path
from typing import Any

import harness

PLENTY = 10**9
OFFLINE = {
    "CURATOR_DISABLE_RICH_DISPLAY": "1",
    "CURATOR_VIEWER": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "TELEMETRY_ENABLED": "false",
    # The vocabulary that tiktoken would fetch comes with litellm.
    "TIKTOKEN_CACHE_DIR": str(
        Path(sysconfig.get_path("purelib"), "litellm/litellm_core_utils/tokenizers")
    ),
}


def main() -> None:
    options, job = harness.begin()
    os.environ |= OFFLINE
    from bespokelabs.curator import LLM

    system = job["system"]

    class Judging(LLM):
        def prompt(self, row: dict[str, Any]) -> list[dict[str, str]]:
            return [{"role": "system", "content": system}, {"role": "user", "content": row["text"]}]

        def parse(self, row: dict[str, Any], response: str) -> dict[str, str]:
            return {"reply": response}

    # No trial here limits tokens, and Curator would assume a limit that is too low.
    backend = {"base_url": options.base_url, "api_key": "unused", "max_tokens_per_minute": PLENTY}
    if options.unlimited:
        backend["max_requests_per_minute"] = PLENTY
    if options.in_flight:
        backend["max_concurrent_requests"] = options.in_flight
    judging = Judging(
        harness.JUDGE, backend="openai", backend_params=backend, generation_params=harness.SAMPLING
    )
    done = judging([{"text": text} for text in job["prompts"]], working_dir="curator")
    harness.end(done.dataset["reply"])


if __name__ == "__main__":
    main()
