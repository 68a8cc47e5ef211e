"""Ratings and ranks: the fit, its stored copy, and what can be told apart by it."""
