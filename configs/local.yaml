# Two small real models on this computer's CPU. `make local` starts the server and runs this.
questions: {limit: 4}
modes: [single]
models:
  - name: smollm2-135m
    model: local/HuggingFaceTB/SmolLM2-135M-Instruct
    params: {max_tokens: 32}
  - name: smollm2-360m
    model: local/HuggingFaceTB/SmolLM2-360M-Instruct
    params: {max_tokens: 32}
judges:
  - name: smollm2-360m
    model: local/HuggingFaceTB/SmolLM2-360M-Instruct
    params: {max_tokens: 32}
providers:
  local: {api: openai, base_url: "http://127.0.0.1:8000/v1"}
limits:
  local: {concurrency: 1}
prices:
  local: {input: 0, output: 0}
