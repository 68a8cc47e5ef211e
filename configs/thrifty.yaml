# Many models for little: a tenth of the pairs, judged in batches, under a hard cap.
modes: [pairwise-adaptive]
adaptive: {share: 0.1}
budget_usd: 40

models:
  - openai/gpt-6-luna
  - anthropic/claude-haiku-5-5
  - ollama/qwen3:8b
  - ollama/qwen3:4b
  - ollama/gemma3:12b
  - ollama/gemma3:4b
  - ollama/llama3.1:8b
  - ollama/mistral:7b

judges:
  - {model: openai/gpt-6.2-sol, batch: true}

prices:
  ollama: {input: 0, output: 0}
