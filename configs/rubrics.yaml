# Three rubrics on the same answers, side by side. Afterwards: mtjudge results --by tag
bench: help-desk.csv
models:
  - {model: openai/gpt-6-luna, system: You work at a bicycle shop's help desk.}
judges:
  - {name: grounded, model: anthropic/claude-sonnet-5-6, rubric: groundedness}
  - {name: complete, model: anthropic/claude-sonnet-5-6, rubric: task-completion}
  - name: tone
    model: anthropic/claude-sonnet-5-6
    scale: [1, 5]
    rubric: |
      Would the customer feel heard?
      5 = names the problem and says what happens next
      1 = blames or ignores the customer
