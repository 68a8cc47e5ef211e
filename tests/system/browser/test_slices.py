"""Curves, the base, slices, days, nights and latency, on grades that are planted."""

import json
import re
import shutil

import pytest
from playwright.sync_api import expect

import mtjudge
from mtjudge.errors import InputError
from mtjudge.simulator import Completion, SimulatedModel, Simulator
from mtjudge.timing import TIMING
from support import QUICK, Lab, grade_row, write_jsonl
from viewing import BOLD, data_in, expect_no_sideways_scrolling, serving

# A model's grade is its level, plus 1 on odd questions. The warm prompt costs a point.
LEVELS = {"base": 4, "ck-10": 3, "ck-20": 8, "ck-30": 5, "bot": 8}
DAYS = {"2026-03-02": (9, 8, 7), "2026-03-03": (5, 1, 3), "2026-03-04": (6, 8, 10)}


def respond(prompt, level=None):
    said = str(prompt)
    if prompt.model == "judge":
        grade = re.findall(r"WORTH (\d+)", said)[-1]
        return Completion(f"Planted. Rating: [[{grade}]]")
    number = int(re.search(r"Question (\d+)", said)[1])
    number //= 2 if prompt.model == "base" else 1  # So that the gains over it vary.
    return Completion(f"WORTH {(level or LEVELS[prompt.model]) + number % 2 - (BOLD in said)}")


@pytest.fixture(scope="module")
def evil(address):
    return f'<a href="{address}">a</a><img src="{address}" onerror="window.ran=1">'


@pytest.fixture(scope="module")
def database(tmp_path_factory, empty_database, evil):
    folder, token = tmp_path_factory.mktemp("slices"), TIMING.set(QUICK)
    with Simulator({name: SimulatedModel(5) for name in (*LEVELS, "judge")}) as simulator:
        simulator.script = respond
        shutil.copyfile(empty_database, folder / "results.duckdb")
        lab = Lab(simulator, folder)
        rows = [
            {"id": n, "question": f"Question {n}?", "tags": [evil if n % 2 else "even"]}
            | {"customer": "private-customer"}
            for n in range(8)
        ]
        lab.questions(rows)
        grid = {"name": "ck{step}-{prompt}", "model": "sim-openai/ck-{step}", "system": "{prompt}"}
        grid |= {"matrix": {"step": [10, 20, 30], "prompt": ["terse", BOLD]}}
        grid |= {"meta": {"owner": "private-owner", "size": evil}}
        lab.run(bench=str(folder / "small.jsonl"), models=["sim-openai/base", grid])

        rows = [{"id": n, "question": f"Question {n}, tonight?"} for n in range(4)]
        bench = str(write_jsonl(folder / "nightly.jsonl", rows))
        for night in ("monday", evil):
            sweep = mtjudge.Sweep(**lab.keys(bench=bench, models=["sim-openai/bot"]))
            mtjudge.run(sweep, lab.db.path, workers=0, fresh=night)
            if night == "monday":
                lab.db.accept("bot", by="private-person", note="private-note")
                lab.script("bot", lambda prompt: respond(prompt, level=3))

        log = [
            {"id": f"{day}-{n}", "time": f"{day}T09:00:00Z", "plan": ("pro", evil, None)[n]}
            | {"messages": [{"role": "user", "content": f"Help, {day} {n}."}, reply]}
            for day, grades in DAYS.items()
            for n, grade in enumerate(grades)
            for reply in [{"role": "assistant", "content": f"WORTH {grade}"}]
        ]
        files = str(write_jsonl(folder / "log.jsonl", log))
        marked = [{"name": "marker", "model": "sim-openai/judge", "pass": 5}]
        lab.run(conversations=files, model_name="support", bench=None, models=None, judges=marked)
    TIMING.reset(token)
    return lab.db


@pytest.fixture(scope="module")
def report(database):
    return database.report(database.path.with_suffix(".html"), meta=["plan", "size"])


def traces(page, section):
    """Return the lines and the bands that the section's chart has drawn."""
    page.locator(f"{section} .chart").scroll_into_view_if_needed()
    expect(page.locator(f"{section} .legendtext").first).to_be_visible()
    drawn = page.locator(f"{section} .chart").evaluate(
        "chart => chart.data.map(({name, x, y}) => ({name, x, y}))"
    )
    lines = {each["name"]: dict(zip(each["x"], each["y"], strict=True)) for each in drawn}
    return lines, [each["y"] for each in drawn if not each["name"]]


