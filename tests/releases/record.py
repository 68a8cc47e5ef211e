"""Record a release: a small database, its rows, and the public surface.

Run it with that release installed, in a folder that holds the sweeps and files of format_1:
`python ../record.py`. What it writes is never edited afterwards.
"""

import gzip
import json
import os
import typing
import urllib.request
from pathlib import Path

import surface
from aiohttp import web
from pydantic import BaseModel

import mtjudge
from mtjudge.config.schema import SweepSpec
from mtjudge.simulator import Completion, SimulatedModel, Simulator

DATABASE = Path("results.duckdb")
QUALITIES = {"weak": 3, "fair": 5.5, "good": 8, "extra": 7, "judge": None}
ROUTES = ["GET /", "GET /figures", "GET /results"]
ROUTES += [f"POST /{name}" for name in ("sql", "changes", "transcript", "ballot", "vote")]


def troubles(prompt):
    if prompt.model == "extra":
        return web.json_response({"error": {"message": "prompt is too long"}}, status=400)
    if prompt.model == "good" and "91" in prompt.text:
        return Completion("", "filter")
    if prompt.model == "judge" and "Reply 1 to invoice" in prompt.text:
        return Completion("I would rather not say.")
    return None


def fill(simulator):
    """Gives what the provider answers, by path, once the open batch has ended."""
    mtjudge.run("first.yaml", workers=0)
    mtjudge.run("second.yaml", workers=0)
    files = "imported.jsonl", "grades.jsonl", "votes.jsonl"
    mtjudge.connect().import_files(*files, bench="desk.jsonl")
    for sweep in ("rubrics.yaml", "adaptive.yaml", "failed.yaml"):
        mtjudge.run(sweep, workers=0)
    simulator.batches.hold = True
    assert mtjudge.run("batch.yaml", workers=0, detach=True).outcome == "detached"
    simulator.batches.end()

    def fetch(path):
        with urllib.request.urlopen(simulator.url + path) as response:
            return {path: response.read().decode()}

    [batch] = simulator.batches.all
    ended = fetch(f"/v1/batches/{batch.id}")
    return ended | fetch(f"/v1/files/{json.loads(*ended.values())['output_file_id']}/content")


def sweep_keys(section=SweepSpec, path=()):
    for name, field in section.model_fields.items():
        yield [*path, name]
        inner, origin = typing.get_args(field.annotation), typing.get_origin(field.annotation)
        for each in (field.annotation, *inner):
            if isinstance(each, type) and issubclass(each, BaseModel):
                step = {tuple: [0], dict: ["openai"]}.get(origin, [])
                yield from sweep_keys(each, (*path, name, *step))


def main():
    with Simulator({name: SimulatedModel(quality) for name, quality in QUALITIES.items()}) as sim:
        os.environ["SIMULATOR"], sim.script = sim.url, troubles
        batch = fill(sim)
    db = mtjudge.connect()
    readings = {name: read(db).columns for name, read in surface.READINGS.items()}
    views = surface.views(db)
    public = {
        "commands": surface.commands(),
        "python": surface.python(),
        "routes": ROUTES,
        "sweep_keys": list(sweep_keys()),
        "views": views,
        "readings": readings,
    }
    rows = {view: surface.rows(db, view, columns) for view, columns in views.items()}
    Path("surface.json").write_text(json.dumps(public, indent=1) + "\n")
    Path("batch.json").write_text(json.dumps(batch, indent=1) + "\n")
    Path("rows.json.gz").write_bytes(gzip.compress(json.dumps(rows).encode(), mtime=0))
    Path("results.duckdb.gz").write_bytes(gzip.compress(DATABASE.read_bytes(), mtime=0))
    DATABASE.unlink()
    Path("results.log.jsonl").unlink()


if __name__ == "__main__":
    main()
