import shutil
from contextlib import suppress

import pytest

from mtjudge.store import instances


@pytest.fixture(autouse=True)
def new_databases_start_as_copies(empty_database, monkeypatch):
    """Making the views takes longer than most tests do. The system tests make their own."""
    attach = instances._attach

    def attach_a_copy(connection, path, option):
        if not path.exists():
            with suppress(OSError):  # DuckDB then meets the same error.
                shutil.copyfile(empty_database, path)
        attach(connection, path, option)

    monkeypatch.setattr(instances, "_attach", attach_a_copy)
