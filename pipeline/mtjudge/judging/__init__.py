"""Prompts out, scores and verdicts in, and who meets whom. No I/O."""
