"""The Python API, as `mtjudge.__all__` names it. The commands are thin calls to it."""
