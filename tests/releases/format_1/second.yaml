bench: desk.jsonl
modes: [single, pairwise-all]
models:
  - {name: base, model: sim/weak}
  - {name: support, model: sim-anthropic/fair, system: Be warm., meta: {step: 2}}
  - name: large
    model: sim-gemini/good
    params: {generationConfig: {maxOutputTokens: 900}}
judges: [sim/judge]
providers:
  sim: {api: openai, base_url: "${SIMULATOR}/v1"}
  sim-anthropic: {api: anthropic, base_url: "${SIMULATOR}"}
  sim-gemini: {api: gemini, base_url: "${SIMULATOR}"}
prices:
  sim: {input: 3, output: 15}
  sim-anthropic: {input: 1, output: 5}