def test_the_best_checkpoint_and_whether_it_beats_the_base(page, report, expect_accessible):
    page.goto(f"{report.as_uri()}#overview?bench=small")
    card = page.locator(".tile", has_text="Best checkpoint")
    expect(card).to_be_in_viewport()
    expect(card).to_contain_text("ck20-terseIt beats base: +4.00")
    card.get_by_role("link", name="The curve").click()
    finding = page.locator("#curve .finding")
    expect(finding).to_be_in_viewport()
    expect(finding).to_contain_text("The best checkpoint is ck20-terse, at step = 20: score 8.50")
    expect(finding).to_contain_text("It beats base: +4.00")
    lines, bands = traces(page, "#curve")
    assert lines["prompt = terse"] == {10: 3.5, 20: 8.5, 30: 5.5}
    assert lines["base"] == {10: 4.5, 30: 4.5}
    assert sorted(map(len, bands)) == [4, 6, 6]
    expect(page.locator("#curve .legendtext", has_text=f"prompt = {BOLD}")).to_be_visible()
    expect(page.locator("#baseline")).to_contain_text("of 6 compared")
    expect(page.locator("#latency tbody tr")).to_have_count(7 + 1)
    expect_accessible(page)

    page.get_by_label("Setting prompt").select_option(f"={BOLD}")
    expect(page.locator("#curve .legendtext", has_text="prompt =")).to_have_count(0)
    page.reload()
    expect(page.get_by_label("Setting prompt")).to_have_value(f"={BOLD}")
    assert traces(page, "#curve")[0]["Score"] == {10: 2.5, 20: 7.5, 30: 4.5}

    page.goto(f"{report.as_uri()}#overview?bench=small&q=ck10")
    page.locator("#baseline summary").click()
    rows = page.locator("#baseline tbody tr")
    expect(rows).to_have_text(
        [re.compile("ck10-terse\u22121.00"), re.compile(f"ck10-{BOLD}\u22122.00")]
    )


def test_the_worst_conversation_of_the_worst_day(page, report, evil):
    page.goto(report.as_uri())
    expect(page.locator("h1")).to_have_text("support scores 6.33")
    expect(page.locator("#leaderboard")).not_to_contain_text("Against next")
    expect(page.locator("#rows .mark", has_text="not passed")).to_contain_text(["score 1"])
    expect(page.locator("#time .finding")).to_contain_text(
        "The worst day was 2026-03-03, when support scored 3.00"
    )
    assert traces(page, "#time")[0]["support"] == dict(zip(DAYS, (8, 3, 8), strict=True))
    page.locator(".tile").get_by_role("link", name="Its worst conversations").click()
    expect(page.locator(".result")).to_have_count(3)
    page.locator(".result").first.click()
    expect(page.locator("main")).to_contain_text("WORTH 1")


def test_slices_come_lowest_first_and_lead_to_their_results(page, report, evil):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(report.as_uri())
    rows = page.locator("#slices tbody tr")
    expect(rows.locator("th")).to_have_text([evil, "pro", "(blank)"])
    expect(rows.locator("strong")).to_have_text(["5.67", "6.67", "6.67"])
    expect_no_sideways_scrolling(page)
    rows.first.get_by_role("link").click()
    expect(page.locator(".result")).to_have_count(3)

    page.goto(f"{report.as_uri()}#overview?bench=small&models=ck30-terse")
    expect(rows.locator("th")).to_have_text(["even", evil])
    expect(rows.locator("strong")).to_have_text(["5.00", "6.00"])
    rows.last.get_by_role("link").click()
    expect(page.locator(".result")).to_have_count(4)


def test_nights_are_drawn_against_the_accepted_score(page, report, evil):
    page.goto(f"{report.as_uri()}#overview?bench=nightly")
    finding = page.locator("#time .finding")
    expect(finding).to_have_text(re.compile("bot last scored 3.50 .* accepted score is 8.50 "))
    lines, _ = traces(page, "#time")
    assert [*lines["bot"].values()] == [8.5, 3.5]
    assert {*lines["bot, accepted"].values()} == {8.5}
    page.locator("#time summary").click()
    expect(page.locator("#time tbody tr")).to_contain_text([evil, "accepted"])
    expect(page.locator("#time tbody a")).to_have_count(1)  # Only the latest has its evidence.
    assert page.locator("#curve, #baseline").count() == 0


def test_only_a_matrix_and_what_is_named_enter_the_file(database, report, evil):
    data = data_in(report)
    assert "private-" not in json.dumps(data)
    settings = {row["model"]: dict(row["values"]) for row in data["figures"]["settings"]}
    assert settings["ck10-terse"] == {"size": evil, "step": 10, "prompt": "terse"}
    [(stored,)] = (
        row.values() for row in database.sql("select meta from models where name = 'ck10-terse'")
    )
    assert json.loads(stored) == settings["ck10-terse"] | {"owner": "private-owner"}
    with pytest.raises(InputError, match=r"no model has 'plam'.*Did you mean 'plan'"):
        database.report(meta="plam")


def test_the_gains_are_those_of_results_against(database, report):
    fields = "model", "delta", "ci_low", "ci_high", "p_adjusted", "better", "tied_with_best"
    gains = data_in(report)["figures"]["against"]
    for shown, row in zip(gains, database.results(against="base"), strict=True):
        assert [shown[name] for name in fields] == pytest.approx([row[name] for name in fields])


def test_serve_admits_the_same(lab):
    lab.questions([{"id": 1, "question": "Q?", "plan": "pro", "customer": "private-customer"}])
    grades = write_jsonl(lab.folder / "grades.jsonl", [grade_row(1, 5)])
    lab.db.import_files(grades, bench=lab.folder / "small.jsonl", quiet=True)
    with serving(lab.db, "--meta", "plan") as served:
        _, listed = served.request("results")
    assert [row["meta"] for row in json.loads(listed)["questions"]] == [{"plan": ["pro"]}]
    assert "private-" not in listed
