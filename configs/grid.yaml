# Which of 12 checkpoints, 2 prompts and 2 temperatures beats the base model?
samples: 3
x-shared: &shared {max_tokens: 512}
models:
  - {name: base, model: vllm/base, params: *shared}
  - name: "ck{step}-{prompt}-t{temp}"
    model: "vllm/run7-{step}"
    system_file: "{prompt}.txt"
    params: {<<: *shared, temperature: "{temp}"}
    matrix:
      step: [500, 1000, 1500, 2000, 2500, 3000, 3500, 4000, 4500, 5000, 5500, 6000]
      prompt: [terse, warm]
      temp: [0, 0.7]
judges: [anthropic/claude-sonnet-5-6]
