"""What `mtjudge.__all__` names. The commands are thin calls to these."""
