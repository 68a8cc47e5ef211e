"""`qualify`: published figures from replayed verdicts, and what it must leave alone."""

import csv
import gzip
import json
import re

import numpy as np
import pytest
from scipy import stats

import mtjudge
from mtjudge.benches.labelled_sets import load_set
from mtjudge.simulator import Completion
from support import PRICES, error, invoke, read_jsonl, write_jsonl

JUDGE, OTHER = "sim-openai/judge", "sim-openai/judge2"


def replay(lab, model, pairs):
    """Each pair has a question, two answers and the replies to its two orders."""
    shown = "<user>\n{}\n</user>\n<assistant>\n{}\n</assistant>"
    replies = {}
    for question, a, b, original, swapped in pairs:
        a, b = shown.format(question, a), shown.format(question, b)
        replies[a, b], replies[b, a] = original, swapped
    sides = re.compile(r"<conversation_with_(.)>\n(.*)\n</conversation_with_\1>", re.DOTALL)
    lab.script(
        model, lambda p: Completion(replies[*(s for _, s in sides.findall(p.messages[-1][1]))])
    )


def qualify(lab, labelled, judges=(JUDGE,), **options):
    sweep = lab.file(judges=list(judges), prices=PRICES)
    return mtjudge.qualify((), sweep, lab.db.path, set=labelled, workers=0, **options)


