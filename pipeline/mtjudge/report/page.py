"""The report's HTML page, with its scripts, styles and data inside it."""

import base64
import gzip
import hashlib
import json
import math
import os
from collections.abc import Mapping
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory
from typing import Any

from mtjudge.errors import InputError
from mtjudge.report.evidence import cases_that_fit, list_results, packed, transcripts
from mtjudge.store.connections import make_folder_for
from mtjudge.store.reader import Reader

LARGEST_FILE = 14_500_000
# Bytes of text, which compresses to about a third. This also bounds the time spent rendering.
ROOM_FOR_TEXT = 18_000_000
MOST_LISTED = 300_000

_STYLES = ("base", "tables", "export", "evidence", "serve", "benches", "slices")
_SCRIPTS = (
    *(
        "elements",
        "routes",
        "source",
        "patch",
        "place",
        "picker",
        "summary",
        "charts",
        "export",
        "leaderboard",
        "breakdowns",
        "judges",
        "records",
    ),
    *("corrections", "benches"),
    *("experiments", "slices"),
    *("transcript", "evidence", "grid", "query", "voting", "main"),
)


def check_target(file: Path, database: Path) -> None:
    if file.is_dir():
        raise InputError(f"{file}: is a folder. Name a file, such as {file / 'report.html'}.")
    if file.resolve() == database.resolve() or file.suffix == ".duckdb":
        raise InputError(f"{file}: is a database's name. Name another file, such as report.html.")


def write_report(reader: Reader, figures: Mapping[str, Any], file: Path) -> None:
    results = list_results(reader)
    listed = packed(reader, results, MOST_LISTED, figures["admitted"])
    data = {"figures": finite(figures), "results": listed}
    blocks = {name: _data_block(name, value) for name, value in data.items()}
    spare, room = LARGEST_FILE - len(page("".join(blocks.values()))), ROOM_FOR_TEXT
    while True:
        cases = cases_that_fit(reader, results.slice(0, MOST_LISTED), room)
        texts = transcripts(reader, cases, figures["admitted"])
        blocks["transcripts"] = _data_block("transcripts", texts)
        if len(blocks["transcripts"]) <= spare or not cases:
            break
        room = int(0.9 * room * spare / len(blocks["transcripts"]))
    make_folder_for(file)
    # Finished beside the target and then renamed, so that nobody opens half a report.
    with TemporaryDirectory(prefix=".mtjudge-", dir=file.parent) as folder:
        draft = Path(folder, "report.html")
        draft.write_bytes(page("".join(blocks.values())))
        draft.replace(os.path.realpath(file))


def page(data: str = "") -> bytes:
    """Return the page. Without `data`, it fetches that from its server."""
    script = '"use strict";\n' + "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    library = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
    charts = Path(str(library)).read_text("utf-8")
    policy = (
        f"default-src 'none'; script-src {_hash(script)} {_hash(charts)}; "
        # Plotly styles its charts inline. With no source allowed, a style can load nothing.
        "style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'"
    )
    policy += "" if data else "; connect-src 'self'"
    style = "\n".join(_asset(f"{name}.css") for name in _STYLES)
    fill = Template(_asset("page.html")).substitute
    return fill(policy=policy, style=style, data=data, script=script, charts=charts).encode()


def to_json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), default=str)


def finite(value: object) -> object:
    """Replace NaN and the infinities, which JSON lacks, with None."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {name: finite(each) for name, each in value.items()}
    return [finite(each) for each in value] if isinstance(value, list) else value


def _data_block(name: str, value: object) -> str:
    """Embed the value in base64, which no text can break out of."""
    coded = base64.b64encode(gzip.compress(to_json(value).encode(), 6, mtime=0)).decode()
    return f'<script type="text/plain" id="data-{name}">{coded}</script>\n'


def _asset(name: str) -> str:
    return files("mtjudge.report").joinpath("assets", name).read_text("utf-8")


def _hash(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
