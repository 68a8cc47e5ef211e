"""From a checked sweep to stored results: the graph of work, quotas, retries, the pool."""
