"""The first screen, the picking of models, and keeping the reader's place."""

import re
import shutil
from collections import Counter

import pytest
from playwright.sync_api import expect

import mtjudge
from support import PRICES, ROOT, THREE, error, grade_row, match_row, write_jsonl
from viewing import expect_no_sideways_scrolling, resize

ODD = '<img src=x onerror="window.ran=1">, 5%2C'
MODELS = [*(f"m{n}" for n in range(49)), ODD]
CATEGORIES = ["coding", "extraction", "humanities", "math", "roleplay", f"writing {ODD}"]
IN_SIGHT = """(element) => {
    const { left, top, right, bottom } = element.getBoundingClientRect();
    return [[left + 6, top + 3], [right - 6, bottom - 3]]
        .every((corner) => element.contains(document.elementFromPoint(...corner)));
}"""


def score(model, question):
    """m0 is the best by far, but in maths, where m48 is."""
    if model == 48 and question % 6 == 3:
        return 10
    return (9 - question % 2 / 2 if model == 0 else 7 - model / 10) - question // 6


@pytest.fixture(scope="module")
def database(tmp_path_factory, empty_database):
    """Fifty models are graded, and each but m0 played m0. The first 45 played their neighbours."""
    folder = tmp_path_factory.mktemp("frame")
    questions = [
        {"question_id": n, "category": CATEGORIES[n % 6], "turns": ["Q?", "And?"]}
        for n in range(12)
    ]
    rows = [
        grade_row(q, score(n, q), model=model, turn=turn)
        for n, model in enumerate(MODELS)
        for q in range(12)
        for turn in (1, 2)
    ]
    pairs = [("m0", model) for model in MODELS[1:]]
    pairs += [(f"m{n}", f"m{n + 1}") for n in range(1, 44)]
    matches = [match_row(q, *pair, int(q > 0)) for pair in pairs for q in range(4)]
    database = mtjudge.connect(shutil.copyfile(empty_database, folder / "results.duckdb"))
    database.import_files(
        write_jsonl(folder / "grades.jsonl", rows),
        write_jsonl(folder / "matches.jsonl", matches),
        bench=write_jsonl(folder / "wide.jsonl", questions),
        quiet=True,
    )
    return database


@pytest.fixture(scope="module")
def report(database):
    return database.report(database.path.with_suffix(".html")).as_uri()


def names(page, label):
    return page.get_by_role("group", name=label, exact=True).locator("tbody .name")


def test_no_two_scripts_declare_one_name():
    """They are joined into one, where a second function would silently replace the first."""
    scripts = (ROOT / "pipeline/mtjudge/report/assets").glob("*.js")
    declared = re.compile(r"^(?:async function|function|const|let) (\w+)", re.MULTILINE)
    found = Counter(name for js in scripts for name in declared.findall(js.read_text("utf-8")))
    assert found["show"] == 1
    assert [name for name, times in found.items() if times > 1] == []


