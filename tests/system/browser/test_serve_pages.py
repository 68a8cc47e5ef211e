"""The SQL box and blind voting."""

import shutil
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import expect

import mtjudge
from viewing import BOLD, expect_no_sideways_scrolling, serving

VOTER = "<i>ada"


@pytest.fixture(scope="module")
def voted_on(database, tmp_path_factory):
    """Only one test may vote here, since the tests can come in any order."""
    return mtjudge.connect(shutil.copy(database.path, tmp_path_factory.mktemp("votes")))


@pytest.fixture(scope="module")
def server(voted_on):
    with serving(voted_on, "--voter", VOTER) as server:
        yield server


@pytest.fixture
def page(page):
    """These pages need no figures. To ask for them fails the test, as a console error."""
    page.route("**/figures?*", lambda route: route.abort())
    return page


def wait_until(page, condition):
    """Playwright calls a route's handler only while the test waits on the page."""
    for _ in range(3000):
        if condition():
            return
        page.wait_for_timeout(50)
    pytest.fail("gave up waiting")


def run(page, query):
    page.get_by_label("SQL").fill(query)
    page.get_by_role("button", name="Run").click()


def test_the_sql_box_runs_whatever_only_reads(page, server):
    page.goto(f"{server.address}#sql")
    for query, where, texts in [
        ("select 1; -- note", "td", ["1"]),
        (
            "pivot grades on judge using avg(score) group by model order by model",
            "td",
            [BOLD, "3.5", "6.5", "alpha", "8.5", "8.5"],
        ),
        ("pragma table_info('votes')", "tbody tr:first-child td:nth-child(2)", ["bench"]),
    ]:
        run(page, query)
        expect(page.locator(where)).to_have_text(texts)
    run(page, "explain from range(3) where range::varchar <> '<img src=x>'")
    expect(page.locator(".plan")).to_contain_text("'<img src=x>'")


def test_a_saved_result_has_no_word_for_null_and_the_page_says_what_it_lacks(page, server):
    page.goto(f"{server.address}#sql")
    run(page, "select null, 'NULL', repeat('x', 2001), min(text) from answers")
    expect(page.locator("td").last).to_contain_text("<script>")
    expect(page.get_by_role("status")).to_contain_text("Long values are cut. A saved file has no")
    with page.expect_download() as download:
        page.get_by_role("button", name="Save as CSV").click()
    assert Path(download.value.path()).read_text("utf-8").splitlines()[1].startswith(",NULL,xx")


def test_the_last_query_wins_and_its_text_is_kept(page, server, expect_accessible):
    page.goto(f"{server.address}#sql")
    run(page, "select sum(hash(range)) from range(1000000000000000)")
    queries = psutil.Process(server.process.pid).children
    wait_until(page, queries)
    with page.expect_event("requestfailed"):  # So its result can never come.
        run(page, "select 'quick'")
    expect(page.locator("td")).to_have_text("quick")
    assert queries() == []

    page.get_by_label("SQL").fill("\nselect 'not yet run'")
    page.get_by_role("link", name="Vote").click()
    expect(page.locator(".ballot")).to_be_visible()
    page.get_by_role("link", name="SQL").click()
    expect(page.get_by_label("SQL")).to_have_value("\nselect 'not yet run'")
    expect(page.locator("td")).to_have_text("quick")
    expect_accessible(page)
    page.goto(f"{server.address}#sql?q=select+2")
    expect(page.get_by_label("SQL")).to_have_value("select 2")
    expect(page.locator("td")).to_have_count(0)


def test_a_vote_can_change_while_it_saves_and_then_be_taken_back(
    page, server, voted_on, expect_accessible
):
    held, bar = [], page.locator(".ballot")
    page.route("**/vote?*", lambda route: held.append(route), times=1)
    page.goto(f"{server.address}#vote")
    expect(bar).to_contain_text(f"voting as {VOTER}")
    expect(page.locator(".said", has_text="</script><script>window.ran")).to_be_visible()
    assert page.locator(".prose :is(script, img, a, style, [href], [src], [style])").count() == 0
    assert "alpha" not in page.locator("main").inner_html()
    on_the_right = BOLD if "first reply" in page.locator(".said").first.inner_text() else "alpha"
    for name in ("A is better", "B is better"):
        page.get_by_role("button", name=name).click()
        expect(bar).to_contain_text(f"Saving “{name}”")
        expect(bar.get_by_role("button", pressed=True)).to_have_text(name)
    expect(page.get_by_role("button", name="Skip")).to_be_disabled()
    wait_until(page, lambda: held)
    held[0].continue_()
    expect(bar).to_contain_text("You chose B is better. Stored.")
    expect(bar).to_contain_text(f"B was {on_the_right}")
    expect(page.get_by_role("button", name="A is better")).to_be_disabled()
    assert [vote[vote["winner"]] for vote in voted_on.sql("from votes")] == [on_the_right]
    expect_accessible(page)

    page.get_by_role("button", name="Take it back").click()
    expect(bar).to_contain_text("taken back, and counts as a skip")
    expect(bar).to_contain_text("0 votes so far")
    assert len(voted_on.sql("from votes")) == 0


def test_each_ballot_opens_at_the_turn_to_judge_with_a_true_count(page, database, serve, tmp_path):
    server = serve(mtjudge.connect(shutil.copy(database.path, tmp_path)), "--voter", VOTER)
    bar = page.locator(".ballot")
    page.set_viewport_size({"width": 390, "height": 500})
    page.goto(f"{server.address}#vote")
    expect(bar).to_contain_text("0 votes so far")
    shown = page.locator(".conversation").inner_text()
    page.reload()  # Another ballot would be a skip that nobody counts.
    expect(page.locator(".conversation")).to_have_text(shown, use_inner_text=True)

    page.route("**/vote?*", lambda route: route.fulfill(json={"error": "Disk full."}), times=2)
    for _ in range(2):
        page.get_by_role("button", name="Tie").click()
        expect(bar.locator(".warning")).to_have_text(["Note: Disk full."])
    expect(bar.get_by_role("button", pressed=True)).to_have_count(0)

    cast = 0
    while "Turn 1" in bar.inner_text():
        expect(page.get_by_role("heading", name="Which answer is better?")).to_be_in_viewport()
        page.evaluate("scrollTo(0, 10_000)")
        page.get_by_role("button", name="Tie").click()
        cast += 1
        expect(bar).to_contain_text(f"· {cast} vote")
        if cast == 1:
            page.get_by_role("link", name="What did the judge say?").click()
            expect(page.get_by_text(f"{VOTER}: tie")).to_be_visible()
            page.go_back()
            expect(bar).to_contain_text("You chose Tie.")
        page.get_by_role("button", name="Next pair").click()
        expect(page.get_by_role("button", name="Skip")).to_be_enabled()
        expect(bar).to_contain_text(f"· {cast} vote")
    expect(page.get_by_role("heading", name="User, turn 2")).to_be_in_viewport(ratio=1)
    expect(page.get_by_role("heading", name="User, turn 1")).not_to_be_in_viewport()
    expect_no_sideways_scrolling(page)
