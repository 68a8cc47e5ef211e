"""One module for each scenario. Its `measure` returns a table."""
