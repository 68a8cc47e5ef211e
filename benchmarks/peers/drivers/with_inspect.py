"""Inspect's eval_set, which resumes from its logs. With no cap, its concurrency is adaptive."""

import os

import harness


def main() -> None:
    options, job = harness.begin()
    os.environ |= {"BENCH_BASE_URL": options.base_url, "BENCH_API_KEY": "unused"}
    from inspect_ai import Task, eval_set
    from inspect_ai.dataset import Sample
    from inspect_ai.log import read_eval_log_samples
    from inspect_ai.solver import generate, system_message

    task = Task(
        [Sample(prompt, id=number) for number, prompt in enumerate(job["prompts"], 1)],
        solver=[system_message(job["system"]), generate()],
        name="judging",
    )
    _, [log] = eval_set(
        task,
        "logs",
        model=f"openai-api/bench/{harness.JUDGE}",
        max_connections=options.in_flight,
        display="none",
        **harness.SAMPLING,
    )
    harness.end(sample.output.completion for sample in read_eval_log_samples(log.location))


if __name__ == "__main__":
    main()
