"""The main ways through the report and `serve`."""

import pytest
from playwright.sync_api import expect

from support import THREE, grade_row
from viewing import BOLD, data_in, expect_no_sideways_scrolling, resize


@pytest.fixture(scope="module")
def report(database):
    return database.report(database.path.with_suffix(".html"))


def expect_hostile_text_to_be_text(page):
    expect(page.locator(".said", has_text="</script><script>window.ran").first).to_be_visible()
    assert page.locator(".prose :is(script, img, a, style, [href], [src], [style])").count() == 0
    for rendered in ("strong", "math", "pre .t-k"):
        expect(page.locator(f".prose {rendered}").first).to_be_visible()


def test_from_the_leaderboard_to_the_judges_reasoning(page, report):
    page.goto(report.as_uri())
    expect(page.locator("h1")).to_have_text(f"alpha and {BOLD} are too close to call")
    assert page.locator("#spend, #value, #failures").count() == 0
    cells = page.locator("#categories tr", has_text="alpha").get_by_role("link")
    says = {cell.get_attribute("title").split(":")[0]: cell for cell in cells.all()}
    assert " to " in says["alpha, writing"].get_attribute("title")
    assert " to " not in says["alpha, math"].get_attribute("title")  # It has a single question.
    page.locator("#turns").scroll_into_view_if_needed()
    expect(page.locator("#turns .ytick", has_text=BOLD)).to_be_visible()

    page.locator("#leaderboard tr", has_text=BOLD).first.get_by_role("link").click()
    expect(page.get_by_role("status")).to_contain_text("8 results")
    page.get_by_label("Category").select_option("math")
    page.get_by_label("Turn").select_option("2")
    expect(page.get_by_role("status")).to_contain_text("1 result,")
    page.locator(".result").press("Enter")
    expect(page.locator(".opinion").first).to_contain_text("Earned.")
    expect_hostile_text_to_be_text(page)

    page.get_by_role("link", name="Overview").click()
    page.locator("#head-to-head td a").first.click()
    page.get_by_label("Only").select_option("flipped")
    expect(page.get_by_role("status")).to_contain_text("1 result,")
    page.locator(".result").click()
    expect(page.locator(".opinion")).to_have_count(2)
    page.reload()  # The address alone leads here.
    expect(page.locator(".opinion")).to_contain_text(["Backwards.", "Forwards."])
    resize(page, 360)
    expect_no_sideways_scrolling(page)


def test_what_a_board_lacks_is_said_ahead_of_its_figures(page, lab):
    lab.many_questions(40)
    for system in ("Be kind.", "Be brief."):
        lab.run(models=[{"model": THREE[0], "system": system}], questions={"limit": 8})
    grades = [grade_row(n, 1 + 7 * (n % 2), "old", model=m) for n in range(30) for m in "ab"]
    lost = [r | {"judge": "new"} | ({"score": -1} if r["score"] == 1 else {}) for r in grades]
    grades += [
        grade_row(n, s, j, model="c") for n in range(30) for j, s in (("old", 5), ("new", -1))
    ]
    lab.take(grades + lost)

    page.goto(lab.db.report().as_uri())
    for words in ("8 of 8", "8 of the 40 questions", "Other versions are hidden: weak@v1."):
        expect(page.locator("#leaderboard")).to_contain_text(words)
    page.get_by_label("Showing").select_option(label="planted, judged by new")
    expect(page.locator("#leaderboard .warning").first).to_contain_text("not at random")
    expect(page.locator("#two-judges p").first).to_contain_text("new lacks 60 of 90 grades")


def test_a_report_says_that_it_is_narrowed_and_lists_every_sample(page, lab):
    lab.run(models=THREE, samples=3, questions={"ids": [1, 2]})
    page.goto(lab.db.report(models=["fair", "good"]).as_uri())
    expect(page.locator(".warning").first).to_contain_text("narrowed to 2 models")
    for words in ("Rank could be", "Noise", "12 of 12"):
        expect(page.locator("#leaderboard")).to_contain_text(words)
    page.locator("#leaderboard tr", has_text="fair").get_by_role("link").click()
    expect(page.get_by_role("status")).to_contain_text("12 results")


def test_the_last_run_is_shown_above_figures_that_are_older(page, database, report, serve):
    figures = data_in(report)["figures"]
    newer = {"run_results": figures["results"], "rest_written": "2020-01-02 03:04:05"}
    runs = [{"run_id": 7, "bench": "small"}]
    page.route("**/figures?*", lambda route: route.fulfill(json=figures | newer | {"runs": runs}))
    page.route("**/changes?*", lambda route: route.fulfill(json={}))
    page.goto(serve(database).address)
    expect(page.locator("#last-run h2").first).to_contain_text("Run 7: small, judged by")
    expect(page.locator("#last-run")).to_contain_text("as of 2020-01-02 03:04 UTC")
