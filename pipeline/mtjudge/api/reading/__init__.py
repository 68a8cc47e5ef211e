"""The tables that `Database` reads from stored results. Nothing here writes or makes a call."""
