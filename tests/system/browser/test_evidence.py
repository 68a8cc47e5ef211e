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
from viewing import data_in, expect_no_sideways_scrolling, hostile, resize

CODE = "if __name__ == '__main__':\n    print(a_b * c_d)\n\n    main()"
SCORES = [9, 1, 10, 6]
TAG = "<img src=x onerror=window.ran=1>"
CRITERIA = [f"Is brief {TAG}", "Names order {order}"]
JUDGES = [
    {"name": "scorer", "model": "sim-openai/judge", "output": "json"},
    {"name": "desk", "model": "sim-openai/judge2", "criteria": CRITERIA},
    {"name": "thanks", "check": "contains", "value": "Thanks"},
]
CLERK = {"name": "clerk", "model": "sim-openai/clerk", "criteria": ["Names account {account}"]}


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
        row = {"id": f"d{day}", "timestamp": f"2026-03-0{day}T10:00:00Z", "messages": messages}
        return row | {"account": f"private-{day}"}

    write_jsonl(lab.folder / "log.jsonl", [log(1, "Thanks, yes."), log(2, "No.")])
    lab.script("clerk", lambda _: Completion("1. It does not. [[no]]"))
    of_the_log = {"conversations": str(lab.folder / "log.jsonl"), "model_name": "support"}
    lab.run(**of_the_log, bench=None, models=None, judges=[JUDGES[2], CLERK])
    picture("teal", (1600, 900), path=lab.folder / "teal.png")
    rows = [
        {"id": n, "question": f"Q{n}? {TAG}", "order": f"order-{n}", "tags": [TAG] * (n < 2)}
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
    models = {name: SimulatedModel(5) for name in ("weak", "judge", "judge2", "clerk")}
    with Simulator(models) as simulator:
        run_the_sweeps(lab := Lab(simulator, folder), hostile(address))
    TIMING.reset(token)
    return SimpleNamespace(lab=lab, file=lab.db.report(folder / "report.html", meta="order"))


def link(name, **fields):
    return f"#{name}?{urlencode({'bench': 'small'} | fields)}"


def case(question_id, **fields):
    return link("case", **{"question_id": question_id, "turn": 1, "model": "weak"} | fields)


OF_THE_LOG = case("d1", bench="conversations", model="support")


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

    of_a_day = {"bench": "conversations", "judge": "thanks", "day": "2026-03-02"}
    page.goto(made.file.as_uri() + link("evidence", **of_a_day))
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
    for side, pixels in (("naturalWidth", 640), ("naturalHeight", 360)):
        expect(page.locator(".asked img")).to_have_js_property(side, pixels)
    expect(page.get_by_text("Document 1")).to_be_visible()
    reason = page.locator(".opinion", has_text="scorer").first.locator(".prose")
    expect(reason).to_contain_text(re.compile(r"^Weighed\."))
    expect_accessible(page)
    resize(page, 360)
    expect_no_sideways_scrolling(page)


def prompts_shown(page, judge):
    cards = page.locator(".opinion", has=page.locator("h3", has_text=judge))
    expect(cards).to_have_count(2)
    return [card.locator(".prompt").all_text_contents() for card in cards.all()]


def prompts_sent(made, model):
    own = (prompt for prompt in made.lab.sent(model) if number(prompt) == 2)
    return [[text.replace("\x1b", "\\x1b") for _, text in prompt.messages] for prompt in own]


def test_a_column_that_is_not_admitted_is_in_no_prompt(page, made):
    page.goto(made.file.as_uri() + OF_THE_LOG)
    clerk = page.locator(".opinion", has_text="clerk")
    expect(clerk.get_by_text("mtjudge report --meta account")).to_be_visible()
    expect(clerk.locator(".prompt")).to_have_count(0)
    assert "private-" not in json.dumps(data_in(made.file))


def test_a_prompt_is_what_the_judge_got_and_an_admitted_column_shows(page, made):
    page.goto(made.file.as_uri() + case(2))
    assert sorted(prompts_shown(page, "scorer")) == sorted(prompts_sent(made, "judge"))
    assert sorted(prompts_shown(page, "desk")) == sorted(prompts_sent(made, "judge2"))
    expect(page.get_by_text("Names order order-2").first).to_be_visible()
    page.evaluate("to => location.hash = to", link("evidence", column="order", value="order-2"))
    expect(page.get_by_role("status")).to_contain_text("6 results")


def expect_no_such_cases(page, home):
    for wrong in (case(99), case(1, model="nobody"), case(1, turn=2), case(1, opponent="x")):
        page.goto(home + case(0))
        expect(page.locator(".asked")).to_contain_text("Q0?")
        page.goto(home + wrong)
        expect(page.locator(".warning")).to_contain_text("There is no such case.")


def test_a_case_that_does_not_exist_is_told_from_one_left_out(page, made):
    expect_no_such_cases(page, made.file.as_uri())
    page.evaluate("loaded.transcripts.opinions = {}")
    page.goto(made.file.as_uri() + case(0))
    expect(page.locator(".warning")).to_contain_text("left out to keep the file small")


def test_serve_has_every_prompt_and_knows_what_does_not_exist(page, made, serve):
    home = serve(made.lab.db).address
    expect_no_such_cases(page, home)
    page.goto(home + OF_THE_LOG)
    expect(page.locator(".prompt").last).to_contain_text("Names account private-1")
