"""The list of results, the grid of rows against judges, and a case's page."""

import json
import re
import shutil
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from mtjudge.simulator import Completion, SimulatedModel, Simulator
from mtjudge.timing import TIMING
from pictures import picture
from support import QUICK, Lab, write_jsonl
from viewing import data_in, hostile, serving

CODE = "if __name__ == '__main__':\n    print(a_b * c_d)\n\n    main()"
SCORES = [9, 1, 10, 6]
TAG = "<img src=x onerror=window.ran=1>"
CRITERIA = [f"Is brief {TAG}", "Names order {order}"]
JUDGES = [
    {"name": "scorer", "model": "sim-openai/judge", "output": "json"},
    {"name": "desk", "model": "sim-openai/judge2", "criteria": CRITERIA},
    {"name": "thanks", "check": "contains", "value": "Thanks"},
]


def number(prompt):
    return int(re.search(r"Q(\d+)\?", prompt.text)[1])


def run_the_sweeps(lab, text):
    """`weak` is not brief on question 2. A log's conversation of 2 March has no thanks."""

    def score(prompt):
        return Completion(
            json.dumps({"reason": f"Weighed. {text}", "score": SCORES[number(prompt)]})
        )

    def criteria(prompt):
        first = f"It rambles {TAG} [[no]]" if number(prompt) == 2 else "It is. [[yes]]"
        return Completion(f"1. {first}\n2. It does. [[yes]]")

    def log(day, reply):
        call = {"id": "c", "type": "function", "function": {"name": "look", "arguments": TAG}}
        messages = [
            {"role": "user", "content": f"Is it paid, on day {day}?"},
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c", "content": "Paid."},
            {"role": "assistant", "content": reply},
        ]
        return {"id": f"d{day}", "timestamp": f"2026-03-0{day}T10:00:00Z", "messages": messages}

    write_jsonl(lab.folder / "log.jsonl", [log(1, "Thanks, yes."), log(2, "No.")])
    lab.run(conversations=str(lab.folder / "log.jsonl"), bench=None, models=None, judges=JUDGES[2:])
    picture("teal", (1600, 900), path=lab.folder / "teal.png")
    rows = [
        {"id": n, "question": f"Q{n}? {TAG}", "order": f"private-{n}", "tags": [TAG] * (n < 2)}
        for n in range(4)
    ]
    rows[1] |= {"image": "teal.png", "context": [f"A document. {TAG}"]}
    lab.questions(rows)
    replies = iter(range(99))
    lab.script("weak", lambda _: Completion(f"Thanks, take {next(replies)}.\n\n{CODE}\n\n{text}"))
    lab.script("judge", score)
    lab.script("judge2", criteria)
    lab.run(bench=str(lab.folder / "small.jsonl"), judges=JUDGES, samples=2)


@pytest.fixture(scope="module")
def made(tmp_path_factory, empty_database, address):
    folder, token = tmp_path_factory.mktemp("evidence"), TIMING.set(QUICK)
    shutil.copyfile(empty_database, folder / "results.duckdb")
    with Simulator({name: SimulatedModel(5) for name in ("weak", "judge", "judge2")}) as simulator:
        run_the_sweeps(lab := Lab(simulator, folder), hostile(address))
    TIMING.reset(token)
    return SimpleNamespace(lab=lab, file=lab.db.report(folder / "report.html"))


def link(name, **fields):
    return f"#{name}?{urlencode({'bench': 'small'} | fields)}"


def case(question_id, **fields):
    return link("case", **{"question_id": question_id, "turn": 1, "model": "weak"} | fields)


def test_the_worst_come_first_and_stand_out(page, made, expect_accessible):
    page.goto(made.file.as_uri() + link("evidence", judge="scorer", model="weak"))
    badges = page.locator(".result .who > .badge:nth-child(2)")
    expect(badges).to_have_text(
        [s for s in ("▼ low score 1", "score 6", "score 9", "score 10") for _ in "12"]
    )
    colours = badges.evaluate_all("all => all.map((e) => getComputedStyle(e).backgroundColor)")
    assert colours[0] != colours[-1]
    expect_accessible(page)
    page.get_by_label("First").select_option("best")
    expect(badges.first).to_have_text("score 10")
    page.get_by_label("Tag").select_option(TAG)
    expect(page.get_by_role("status")).to_have_text("4 results, the best first.")

    page.goto(made.file.as_uri() + link("evidence", bench="conversations", day="2026-03-02"))
    expect(page.get_by_role("status")).to_have_text("1 result, the worst first.")
    page.locator(".result").click()
    expect(page.locator(".step")).to_have_text(
        [f"Tool call look({TAG})", "Tool result look: Paid."]
    )


