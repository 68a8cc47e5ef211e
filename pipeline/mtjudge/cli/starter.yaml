# `mtjudge plan sweep.yaml` checks this file and estimates the bill. `mtjudge run sweep.yaml` makes
# the calls. Edit it and run again: only what is new is paid for.
# Keys come from the environment or a .env file: OPENAI_API_KEY, ANTHROPIC_API_KEY, and so on.
# No key? Leave `mtjudge simulate` running in another terminal, and below name the models
# simulator/large and simulator/small, and the judge simulator/judge.

bench: mt-bench                 # mt-bench-101, arena-hard-v0.1, arena-hard-v2.0, or your own file
questions: {limit: 8}           # a cheap first try; delete this line for all 80
modes: [single, pairwise-all]   # grades from 1 to 10; every pair of models, in both orders

models:                         # provider/model
  - openai/gpt-6-luna
  - anthropic/claude-haiku-5-5
  # - name: support
  #   model: local/qwen3-8b
  #   system: You answer support questions.
  #   params: {max_tokens: 2048}

judges:
  - openai/gpt-6.2-sol
  # - name: tone
  #   model: openai/gpt-6.2-sol
  #   rubric: Is the reply polite? Score it from 1 to 5.
  # Built-in rubrics: coherence, task-completion, groundedness.

# Built in: openai, azure, anthropic, gemini, openrouter, together, groq, deepseek, mistral, xai,
# vllm, ollama, llamacpp and simulator. For any other server:
# providers:
#   local: {api: openai, base_url: "http://127.0.0.1:8000/v1"}

# budget_usd: 5                 # a hard cap for one run; every model then needs a price

# limits:
#   openai/gpt-6.2-sol: {rpm: 500, tpm: 800000}
#   local: {concurrency: 8}

# prices:                       # US dollars for a million tokens, where they are not known
#   local/qwen3-8b: {input: 0.10, output: 0.40}
