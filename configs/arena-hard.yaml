# The hard prompts, against the published answers of o3-mini, which cost nothing.
bench: arena-hard-v2.0
questions: {categories: [hard_prompt]}
models:
  - openai/gpt-6-luna
  - anthropic/claude-haiku-5-5
judges:
  - gemini/gemini-3.8-flash
allow_missing: 0.01
