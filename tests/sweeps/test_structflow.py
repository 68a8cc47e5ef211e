import gzip
import json
from pathlib import Path

import pytest

from mtjudge.errors import InputError
from mtjudge.simulator import Completion
from support import invoke, write_jsonl

FIGURES = "CSR", "ISR", "WCSR", "DRFR"


def dialogues(data):
    return json.loads(gzip.decompress((data / "structflow/gpt4o_evaluate.json.gz").read_bytes()))


def test_the_judged_files_give_the_published_figures(lab, data):
    lab.db.import_files(data / "structflow")  # It holds the bench's own file too.
    expected = json.loads((data / "structflow/expected.json").read_text())
    rows = {model: rest for model, *rest in lab.sql("from structflow")}
    assert rows.keys() == expected.keys()
    for model, own in expected.items():
        assert rows[model][:4] == pytest.approx([own[name] for name in FIGURES])
        assert rows[model][6:9] == [643, 643, 1775]


def test_a_failed_judgment_is_no_score_and_an_odd_one_is_reported(lab, data):
    _, second, third, *_ = dialogues(data)
    odd, error, short, *others = *third["whole_conv"], *second["whole_conv"]
    odd["judge result"] = [{"judgement": "Partly"} for _ in odd["constraints"]]
    error["judge result"] = {"error": "timeout"}
    short["judge result"].pop()
    for turn in others:
        del turn["judge result"]
    Path("m_evaluate.json").write_text(json.dumps([third, second, {"whole_conv": [1]}]))
    [file] = lab.db.import_files("m_evaluate.json")
    codes = {note["code"] for note in file["notes"]}
    assert codes == {"odd_judgement", "judge_error", "miscounted", "unreadable"}
    counts = dict(lab.sql("select status, count(*) from grades group by all"))
    assert counts == {"ok": 1, "unparsed": 1, "failed": 1 + len(others)}
    assert lab.sql("select model, csr, graded, expected from structflow") == [("m", 0, 1, 643)]


def test_a_plain_judge_marks_each_turns_own_checklist(lab, data):
    turns = dialogues(data)[0]["whole_conv"]
    checks = [[check["content"] for check in turn["constraints"]] for turn in turns]
    assert [turn["constraints"][-1]["type"] for turn in turns[1:]] == ["follow-up", "summary"]
    assert [*map(len, checks)] == [3, 3, 3]

    def all_but_the_structure(prompt):
        is_first = checks[0][0] in prompt.messages[-1][1]
        return Completion(
            f"1. So. [[YES]]\n2. So. [[YES]]\n3. So. [[{'YES' if is_first else 'NO'}]]"
        )

    lab.one_question()
    lab.run()
    lab.script("judge", all_but_the_structure)
    judges = ["sim-openai/judge", {"model": "sim-openai/judge2", "criteria": ["Is polite."]}]
    keys = {"bench": "structflow", "questions": {"limit": 1}}
    lab.run(**keys, judges=judges)
    last = max(lab.sent("weak"), key=lambda prompt: len(prompt.messages))
    said = [turn[name] for turn in turns for name in ("user prompt", "assistant answer")]
    assert [text for _, text in last.messages] == said[:-1]
    marked = "select list(criterion order by position) from criteria where judge = 'judge'"
    assert lab.sql(f"{marked} group by turn order by turn") == [(own,) for own in checks]
    [row] = lab.sql("from structflow")
    assert row[1:6] == pytest.approx((7 / 9, 1 / 3, 2 / 3, 7 / 9, "judge"))
    shown = " ".join(invoke("results", "--bench", "structflow").stdout.split())
    assert "weak 77.8% - 33.3% 66.7% 77.8% 3 of 3" in shown
    # The judge is the version that graded the other bench, whose results so stay in view.
    assert lab.sql("select distinct judge from scores where bench = 'small'") == [("judge",)]

    write_jsonl("own.jsonl", [{"name": "single", "prompt_template": "{conversation} [[n]]"}])
    for key, cause in (
        ({"prompts": "own.jsonl"}, "checklists"),
        ({"output": "logprobs"}, "criteria"),
    ):
        with pytest.raises(InputError, match=cause):
            lab.plan(**keys, judges=[{"model": "sim-openai/judge"} | key])
