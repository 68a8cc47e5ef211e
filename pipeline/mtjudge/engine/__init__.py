"""From a plan to stored results. Start reading at `run.py`."""
