"""`gate`: its run, and the two sides that a base gives it, from folders or from git."""
