"""Tests of a judge or a model that make calls, as sweeps on benches that no figure counts."""
