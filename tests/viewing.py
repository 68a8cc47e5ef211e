"""A database worth a report, and ways to look at one."""

import base64
import gzip
import json
import re
import subprocess
from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

import mtjudge
from support import QUESTIONS, command, grade_row, pair_row, write_jsonl

# A name may be hostile too, and reaches the charts' labels.
BOLD = "<b>x"


def hostile(address):
    """Return an answer that points everywhere at `address`, a server of the test's own."""
    return (
        f"</script><script>window.ran = 1; fetch('{address}')</script>\n\n"
        f'<img src="{address}" onerror="window.ran = 1"> <style>@import "{address}";</style>\n\n'
        f"![picture]({address}) [link](javascript:window.ran=1) <{address}> {{answer}} \x1b[2J\n\n"
        f"$\\href{{{address}}}{{y}} \\text{{<img src={address}>}}$ and **bold**\n\n"
        "```python\ndef f(): return '</script>'\n```"
    )


def planted(folder, text="Plain."):
    """Import two models, graded and matched by two judges. One of them always says `text`."""
    ids = [question["question_id"] for question in QUESTIONS]
    answers = [
        {"question_id": id_, "model_id": model, "choices": [{"turns": [said, said]}]}
        for id_ in ids
        for model, said in (("alpha", f"The first reply, {id_}."), (BOLD, text))
    ]
    grades = [
        grade_row(id_, score + id_ % 2, judge, model=model, turn=turn, judgment=f"Earned. {text}")
        for id_ in ids
        for turn in (1, 2)
        for judge, model, score in [
            ("j", "alpha", 8),
            ("j", BOLD, 3),
            ("k", "alpha", 8),
            ("k", BOLD, 6),
        ]
    ]
    reasons = {"g1_judgment": "Forwards.", "g2_judgment": "Backwards."}
    names = {"model_1": "alpha", "model_2": BOLD}
    matches = [
        pair_row(id_, "model_1", "model_2" if id_ == 4 else "model_1", **names, **reasons)
        for id_ in ids
    ]
    files = {"answers": answers, "grades": grades, "matches": matches}
    database = mtjudge.connect(folder / "results.duckdb")
    database.import_files(
        *(write_jsonl(folder / f"{name}.jsonl", rows) for name, rows in files.items()),
        bench=write_jsonl(folder / "small.jsonl", QUESTIONS),
        quiet=True,
    )
    return database


def data_in(report):
    blocks = re.findall(r'id="data-(\w+)">([^<]*)<', report.read_text("utf-8"))
    return {name: json.loads(gzip.decompress(base64.b64decode(text))) for name, text in blocks}


def resize(page, width, height=700):
    page.set_viewport_size({"width": width, "height": height})
    page.wait_for_function("width => innerWidth === width", arg=width)


def expect_no_sideways_scrolling(page):
    """This waits, since a chart follows the window's width only after a moment."""
    page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")


class Served:
    def __init__(self, address, process):
        self.process = process
        self.address, self.parts = address, urlsplit(address)

    def request(self, path, body=None, query=None, **headers):
        connection = HTTPConnection(self.parts.netloc, timeout=180)
        connection.request(
            "GET" if body is None else "POST",
            f"/{path}?{self.parts.query if query is None else query}",
            None if body is None else json.dumps(body),
            {"Content-Type": "application/json"} | headers,
        )
        response = connection.getresponse()
        return response.status, response.read().decode()

    def ask(self, path, **body):
        status, text = self.request(path, body)
        assert status == 200, text
        return json.loads(text)


@contextmanager
def serving(database, *flags, under="env"):
    words = [under, *command("serve", "--db", database.path, *flags)]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline().strip()
            assert address, "the server did not start"
            yield Served(address, process)
        finally:
            process.terminate()
    assert process.returncode == 0