def test_the_first_screen_says_what_changed_what_is_missing_and_the_cost(
    page, lab, expect_accessible
):
    lab.many_questions(8)
    judge = {"model": "sim-openai/judge", "pass": 6, "name": "marker"}
    pairs = str(write_jsonl(lab.folder / "pairs.jsonl", [{"id": 1, "question": "Which?"}]))

    def run(**models):
        named = [{"name": name, "model": f"sim-openai/{id_}"} for name, id_ in models.items()]
        lab.run(models=named, judges=[judge], prices=PRICES)

    lab.run(bench=pairs, models=THREE[::2], modes=["pairwise-all"], orders="one", prices=PRICES)
    run(mine="good", same="fair")
    lab.script("extra", lambda _: error(400))
    run(mine="weak", same="fair", later="extra")
    means = dict(lab.sql("select model, avg(score) from grades group by model"))
    page.set_viewport_size({"width": 1280, "height": 800})
    page.goto(lab.db.report().as_uri())

    failing, changed, missing, cost = (page.locator(".tile").nth(n) for n in range(4))
    failed = lab.value("select count(*) from grades where score < 6 and model <> 'mine@v1'")
    expect(failing).to_contain_text(f"Rows that did not pass{failed} of ")
    assert failing.bounding_box()["y"] == cost.bounding_box()["y"]
    expect(changed).to_contain_text("Run 3, since run 2" + "1 worse, 1 new")
    expect(changed).to_contain_text(f"mine: \N{MINUS SIGN}{means['mine@v1'] - means['mine']:.2f} (")
    expect(changed).to_contain_text("on 8 questions.New: later.")
    expect(missing).to_contain_text("16 of 48 results" + "later (rejected): The provider refuses")
    expect(cost).to_contain_text(f"${lab.spent():.{4 if lab.spent() < 0.1 else 2}f}")
    expect(page.locator(".hero")).to_contain_text("judged by judge, with matches in one order")
    expect(page.locator("nav.sections")).to_be_in_viewport(ratio=1)
    expect(page.locator("#leaderboard code", has_text="--all-versions")).to_be_visible()
    assert "`" not in page.locator("main").inner_text()
    changed.get_by_role("link").click()
    expect(names(page, "Changes")).to_have_text(["mine"])
    expect_accessible(page)
    failing.get_by_role("link").click()
    page.locator("#rows").get_by_role("link", name="not passed").first.click()
    expect(page.locator(".opinion").first).to_be_visible()


@pytest.mark.usefixtures("no_charts")
def test_search_choice_and_order_hold_in_every_section_and_in_the_link(page, report):
    page.goto(report)
    expect(page.locator("h1")).to_have_text("m0 leads")
    expect(page.locator("nav.sections")).to_be_in_viewport(ratio=1)
    page.get_by_label("Search models").press_sequentially("M4")
    forties = ["m4", *(f"m{n}" for n in range(40, 49))]
    page.get_by_label("Sort").select_option("name")
    for label in ("Scores", "Pairwise ranking", "Categories", "Head to head"):
        expect(names(page, label)).to_have_text(forties)
    page.get_by_label("Sort").select_option("in:math")
    expect(names(page, "Scores")).to_have_text(["m48", *forties[:-1]])

    page.get_by_role("link", name="Show all").click()
    expect(page.locator(".picker .note")).to_have_text("50 models")
    page.get_by_text("Choose models").click()
    for model in ("m1", ODD):
        page.get_by_role("checkbox", name=model, exact=True).check()
    page.get_by_label("Sort").select_option("worst")
    expect(names(page, "Categories")).to_have_text([ODD, "m1"])
    page.reload()
    expect(names(page, "Categories")).to_have_text([ODD, "m1"])
    # The rank, and the model that it is held against, are still those of the whole board.
    expect(page.locator("#leaderboard tbody tr").nth(1)).to_contain_text(re.compile("^2m1.*m2$"))
    page.get_by_role("link", name="Evidence", exact=True).click()
    expect(page.locator("h1")).to_have_text("Evidence")
    page.get_by_role("link", name="Overview").click()
    expect(names(page, "Scores")).to_have_text([ODD, "m1"])


@pytest.mark.usefixtures("no_charts")
def test_the_axis_places_a_score_and_every_pair_of_many_models_can_be_reached(page, report):
    page.goto(f"{report}#overview?at=leaderboard")
    scores = page.get_by_role("group", name="Scores")

    def middle(locator):
        box = locator.bounding_box()
        return box["x"] + box["width"] / 2

    dot = scores.get_by_role("row").filter(has=page.get_by_text("m25", exact=True)).locator("b")
    four = scores.locator(".axis span", has_text="4")
    for width in (1280, 390):
        resize(page, width, 800)
        expect(four).to_be_visible()
        assert middle(dot) == pytest.approx(middle(four), abs=1)
    signs = page.evaluate("[-0.004, 0.004, -0.006, 0.006].map(signed(fixed(2)))")
    assert signs == ["0.00", "0.00", "\N{MINUS SIGN}0.01", "+0.01"]

    pairs = page.locator("#head-to-head")
    expect(pairs).to_contain_text("the first 40 of 50 models")
    pairs.locator("summary").click()
    pairs.get_by_label("Model", exact=True).select_option("m47")
    line = page.get_by_role("group", name="m47 against each").locator("tbody tr")
    expect(line).to_have_text(re.compile(r"m025\.0%.+% to .+%.*1 · 0 · 3"))


