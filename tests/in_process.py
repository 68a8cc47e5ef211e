"""The command line, run in the test's own process."""

from typer.testing import CliRunner

from mtjudge.cli import app


def invoke(*words):
    """Run a command. Our errors are raised, and not printed as `main` would print them."""
    return CliRunner().invoke(app, [*map(str, words)], catch_exceptions=False)