def table(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as lines:
        return list(csv.DictReader(lines))


def pairs(count):
    rows = ({"question": f"Q{n}?", "answer_a": f"a{n}", "answer_b": f"b{n}"} for n in range(count))
    return [row | {"label": "A", "subset": "xy"[n % 2]} for n, row in enumerate(rows)]


def script(lab, model, rows, verdicts):
    said = ([f"[[{v}]]" if v != "?" else "Hm." for v in two] for two in verdicts)
    texts = ((r["question"], r["answer_a"], r["answer_b"]) for r in rows)
    replay(lab, model, [(*own, *two) for own, two in zip(texts, said, strict=True)])


def test_o1_minis_stored_replies_qualify_at_230_of_350(lab, data):
    said = {row["pair_id"]: row for row in read_jsonl(data / "judgebench/replies.jsonl.gz")}
    rows = [row | said[row["pair_id"]] for row in read_jsonl(data / "judgebench/gpt.jsonl.gz")]
    fields = "question", "response_A", "response_B", "original", "swapped"
    replay(lab, "judge", [[row[name] for name in fields] for row in rows])
    found = {
        r["subset"]: (round(r["accuracy"] * r["judged"], 6), r["judged"])
        for r in qualify(lab, "judgebench")
    }
    assert found == {
        "all": (230, 350),
        "knowledge": (90, 154),
        "reasoning": (61, 98),
        "math": (46, 56),
        "coding": (33, 42),
    }


def replay_llmbar(lab, data, model, judge):
    as_shown = {"1": "[[A]]", "2": "[[B]]", "": "Hm."}
    as_swapped = {"1": "[[B]]", "2": "[[A]]", "": "Hm."}
    files = (data / "llmbar").glob("*.json.gz")
    texts = {f.name.split(".")[0]: json.loads(gzip.decompress(f.read_bytes())) for f in files}
    own = [r for r in table(data / "llmbar/core_verdicts.csv.gz") if r["judge"] == judge]
    played = []
    for row in own:
        pair = texts[row["subset"]][int(row["index"])]
        said = as_shown[row["winner_original"]], as_swapped[row["winner_swapped"]]
        played.append((pair["input"], pair["output_1"], pair["output_2"], *said))
    replay(lab, model, played)


def test_llmbars_published_counts_are_reproduced_with_unread_replies(lab, data):
    replay_llmbar(lab, data, "judge", "PaLM2/Vanilla")
    found = {row["subset"]: row for row in qualify(lab, "llmbar")}
    published = [r for r in table(data / "llmbar/core_published.csv") if "PaLM2" in r["judge"]]
    shares = []
    for row in published:
        own, items = found[row["subset"]], int(row["items"])
        shares.append((int(row["correct_original"]) + int(row["correct_swapped"])) / 2 / items)
        assert own["accuracy"] == pytest.approx(shares[-1])
        assert own["consistent"] == pytest.approx(int(row["same_in_both"]) / items)
    assert found["adversarial"]["accuracy"] == pytest.approx(np.mean(shares[1:]))
    assert (found["adversarial"]["expected"], found["all"]["unread_replies"]) == (319, 8)


def test_two_judges_are_compared_pair_by_pair_and_no_call_is_made_twice(lab):
    file = write_jsonl(lab.folder / "mine.jsonl", rows := pairs(8))
    script(lab, "judge", rows, ["AB"] * 6 + ["AA", "BA"])
    script(lab, "judge2", rows, ["AB", "AB", "AA", "A?", "??", "CC", "BA", "BA"])
    planned = qualify(lab, file, [JUDGE, OTHER], plan=True)
    assert (sum(row["calls"] for row in planned), lab.simulator.bills) == (32, [])
    found = qualify(lab, file, [JUDGE, OTHER])
    first, second = (row for row in found if row["subset"] == "all")
    credits = np.array([[1, 1, 1, 1, 1, 1, 0.5, 0], [1, 1, 0.5, 0.5, 0, 0, 0, 0]])
    assert [first["accuracy"], second["accuracy"]] == list(credits.mean(axis=1))
    assert (second["consistent"], second["unread"]) == (5 / 8, 3 / 16)
    assert second["ci_high"] == pytest.approx(
        stats.ttest_1samp(credits[1], 0).confidence_interval().high
    )
    paired = stats.ttest_rel(credits[1], credits[0]).confidence_interval()
    unseen = stats.binomtest(0, 8).proportion_ci().high  # So many pairs could go the other way.
    ends = paired.low, -7 / 16 * (1 - unseen) + unseen
    assert (second["difference_low"], second["difference_high"]) == pytest.approx(ends)
    assert first["cost_usd"] + second["cost_usd"] == pytest.approx(lab.spent())
    assert lab.value("select sum(cost_usd) from costs") == pytest.approx(lab.spent())
    assert found.outcome == "complete"

    # One pair is edited and another is labelled anew. Only the first is paid for.
    rows[0]["answer_b"], rows[7]["label"] = "edited", "B"
    script(lab, "judge", rows, ["BA"] * 8)
    assert qualify(lab, write_jsonl(file, rows))[0]["accuracy"] == 6.5 / 8
    assert len(lab.simulator.bills) == 34
    left = "select judged, expected from qualifications where judge = 'judge2' and subset = 'all'"
    assert lab.sql(left) == [(7, 8)]


def test_a_call_with_no_reply_is_missing_and_a_budget_stops_the_run(lab):
    file = write_jsonl(lab.folder / "mine.jsonl", rows := pairs(4))
    script(lab, "judge", rows, ["AB"] * 4)
    words = "qualify", lab.file(prices=PRICES), "--set", file, "--workers", 0
    assert invoke(*words, "--budget", 0.000001).exit_code == 4
    lab.script("judge", lambda p: error(400) if "Q3" in p.messages[-1][1] else Completion("[[A]]"))
    result = invoke(*words, "--format", "json")
    whole = json.loads(result.stdout)[0]
    assert (result.exit_code, whole["accuracy"], whole["judged"]) == (3, 0.5, 3)
    assert "Missing: 2 results" in result.stderr


def test_the_boards_and_the_current_judge_stay_as_they_were(lab):
    own = {"model": JUDGE, "rubric": "Prefer kindness."}
    mtjudge.run(lab.file(judges=[own], questions={"limit": 1}), lab.db.path, workers=0)
    file = write_jsonl(lab.folder / "mine.jsonl", pairs(2))

    def boards():
        views = (lab.sql(f"from {view} order by all") for view in ("models", "benches"))
        return [*views, [*lab.db.results()], [*lab.db.status()]]

    before = boards()
    assert mtjudge.qualify("judge", db=lab.db.path, set=file, workers=0)[0]["judge"] == "judge"
    assert "Prefer kindness." in lab.sent("judge")[-1].messages[0][1]
    assert qualify(lab, file, [own | {"rubric": "Prefer wit."}])[0]["judge"] == "judge@v2"
    assert boards() == before


def test_labelled_grades_are_right_within_a_point_or_on_the_same_side_of_the_mark(lab):
    lab.script("judge", lambda _: Completion("[[7]]"))
    rows = [{"question": "Q?", "answer": f"a{n}", "grade": n} for n in (2, 6, 8, 9)]
    file = lab.folder / "graded.jsonl"
    [row] = qualify(lab, write_jsonl(file, rows))
    assert (row["accuracy"], row["consistent"], row["questions"]) == (0.5, None, 1)
    with pytest.raises(mtjudge.InputError, match="labels run from 2 to 2, but it grades from 1"):
        qualify(lab, write_jsonl(file, rows[:1]))
    write_jsonl(file, [row | {"grade": int(row["grade"] > 5)} for row in rows])
    with pytest.raises(mtjudge.InputError, match="pass and fail, but it gives scores"):
        qualify(lab, file)
    assert qualify(lab, file, [{"model": JUDGE, "pass": 7}])[0]["accuracy"] == 0.75


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("Prompt;Response A;Response B;Winner\nQ?;x;y;Model B", "B"),
        ("input,output_1,output_2,label\nQ?,x,y,1.0", "A"),
        ("question,answer_b,answer_a,label\nQ?,y,x,A > B", "A"),
        ("prompt,rejected,chosen\nQ?,y,x", "A"),
    ],
)
def test_pairs_are_read_under_their_usual_names(tmp_path, text, label):
    (file := tmp_path / "llmbar.csv").write_text(text)
    name, [item], _ = load_set(str(file))
    assert (item.question.turns, item.question.reference) == (("Q?",), ())
    assert (name, item.answers, item.label) == ("llmbar-file", ("x", "y"), label)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("question,answer_a,answer_b,label\nQ?,x,y,0", ":2: 'label' is '0'. Write A, B or tie"),
        ("question,answer_a,answer_b,label\nQ?,x,,A", ":2: 'answer_b' is blank"),
        ("question,answer_a,answer_b,label\nQ1,A1,y,C", ":2: 'label' is 'C'"),
        ("question,answer_a,answer_b,label,label\nQ?,x,y,A,B", "mine.csv:1: "),
        ("question,answer,answer_b,label\nQ?,x,y,2", "pairs need the columns"),
        ("question,answer_a,answer_b,label\nQ?,x,y,A\nQ?,x,y,B", ":3: line 2 has the same"),
        ("question,answer,label,score\nQ?,x,3,4", "'label' and 'score' could both be"),
        ("question,answer,label\nQ?,x,3\nQ?,y,pass", ":3: the label is 'pass', but line 2"),
    ],
)
def test_a_file_that_could_be_misread_is_refused(tmp_path, text, message):
    (file := tmp_path / "mine.csv").write_text(text)
    with pytest.raises(mtjudge.InputError, match=re.escape(message)):
        load_set(str(file))
