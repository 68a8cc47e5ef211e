"""Follow the tutorial and the guides as a reader would, and put the real output into their pages.

A block that opens with "```LANGUAGE file=NAME" is saved under that name. In a "```console" block,
each line that starts with "$ " is run, and its output follows it. Each guide starts in a copy of
the folder that the tutorial leaves.

The commands run as written, with three exceptions. The simulator takes a free port. Python is not
started anew for each command, which would take most of the time. And the guides do without Ray,
which changes nothing in their output.
"""

import io
import os
import re
import runpy
import shlex
import shutil
import sys
import warnings
from contextlib import ExitStack, chdir, redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from subprocess import PIPE, STDOUT, Popen
from unittest.mock import patch

from docs_pages import BLOCK, DOCS, ROOT

import mtjudge
from mtjudge.display import SIMULATOR_PORT

TUTORIAL = DOCS / "tutorial.md"
TUTORIAL_DATABASE = Path("finished/results.duckdb")
"""Where in the scratch folder the tutorial's database is left."""
SHOWN_URL = f"http://127.0.0.1:{SIMULATOR_PORT}/v1"
SHOWN_CLONE = "/home/you/mtjudge"

_TAKES_WORKERS = re.compile(
    r"mtjudge (run|gate|grade|rejudge|qualify|audit contamination|fastchat gen_\w+) "
    r"|python \.\./dags/"
)
_OWN_SETTINGS = re.compile(r"_API_KEY$|_BASE_URL$|_API_BASE$|^MTJUDGE_DB$|^FORCE_COLOR$")
_URL_VARIABLE = "SIMULATOR_BASE_URL"
_ELAPSED = r"^\[\d+:\d\d:\d\d\]"
_DATE = r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d[:.\d]*)?"
_OF_DOCTOR = r"on Python [\w.]+$|(?<=/ \$\d) +\d+\.\d\d$"
_SPEED_OF_THIS_MACHINE = re.compile(r"; at least [^;]*? calls at once for python/\w+")
_SLOW_STEP = re.compile(rf"{_ELAPSED} .* \.\.\.\n", re.M)  # Only a slow machine shows these.


def renewed_pages(scratch: Path) -> dict[Path, str]:
    """Return the tutorial and each guide, with the output that their commands give now."""
    scratch = scratch.resolve()
    (scratch / "dags").symlink_to(ROOT / "dags")
    with ExitStack() as stack:
        session = _Session(scratch, stack)
        session.folder.mkdir()
        pages = {TUTORIAL: session.follow(TUTORIAL)}
        finished = session.folder.rename(scratch / TUTORIAL_DATABASE.parent)
        for guide in sorted(DOCS.glob("guides/*.md")):
            shutil.copytree(finished, session.folder)
            pages[guide] = session.follow(guide)
            shutil.rmtree(session.folder)
    return pages


class _Session:
    """A reader's two terminals: one for the simulator, and one for the other commands."""

    def __init__(self, clone: Path, stack: ExitStack) -> None:
        self.folder = clone / "tutorial"
        self._stack = stack
        self._url = ""
        self._status = 0

    def follow(self, page: Path) -> str:
        environment = {k: v for k, v in os.environ.items() if not _OWN_SETTINGS.search(k)}
        environment[_URL_VARIABLE] = self._url
        with chdir(self.folder), patch.dict(os.environ, environment, clear=True):
            return BLOCK.sub(lambda block: self._renew(block, page), page.read_text("utf-8"))

    def _renew(self, block: re.Match[str], page: Path) -> str:
        if block["file"]:
            Path(block["file"]).write_text(self._as_run(block["text"]), "utf-8")
        if block["language"] != "console":
            return block[0]
        commands = re.findall(r"(?m)^\$ (.*)", block["text"])
        text = ""
        for command, following in zip(commands, [*commands[1:], None], strict=True):
            no_ray = " --workers 0" if page != TUTORIAL and _TAKES_WORKERS.match(command) else ""
            output = self._as_shown(self._run(self._as_run(command) + no_ray))
            if self._status and following != "echo $?":
                raise RuntimeError(f"{page}: `{command}` exited {self._status}:\n{output}")
            text += f"$ {command}\n{output}"
        # A block whose dates and elapsed times alone differ is up to date.
        varying = f"(?m){_ELAPSED}|{_DATE}|{_OF_DOCTOR}"
        old, new = (re.sub(varying, "", t) for t in (block["text"], text))
        return block[0] if old == new else f"```console\n{text}```"

    def _run(self, command: str) -> str:
        status, self._status = self._status, 0
        match shlex.split(command):
            case ["echo", "$?"]:
                return str(status)
            case ["export", *settings]:
                for name, _, value in (setting.partition("=") for setting in settings):
                    os.environ[name] = value
                return ""
            case ["mtjudge", "simulate"]:
                return self._start_simulator()
            case ["python", *words] | [*words] if words[0] == "mtjudge" or ".py" in words[0]:
                output, self._status = _run_in_this_process(words)
                return output
        raise RuntimeError(f"`{command}` is not a command that this script can run.")

    def _start_simulator(self) -> str:
        command = [sys.executable, "-m", "mtjudge", "simulate", "--port", "0"]
        process = self._stack.enter_context(Popen(command, stdout=PIPE, stderr=STDOUT, text=True))
        self._stack.callback(process.terminate)
        output = ""
        for line in process.stdout or ():
            output += "" if _URL_VARIABLE in line else line  # Only a free port needs that advice.
            if "Ctrl-C" in line:
                self._url = os.environ[_URL_VARIABLE] = output.split()[0]
                return output
        raise RuntimeError(f"The simulator did not start:\n{output}")

    def _as_run(self, text: str) -> str:
        return text.replace(SHOWN_URL, self._url)

    def _as_shown(self, output: str) -> str:
        output = output.replace(self._url, SHOWN_URL) if self._url else output
        output = output.replace(str(self.folder.parent), SHOWN_CLONE)
        output = _SPEED_OF_THIS_MACHINE.sub("", _SLOW_STEP.sub("", output))
        # A slow machine prints more lines of progress before the last one.
        output = re.sub(rf"(?m){_ELAPSED}.*\n(?={_ELAPSED})", "", output).rstrip()
        return "".join(f"{line.rstrip()}\n" for line in output.splitlines())


def _run_in_this_process(words: list[str]) -> tuple[str, int]:
    """Run `mtjudge` or a script, and return all that it prints and its exit status."""
    output, status = io.StringIO(), 0
    with (
        patch.object(sys, "argv", words),
        redirect_stdout(output),
        redirect_stderr(output),
        warnings.catch_warnings(record=True) as caught,
    ):
        try:
            if words[0] == "mtjudge":
                runpy.run_module("mtjudge", run_name="__main__")
            else:
                with patch.object(mtjudge, "run", partial(mtjudge.run, workers=0)):
                    runpy.run_path(words[0], run_name="__main__")
        except SystemExit as ending:
            status = int(ending.code or 0)
    # Python's warnings are for whoever renews the pages, not for their readers.
    for each in caught:
        warnings.showwarning(each.message, each.category, each.filename, each.lineno)
    return output.getvalue(), status
