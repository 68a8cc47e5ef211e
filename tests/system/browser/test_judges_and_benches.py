"""The report's sections on judges and benches, against figures that were planted."""

import json
import shutil
from itertools import combinations

import pytest
from playwright.sync_api import expect

import mtjudge
from mtjudge.simulator import Completion, SimulatedModel, Simulator
from mtjudge.timing import TIMING
from support import PRICES, QUICK, Lab, grade_row, match_row, write_jsonl
from viewing import BOLD, data_in, expect_no_sideways_scrolling, resize

IDS = range(20)
MARKUP = "<img src=x onerror=window.ran=1>"
LONG, OWN, BENCH = "long", "gpt-4o-mini", "<u>second"
MODELS = LONG, OWN, BOLD
JUDGE = "gpt-4o"
QUALIFIED = "secret", "sharp", "blunt"


def plant_results(lab):
    """The longer answer wins, and `long` is the longest on 16 questions. People prefer BOLD."""
    lab.many_questions(len(IDS))

    def length(model, n):
        return {LONG: 40 if n < 16 else 5, OWN: 10 + 10 * (n % 2), BOLD: 20 - 10 * (n % 2)}[model]

    pairs = [(n, a, b) for n in IDS for a, b in combinations(MODELS, 2)]
    answers = [
        {"question_id": n, "model_id": m, "choices": [{"turns": ["word " * length(m, n)]}]}
        for n in IDS
        for m in MODELS
    ]
    matches = [
        match_row(n, a, b, int(length(a, n) > length(b, n)), judge=JUDGE) for n, a, b in pairs
    ]
    # The two judges always order the models alike, but give the same grade to only one of three.
    given = {JUDGE: (9, 8, 2), "k": (9, 4, 3)}
    grades = [
        grade_row(n, score + n % 2, judge, model=model)
        for n in IDS
        for judge, scores in given.items()
        for model, score in zip(MODELS, scores, strict=True)
    ]
    votes = [
        {"question_id": n, "model_a": a, "model_b": b, "winner": "model_b", "voter": "team_1"}
        for n, a, b in pairs
    ]
    files = {"answers": answers, "matches": matches, "grades": grades, "votes": votes}
    paths = [write_jsonl(lab.folder / f"{name}.jsonl", rows) for name, rows in files.items()]
    lab.db.import_files(*paths, bench=lab.folder / "small.jsonl", random_votes=True, quiet=True)
    second = [
        grade_row(n, 2 + 3 * MODELS.index(m) + n % 2, "k", model=m) for n in IDS for m in MODELS
    ]
    second += [match_row(n, LONG, BOLD, judge="m") for n in IDS]
    second += [vote for vote in votes if (vote["model_a"], vote["model_b"]) == (LONG, BOLD)][:3]
    files = {"second": second[:60], "matched": second[60:80], "undeclared": second[80:]}
    paths = [write_jsonl(lab.folder / f"{name}.jsonl", rows) for name, rows in files.items()]
    lab.db.import_files(*paths, bench=BENCH, quiet=True)


def qualify_judges(lab):
    """One judge always finds the right answer, one always picks the first, and one is hidden."""
    rows = [
        {"question": f"Q{n}?", "answer_a": "right", "answer_b": "wrong", "label": "A"}
        | {"subset": ("plain", MARKUP)[n % 2]}
        for n in range(12)
    ]

    def knowing(prompt):
        shown = prompt.messages[-1][1]
        return Completion(
            "[[A]]" if shown.rfind("\nright\n") < shown.rfind("\nwrong\n") else "[[B]]"
        )

    lab.script("sharp", knowing)
    for name in ("secret", "blunt"):
        lab.script(name, lambda _: Completion("[[A]]"))
    sweep = lab.file(judges=[f"sim-openai/{name}" for name in QUALIFIED], prices=PRICES)
    labelled = write_jsonl(lab.folder / "<i>known.jsonl", rows)
    mtjudge.qualify((), sweep, lab.db.path, set=labelled, workers=0, quiet=True)
    lab.db.hide("secret")


@pytest.fixture(scope="module")
def database(tmp_path_factory, empty_database):
    folder = tmp_path_factory.mktemp("benches")
    shutil.copyfile(empty_database, folder / "results.duckdb")
    token = TIMING.set(QUICK)
    with Simulator({name: SimulatedModel(None) for name in QUALIFIED}) as simulator:
        plant_results(lab := Lab(simulator, folder))
        qualify_judges(lab)
    TIMING.reset(token)
    return lab.db


@pytest.fixture(scope="module")
def report(database):
    with pytest.MonkeyPatch.context() as patch:
        # This leaves no room for the last board, which is the voters' on the first bench.
        patch.setattr("mtjudge.api.reporting.bench_figures.MOST_STYLED", 100)
        return database.report(database.path.with_name("report.html"))


def open_board(page, report, bench="small", judge=JUDGE, more=""):
    page.goto(f"{report.as_uri()}#overview?bench={bench}&judge={judge}{more}")


def line(page, section, text):
    return page.locator(f"#{section} tbody tr").filter(has=page.get_by_text(text, exact=True)).first