@pytest.mark.parametrize("width", [1280, 390])
@pytest.mark.usefixtures("no_charts")
def test_the_categories_show_their_intervals_headings_and_focus(page, database, report, width):
    page.set_viewport_size({"width": width, "height": 600})
    page.goto(f"{report}#overview?at=categories&q=m1")
    table = page.get_by_role("group", name="Categories")
    [row] = database.sql("from category_scores where model = 'm1' and category = 'coding'")
    interval = f"{row['ci_low']:.2f} to {row['ci_high']:.2f}"
    expect(table.get_by_text(interval).first).to_be_in_viewport()
    expect_no_sideways_scrolling(page)
    for start, keys in ((0, "Tab"), (60, "Shift+Tab")):
        table.get_by_role("link").nth(start).focus()
        for _ in range(6):
            page.evaluate("scrollBy(0, 150)")
            page.keyboard.press(keys)
            if "writing" not in page.locator(":focus").get_attribute("title"):
                assert page.locator(":focus").evaluate(IN_SIGHT)
            assert table.locator("thead .name").evaluate(IN_SIGHT)


@pytest.mark.usefixtures("no_charts")
def test_back_and_a_sections_own_link_return_to_the_place(page, report):
    page.goto(f"{report}#overview?q=m1")
    to_turns = page.get_by_role("link", name="Turns", exact=True)
    for _ in range(2):
        page.evaluate("scrollTo(0, 900)")
        to_turns.click()
        expect(page.locator("#turns h2")).to_be_in_viewport()
    page.locator("#turns summary").click()
    link = page.locator("#turns tbody a").nth(16)
    link.focus()
    before = link.bounding_box()
    link.press("Enter")
    expect(page.locator("h1")).to_have_text("Evidence")
    for go in (page.go_back, page.reload):
        go()
        expect(link).to_be_focused()
        assert link.bounding_box() == pytest.approx(before, abs=1)


def test_renewed_figures_change_in_place(page, lab, serve):
    lab.many_questions(4)

    def take(*models):
        rows = [grade_row(q, 9 - n + q % 2, model=f"m{n}") for n in models for q in range(4)]
        grades = write_jsonl(lab.folder / "grades.jsonl", rows)
        lab.db.import_files(grades, bench=lab.folder / "small.jsonl", quiet=True)

    take(2, 3)
    # The page's clock stands still, so that no poll meets the import or comes before the figures.
    page.clock.install(time=0)
    page.clock.pause_at(3600)
    server = serve(lab.db)
    server.ask("changes")
    page.set_viewport_size({"width": 1280, "height": 400})
    page.goto(f"{server.address}#overview?at=categories")
    row = page.locator("#categories tr").filter(has=page.get_by_text("m3", exact=True))
    link = row.get_by_role("link").first
    link.focus()
    row.locator(".name").select_text()
    page.evaluate("window.heading = document.querySelector('#categories h2')")
    before = page.locator("#categories h2").bounding_box()
    link.focus()

    take(0)
    server.request("figures")  # On a slow machine, a poll would renew only the last run.
    page.clock.run_for(5000)
    expect(names(page, "Categories")).to_have_text(["m0", "m2", "m3"])
    expect(link).to_be_focused()
    assert page.evaluate("[String(getSelection()), heading.isConnected]") == ["m3", True]
    assert page.locator("#categories h2").bounding_box() == pytest.approx(before, abs=1)
