"""From a sweep and a database to a plan: checks, versions, the work left and its estimate."""
