"""Other tools that can do the same judging, each in a virtual environment of its own."""
