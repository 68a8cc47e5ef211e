"""What mtjudge achieves, measured from outside: by its commands, its views and the server."""
