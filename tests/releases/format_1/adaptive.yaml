bench: desk.jsonl
modes: [pairwise-adaptive]
adaptive: {share: 0.5}
models: [{name: base}, {name: support}, {name: large}]
judges: [{name: thrifty, model: sim/judge, params: {max_tokens: 100, max_completion_tokens: 800}}]
providers:
  sim: {api: openai, base_url: "${SIMULATOR}/v1"}
  sim-anthropic: {api: anthropic, base_url: "${SIMULATOR}"}
  sim-gemini: {api: gemini, base_url: "${SIMULATOR}"}
prices:
  sim: {input: 3, output: 15}
  sim-anthropic: {input: 1, output: 5}
