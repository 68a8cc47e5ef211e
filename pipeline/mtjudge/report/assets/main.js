// The frame around the pages, and the overview.

const POLL_SECONDS = 5;
const SECTIONS = [
  ["leaderboard", "Leaderboard", leaderboardSection],
  ["categories", "Categories", categoriesSection],
  ["turns", "Turns", turnsSection],
  ["head-to-head", "Head to head", headToHeadSection],
  ["value", "Value for money", valueSection],
  ["audits", "Audits", auditsSection],
  ["two-judges", "Two judges", judgeDiffSection],
];
const RECORDS = [
  ["spend", "Spend", spendSection],
  ["failures", "Failures", failuresSection],
  ["definitions", "Definitions", definitionsSection],
];
const view = document.getElementById("view");

function tiles(board, { costs, status, runs, audits, narrowed }) {
  const tile = (label, value, detail) =>
    h(".tile", h("small", label), h("b", value), h("small", detail));
  const position = board?.within(audits.position).find((r) => r.category === "all");
  const isLastRun = status.length > 0 && (!board || board.bench === runs[0].bench);
  const [spent, unpriced] = bill(costs).split(" + ");
  return h(".tiles",
    board && tile("Models", whole(board.rows.length), `on ${board.bench}`),
    board?.graded.length > 0 && tile("Turns graded", whole(sum(board.graded, "graded")),
      `of ${whole(sum(board.graded, "expected"))} asked for`),
    position && tile("Same in both orders", percent(position.consistent),
      `of ${whole(position.matches)} matches`),
    isLastRun && tile(`Run ${status[0].run_id}`, status[0].run_status,
      `${outOf(sum(status, "ok"), sum(status, "wanted"))} results`),
    costs.length > 0 && tile(narrowed ? "Spent on these" : "Spent in all", spent,
      unpriced ? `and ${unpriced}` : `on ${counted(sum(costs, "calls"), "call")}`));
}

// In a large database only the last run's figures renew themselves.
function lastRunSection(figures) {
  const boards = boardsOf({ ...figures, results: figures.run_results });
  return h("section", { id: "last-run" },
    boards.map((board) => [
      h("h2", `Run ${figures.runs[0].run_id}: ${board.bench}, judged by ${board.judge}`),
      leaderboardSection(board)]),
    warning(`Below, only the run's progress and failures are as new. The rest is as of ${
      moment(figures.rest_written)}. Reload the page to renew it.`));
}

function overviewPage(_, board, boards) {
  const { figures } = loaded;
  const sections = [...(board ? SECTIONS : []), ...RECORDS]
    .map(([id, title, build]) => ({ id, title, body: build(board, figures) }))
    .filter((section) => section.body);
  const link = (to, at) => href({ page: "overview", bench: to?.bench, judge: to?.judge, at });
  const describe = (each) =>
    `${each.bench}, ${each.source === "votes" ? "voted on" : "judged"} by ${each.judge}`;
  const pick = (n) => {
    location.hash = link(boards[n]);
  };
  return [
    figures.run_results && lastRunSection(figures),
    figures.narrowed && warning(`This report is narrowed to ${figures.narrowed}. It holds nothing `,
      "of any other model: win rates, ratings and audits count only the results among these."),
    h(".hero",
      boards.length > 1
        ? choice("Showing", [...boards.map(describe).entries()], boards.indexOf(board), pick)
        : board && h("p.eyebrow", describe(board)),
      board ? headline(board) : h("h1", "Nothing is judged yet"),
      tiles(board, figures)),
    h("nav.sections", { "aria-label": "Sections" },
      sections.map(({ id, title }) => h("a", { href: link(board, id) }, title))),
    sections.map(({ id, title, body }) => h("section", { id, tabindex: -1 }, h("h2", title), body)),
  ];
}

const PAGES = new Map([
  ["overview", overviewPage], ["evidence", evidencePage], ["case", casePage],
  ...(served ? [["sql", queryPage], ["vote", votingPage]] : []),
]);

function drawFrame(at, board) {
  const { about, narrowed, rest_written } = loaded.figures;
  const tab = (page, text) => PAGES.has(page) && h("a", {
    href: href({ page, bench: board?.bench, judge: board?.judge }),
    "aria-current": (at.page === "case" ? "evidence" : at.page) === page && "page",
  }, text);
  document.getElementById("top").replaceChildren(
    h("span.brand", "mtjudge", served && about.running && badge("running", "good")),
    h("nav", { "aria-label": "Pages" }, tab("overview", "Overview"), tab("evidence", "Evidence"),
      tab("sql", "SQL"), tab("vote", "Vote")));
  const when = moment(rest_written ?? about.written) + (about.running ? ", during a run" : "");
  document.getElementById("foot").textContent = present([
    narrowed && `Narrowed to ${narrowed}`, `As of ${when}`, `mtjudge ${about.version}`]).join(" · ");
  document.title = present([board?.bench, "mtjudge"]).join(" · ");
}

let latestShow = 0;

// `moved` says that this is a new view, and not the same one drawn again.
async function show({ moved = false } = {}) {
  const [at, mine] = [route(), ++latestShow];
  let content;
  try {
    const boards = boardsOf(await load("figures", withoutLoneIntervals));
    const onBench = boards.filter((each) => each.bench === at.bench);
    const board = onBench.find((each) => each.judge === at.judge) ?? onBench[0] ?? boards[0];
    const q = at.page === "sql" ? picks.q : at.q;
    picks = { q, models: at.models || undefined, sort: at.sort, ranked: board?.models };
    drawFrame(at, board);
    content = await (PAGES.get(at.page) ?? overviewPage)(at, board, boards);
  } catch (error) {
    content = [h("h1", "This view cannot be shown"), h("p.warning", error.message)];
  }
  if (mine !== latestShow) return;
  const focused = view.contains(document.activeElement) && document.activeElement.id;
  const opened = [...view.querySelectorAll("details")].map((details) => details.open);
  const scrolled = history.state?.scrolled ?? (moved ? null : scrollY);
  dropCharts();
  view.replaceChildren(...present(content));
  if (!moved) view.querySelectorAll("details").forEach((each, n) => (each.open = opened[n]));
  const section = moved && at.at && document.getElementById(at.at);
  if (section && scrolled == null) section.scrollIntoView();
  else scrollTo(0, moved ? (scrolled ?? 0) : scrollY);
  (section || document.getElementById(focused) || view).focus({ preventScroll: true });
}

// New figures are drawn only on the overview, so that nothing moves under a reader or a voter.
async function poll() {
  if (!document.hidden && route().page === "overview") {
    const fresh = await ask("changes", { since: loaded.figures?.edition }).catch(() => ({}));
    if (fresh.edition) {
      Object.assign(loaded, { figures: withoutLoneIntervals(fresh), results: null });
      if (route().page === "overview") await show();
    }
  }
  setTimeout(poll, 1000 * POLL_SECONDS);
}

// Going back returns to the place on the page that a link was followed from.
view.addEventListener("click", (event) => {
  if (event.target.closest("a, .chart")) history.replaceState({ scrolled: scrollY }, "");
}, true);
history.scrollRestoration = "manual";
addEventListener("hashchange", () => show({ moved: true }));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  if (route().page === "overview") show();
});
show({ moved: true }).then(() => served && setTimeout(poll, 1000 * POLL_SECONDS));
