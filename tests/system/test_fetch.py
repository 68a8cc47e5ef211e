"""A public bench's files come from a wheel, by pip, or from upstream, and are always checked."""

import hashlib
import zipfile
from pathlib import Path

import pytest

from mtjudge import Error, InputError
from mtjudge.benches.fetch import PinnedFile, fetch


@pytest.fixture
def pinned(tmp_path, monkeypatch):
    """A file whose only sources are in this folder."""
    monkeypatch.delenv("MTJUDGE_DATA", raising=False)
    monkeypatch.setattr("mtjudge.benches.fetch.user_cache_path", lambda _: tmp_path / "cache")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    return PinnedFile("b/q.jsonl", hashlib.sha256(b"right").hexdigest(), (tmp_path / "up").as_uri())


def test_a_file_comes_from_the_wheel_and_then_from_the_cache(pinned):
    wheel = Path("holder-1.0-py3-none-any.whl")
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("holder/data/q.jsonl", "right")
        archive.writestr(
            "holder-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: holder\nVersion: 1.0\n"
        )
        archive.writestr("holder-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
    [path] = fetch([pinned], "holder==1.0")
    wheel.unlink()
    assert fetch([pinned], "holder==1.0") == [path]
    assert path.read_text() == "right"


def test_upstream_is_the_second_source_and_must_match_too(pinned):
    Path("up").write_text("wrong")
    with pytest.raises(Error, match="set MTJUDGE_DATA"):
        fetch([pinned])
    Path("up").write_text("right")
    assert fetch([pinned], "holder==1.0")[0].read_text() == "right"


def test_an_edited_file_in_the_data_folder_is_refused(pinned, monkeypatch):
    monkeypatch.setenv("MTJUDGE_DATA", ".")
    Path("b").mkdir()
    Path("b/q.jsonl").write_text("edited")
    with pytest.raises(InputError, match="is not the published file"):
        fetch([pinned])


def test_a_cache_that_cannot_be_written_is_named(pinned):
    Path("up").write_text("right")
    Path("cache").touch()
    with pytest.raises(Error, match=r"q\.jsonl: cannot be written: Not a directory"):
        fetch([pinned])
