"""FastChat's four scripts, run on our engine. They read and write FastChat's own files."""
