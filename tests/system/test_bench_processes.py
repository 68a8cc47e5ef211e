"""What benches and FastChat's scripts do as separate processes."""

import json
import os
import subprocess
import sys
from pathlib import Path

from support import QUESTIONS, command, write_jsonl


def test_questions_are_read_in_any_locale_without_the_libraries_of_binary_files():
    row = json.dumps({"id": 1, "question": "Où est l\u2019école ?"}, ensure_ascii=False)
    for encoding in (encodings := ["utf-8", "utf-8-sig", "utf-16"]):
        Path(f"{encoding}.jsonl").write_text(f"Golden set\n\n{row}\n", encoding, newline="\r\n")
    code = (
        "import pathlib, sys, mtjudge.benches.files.questions as q\n"
        "for p in pathlib.Path().glob('*.jsonl'): print(ascii(q.read_questions(p)[0][0].turns))\n"
        "print({'openpyxl', 'pyarrow'} & set(sys.modules))"
    )
    plain = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    printed = subprocess.check_output([sys.executable, "-c", code], env=plain, text=True)
    turns = ascii((json.loads(row)["question"],))
    assert printed.splitlines() == [*[turns] * len(encodings), "set()"]


def test_scripts_that_are_started_together_take_turns(lab, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-key")
    monkeypatch.setenv("OPENAI_API_BASE", lab.simulator.providers()["sim-openai"]["base_url"])
    Path("data/own").mkdir(parents=True)
    write_jsonl("data/own/question.jsonl", QUESTIONS)
    words = "fastchat", "gen_api_answer", "--bench-name", "own", "--workers", 0, "--model"
    started = [subprocess.Popen(command(*words, model)) for model in ("weak", "weak")]
    assert [process.wait(120) for process in started] == [0, 0]
    assert len(lab.simulator.bills) == 8
