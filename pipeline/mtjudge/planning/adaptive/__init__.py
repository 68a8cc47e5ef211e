"""Adaptive pairing: which matches to play next, given the stored ones."""
