"""A gate's rules, how each model fares under them, and the result that its outputs show."""