def test_each_figure_of_two_judges_agreement_says_what_it_counts(page, report):
    open_board(page, report)
    said = page.locator("#two-judges p", has_text="They give")
    expect(said).to_contain_text("exactly the same grade to 33.3% (")
    expect(said).to_contain_text("of 60 answers, on 20 questions")
    winners = page.get_by_role("group", name="Agreement on the winner")
    expect(winners).to_contain_text("Same winner, ties counted")
    graders = winners.locator("tr", has_text=f"{JUDGE} (grades)with k (grades)")
    for words in ("100.0%", "% to 100.0%", "60 of 60, on 20 questions"):
        expect(graders).to_contain_text(words)
    flags = page.get_by_role("group", name="Self-preference").locator("tr", has_text="against k")
    expect(flags.last).to_contain_text("yes")


def test_votes_correct_the_win_rates_or_the_page_says_why_not(page, report):
    open_board(page, report)
    # Every match has a vote, so the corrected rate is the voters' own.
    cells = line(page, "corrected", LONG).locator("td")
    expect(cells.locator("strong")).to_have_text(["80.0%", "0.0%"])
    expect(cells).to_contain_text([" to ", " to ", "40 of 40on 20 questions"])
    open_board(page, report, BENCH, "m")
    expect(page.locator("#corrected .warning")).to_contain_text("3 votes with no record of being")
    assert page.locator("#corrected table, #style").count() == 0  # It has no answers.


def test_style_control_takes_away_a_lead_that_length_won(page, report, database):
    open_board(page, report)
    ratings = line(page, "style", LONG).locator("strong")
    expect(ratings).to_have_count(2)
    usual, controlled = map(int, ratings.all_inner_texts())
    assert usual == 1161  # It wins four in five against two equals: 1000 + 2/3 * 400 * log10(4).
    assert controlled < usual
    rows = database.results(bench="small", judge=JUDGE, style_control=True)
    assert controlled == next(round(row["rating"]) for row in rows if row["model"] == LONG)
    open_board(page, report, judge="team")
    expect(page.locator("#style")).to_contain_text("mtjudge results --style-control")


def test_benches_stand_side_by_side_and_follow_the_choice_of_models(page, report):
    open_board(page, report)
    row = line(page, "benches", BOLD)
    expect(row.locator("strong")).to_have_text(["8.50", "0.0%", "2.50", "3.50"])
    expect(row.locator(".best strong")).to_have_text(["8.50"])
    expect(page.get_by_role("group", name="Agreement of rankings")).to_contain_text("\u22121.00")
    row.get_by_role("link").first.click()
    expect(page.get_by_role("status").first).to_contain_text("20 results")
    open_board(page, report, more=f"&models={LONG}")
    for section in ("benches", "corrected", "style", "two-judges"):
        expect(page.locator(f"#{section} table").first.locator("tbody th")).to_have_text([LONG])


def test_judges_are_qualified_and_hostile_names_stay_text(page, report, expect_accessible):
    open_board(page, report)
    expect(page.locator("#qualification h3")).to_have_text("On <i>known")
    expect(line(page, "qualification", "sharp").locator("strong")).to_have_text(["100.0%"])
    expect(line(page, "qualification", "blunt").locator("strong")).to_have_text(
        ["50.0%", "\u221250.0%"]
    )
    assert "secret" not in str(data_in(report))
    page.get_by_text("By subset").click()
    expect(line(page, "qualification", MARKUP)).to_contain_text("6 of 6")
    expect(page.locator("#benches thead").first).to_contain_text(BENCH)
    assert page.locator("section :is(img, u), section i:not(:empty)").count() == 0
    expect_accessible(page)
    resize(page, 360)
    expect_no_sideways_scrolling(page)


def test_a_bench_shows_its_own_figures(page, lab, data):
    model = "mistral_7b_instruct_v0_3"
    judged = data / f"structflow/{model}_evaluate.json.gz"
    lab.db.import_files(judged, data / "agentbench/results/text", quiet=True)
    tasks = [
        {"task_id": f"t{n}", "Question": f"Q{n}?", "Level": level, "Final answer": answer}
        for n, (level, answer) in enumerate([(1, "7"), (1, "7"), (2, "7"), (2, "8")])
    ]
    write_jsonl(lab.folder / "metadata.jsonl", tasks)
    lab.script("weak", lambda _: Completion("FINAL ANSWER: 7"))
    lab.script("judge", lambda _: Completion("Rating: [[6]]"))
    lab.run(bench="metadata.jsonl", judges=None)
    lab.run(bench="mt-bench-101", questions={"limit": 13})
    report = lab.db.report()
    open_board(page, report, "gaia", "gaia")
    expect(page.locator("#own-figures strong")).to_have_text(["75.0%", "100.0%", "50.0%"])
    open_board(page, report, "agentbench-db", "agentbench")
    expect(page.locator("#own-figures strong").first).to_have_text("53.7%")
    open_board(page, report, "mt-bench-101", "judge")
    expect(page.locator("#abilities strong")).to_have_text(["6.00"] * 7)
    page.get_by_text("The own figures of structflow").click()
    own = page.get_by_role("group", name="Own figures of structflow")
    published = json.loads((data / "structflow/expected.json").read_text())[model]
    shares = [f"{published[name]:.1%}" for name in ("CSR", "ISR", "WCSR", "DRFR")]
    expect(own.locator("td")).to_contain_text(shares)
