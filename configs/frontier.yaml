# Hosted models on all of MT-Bench: grades, and every pair in both orders.
modes: [single, pairwise-all]
models:
  - openai/gpt-6-luna
  - anthropic/claude-haiku-5-5
  - gemini/gemini-3.8-flash
judges:
  - openai/gpt-6.2-sol
limits:
  openai/gpt-6.2-sol: {rpm: 5000, tpm: 800000}
allow_missing: 0.01
