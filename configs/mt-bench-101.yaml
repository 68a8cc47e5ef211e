# One model on all 3,615 turns. Afterwards: mtjudge results --by ability
bench: mt-bench-101
models:
  - openai/gpt-6-luna
judges:
  - anthropic/claude-sonnet-5-6
allow_missing: 0.01
