bench: desk.jsonl
models: [{name: base}, {name: imported}]
judges:
  - name: slips
    model: sim/judge
    rubric: "Start at 10 and deduct 1 for each slip, 3 for a wrong fact, 1 for a typo"
  - {name: must, model: sim/judge, rubric: "The reply must: {must_include}"}
  - {name: polite, model: sim/judge, rubric: "PASS if polite, otherwise FAIL"}
providers:
  sim: {api: openai, base_url: "${SIMULATOR}/v1"}
  sim-anthropic: {api: anthropic, base_url: "${SIMULATOR}"}
  sim-gemini: {api: gemini, base_url: "${SIMULATOR}"}
prices:
  sim: {input: 3, output: 15}
  sim-anthropic: {input: 1, output: 5}
