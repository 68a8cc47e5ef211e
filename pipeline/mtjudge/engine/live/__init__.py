"""Calls that get their reply at once, over HTTP."""
