bench: desk.jsonl
modes: [single, pairwise-baseline]
baseline: base
models:
  - {name: base, model: sim/weak}
  - {name: support, model: sim-anthropic/fair, system: Be brief.}
judges: [sim/judge]
providers:
  sim: {api: openai, base_url: "${SIMULATOR}/v1"}
  sim-anthropic: {api: anthropic, base_url: "${SIMULATOR}"}
  sim-gemini: {api: gemini, base_url: "${SIMULATOR}"}
prices:
  sim: {input: 3, output: 15}
  sim-anthropic: {input: 1, output: 5}