def test_the_grid_leads_to_a_failing_rows_criterion_and_reason(page, made, expect_accessible):
    page.goto(made.file.as_uri())
    expect(page.locator(".tile", has_text="Rows that did not pass")).to_contain_text("2 of 8")
    page.get_by_role("link", name="Which, and why").click()
    expect(page.locator("#rows h2")).to_be_in_viewport()
    rates, criteria, rows = (page.locator("#rows table").nth(n) for n in range(3))
    expect(rates.locator("td strong")).to_have_text(["75.0%", "100.0%", "75.0%"])
    expect(criteria.locator("tbody tr")).to_contain_text([f"Is brief {TAG}", "Names order {order}"])
    expect(criteria.locator("tbody tr").first).to_contain_text(re.compile(r"75\.0%.+ to .+6 of 8"))
    expect(rows.locator("tbody tr")).to_contain_text([f"Q{n}?" for n in "22001133"])
    expect(page.locator("#rows")).to_contain_text("2 of 8 rows did not pass")
    criteria.get_by_role("link").first.click()
    expect(page.get_by_role("status")).to_contain_text("2 results")
    page.go_back()
    rows.get_by_role("link", name="not passed").first.click()
    for words in (f"Is brief {TAG}", f"It rambles {TAG}"):
        expect(page.locator(".unmet").get_by_text(words).first).to_be_in_viewport()
    page.goto(made.file.as_uri() + link("rows"))
    expect(page.locator("h1")).to_have_text("Rows against judges")
    expect_accessible(page)


def test_a_case_has_its_samples_its_code_and_its_image(page, made, expect_accessible):
    page.goto(made.file.as_uri() + case(1))
    expect(page.locator(".said > h3")).to_contain_text(["Sample 1", "Sample 2"])
    first, second = page.locator(".said").all()
    assert first.bounding_box()["y"] == second.bounding_box()["y"]
    assert first.locator(".prose pre").first.inner_text().strip() == CODE
    for sample, said in enumerate((first, second), 1):
        said.get_by_text("As the judge saw it").click()
        query = f"select text from answers where question_id = '1' and sample = {sample}"
        [(text,)] = made.lab.sql(query)
        assert said.locator(".aside pre").inner_text() == text.replace("\x1b", "\\x1b")
    assert page.locator(".asked img").evaluate("e => [e.naturalWidth, e.naturalHeight]") == [
        640,
        360,
    ]
    expect(page.get_by_text("Document 1")).to_be_visible()
    reason = page.locator(".opinion", has_text="scorer").first.locator(".prose")
    expect(reason).to_contain_text(re.compile(r"^Weighed\."))
    expect_accessible(page)
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def prompts_shown(page, judge):
    cards = page.locator(".opinion", has=page.locator("h3", has_text=judge))
    expect(cards).to_have_count(2)
    return [card.locator(".prompt").all_text_contents() for card in cards.all()]


def prompts_sent(made, model):
    own = (prompt for prompt in made.lab.sent(model) if number(prompt) == 2)
    return [[text.replace("\x1b", "\\x1b") for _, text in prompt.messages] for prompt in own]


def test_a_prompt_is_what_the_judge_got_and_holds_no_column_unless_admitted(page, made):
    page.goto(made.file.as_uri() + case(2))
    assert sorted(prompts_shown(page, "scorer")) == sorted(prompts_sent(made, "judge"))
    assert prompts_shown(page, "desk") == [[], []]
    expect(page.get_by_text("mtjudge report --meta order").first).to_be_visible()
    assert "private-" not in json.dumps(data_in(made.file))


def test_an_admitted_column_is_in_prompts_criteria_and_filters(page, made):
    page.goto(made.lab.db.report("admitted.html", meta=["order"]).as_uri() + case(2))
    assert sorted(prompts_shown(page, "desk")) == sorted(prompts_sent(made, "judge2"))
    expect(page.get_by_text("Names order private-2").first).to_be_visible()
    page.evaluate("to => location.hash = to", link("evidence", column="order", value="private-2"))
    expect(page.get_by_role("status")).to_contain_text("6 results")


def expect_no_such_cases(page, home):
    for wrong in (case(99), case(1, model="nobody"), case(1, turn=2), case(1, opponent="x")):
        page.goto(home + case(0))
        expect(page.locator(".said")).to_have_count(2)
        page.goto(home + wrong)
        expect(page.locator(".warning")).to_contain_text("There is no such case.")


def test_a_case_that_does_not_exist_is_told_from_one_left_out(page, made):
    expect_no_such_cases(page, made.file.as_uri())
    page.evaluate("loaded.transcripts.opinions = {}")
    page.goto(made.file.as_uri() + case(0))
    expect(page.locator(".warning")).to_contain_text("left out to keep the file small")


def test_serve_has_every_prompt_and_knows_what_does_not_exist(page, made):
    with serving(made.lab.db) as server:
        page.goto(server.address + case(2))
        assert sorted(prompts_shown(page, "desk")) == sorted(prompts_sent(made, "judge2"))
        expect_no_such_cases(page, server.address)
