"""The readers of users' files: questions, references, prompts, labelled answers and logs."""
