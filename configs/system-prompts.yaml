# Does a system prompt help? One model under two names, on questions of your own.
bench: support.jsonl
modes: [single, pairwise-baseline]
baseline: plain
models:
  - {name: plain, model: vllm/Qwen/Qwen3-8B}
  - name: briefed
    model: vllm/Qwen/Qwen3-8B
    system: You work at a bicycle shop's help desk. Answer in three sentences or fewer.
judges:
  - anthropic/claude-sonnet-5-6
prices:
  vllm: {input: 0, output: 0}
