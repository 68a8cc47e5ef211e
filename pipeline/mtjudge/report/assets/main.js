// The frame around the pages, and the overview.

const POLL_SECONDS = 5;
const SECTIONS = [
  ["leaderboard", "Leaderboard", leaderboardSection],
  ["changes", "Changes", changesSection],
  ["own-figures", "Own figures", ownFiguresSection],
  ["abilities", "Abilities", abilitiesSection],
  ["curve", "Curve", curveSection],
  ["baseline", "Against the base", baselineSection],
  ["rows", "Rows and judges", gridSection],
  ["time", "Over time", timeSection],
  ["slices", "Slices", slicesSection],
  ["categories", "Categories", categoriesSection],
  ["turns", "Turns", turnsSection],
  ["head-to-head", "Head to head", headToHeadSection],
  ["value", "Value for money", valueSection],
  ["benches", "All benches", acrossSection],
  ["corrected", "Corrected by votes", correctedSection],
  ["style", "Style control", styleSection],
  ["latency", "Latency", latencySection],
  ["audits", "Audits", auditsSection],
  ["two-judges", "Two judges", judgeDiffSection],
];
const RECORDS = [
  ["qualification", "Qualification", qualificationSection],
  ["spend", "Spend", spendSection],
  ["failures", "Failures", failuresSection],
  ["definitions", "Definitions", definitionsSection],
];
const view = document.getElementById("view");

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

function overviewPage(at, board, boards) {
  const { figures } = loaded;
  const sections = [...(board ? SECTIONS : []), ...RECORDS]
    .map(([id, title, build]) => ({ id, title, body: build(board, figures) }))
    .filter((section) => section.body);
  const here = { ...at, bench: board?.bench, judge: board?.judge };
  const link = (id, text) => h("a", { href: href({ ...here, at: id }) }, text);
  const describe = (each) =>
    `${each.bench}, ${each.source === "votes" ? "voted on" : "judged"} by ${each.judge}` +
    (each.rows.some((row) => row.orders === "one") ? ", with matches in one order" : "");
  const pick = (n) => {
    location.hash = href({ page: "overview", bench: boards[n].bench, judge: boards[n].judge });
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
      cards(board, figures, link)),
    h(".toolbar", board && picker(at, board, figures),
      h("nav.sections", { "aria-label": "Sections" },
        sections.map(({ id, title }) => link(id, title)))),
    sections.map(({ id, title, body }) => h("section", { id, tabindex: -1 }, h("h2", title), body)),
  ];
}

const PAGES = new Map([
  ["overview", overviewPage], ["evidence", evidencePage], ["case", casePage], ["rows", gridPage],
  ...(served ? [["sql", queryPage], ["vote", votingPage]] : []),
]);

// A server takes long to make the figures, and these pages need none.
const WITHOUT_FIGURES = served ? ["sql", "vote", "case"] : [];

function drawFrame(at, board) {
  const { about, narrowed, rest_written } = loaded.figures ?? {};
  const tab = (page, text) => PAGES.has(page) && h("a", {
    href: href({ page, bench: board?.bench, judge: board?.judge }),
    "aria-current": (at.page === "case" ? "evidence" : at.page) === page && "page",
  }, text);
  patchChildren(document.getElementById("top"), [
    h("span.brand", "mtjudge", served && about?.running && badge("running", "good")),
    h("nav", { "aria-label": "Pages" }, tab("overview", "Overview"), tab("evidence", "Evidence"),
      tab("sql", "SQL"), tab("vote", "Vote"))]);
  document.title = present([board?.bench, "mtjudge"]).join(" · ");
  if (!about) return;
  const when = moment(rest_written ?? about.written) + (about.running ? ", during a run" : "");
  document.getElementById("foot").textContent = present([
    narrowed && `Narrowed to ${narrowed}`, `As of ${when}`, `mtjudge ${about.version}`]).join(" · ");
}

let latestShow = 0;
// The board whose overview is on the screen, if one is.
let overviewOf = null;

// `moved` says that this is a new view, and not the same one drawn again. `place` is where the
// reader was when last here, and `jump` says that a link was followed.
async function show({ moved = false, jump = false, place } = {}) {
  const [at, mine] = [route(), ++latestShow];
  let content, overview = null;
  try {
    const figures = WITHOUT_FIGURES.includes(at.page) ? loaded.figures
      : await load("figures", withoutLoneIntervals);
    const boards = figures ? boardsOf(figures) : [];
    const onBench = boards.filter((each) => each.bench === at.bench);
    const board = onBench.find((each) => each.judge === at.judge) ?? onBench[0] ?? boards[0];
    picks = {
      q: at.page === "sql" ? picks.q : at.q, models: at.models || undefined, sort: at.sort,
      ranked: board && ranking(board, figures, at.sort),
    };
    drawFrame(at, board ?? at);
    const build = PAGES.get(at.page) ?? overviewPage;
    content = present(await build(at, board, boards));
    if (build === overviewPage) overview = key(board?.bench, board?.judge);
    else if (["evidence", "rows"].includes(at.page) && isPicking()) {
      content.unshift(warning("A search or a choice of models is in force. ", showAll(at)));
    }
  } catch (error) {
    content = [h("h1", "This view cannot be shown"), h("p.warning", error.message)];
  }
  if (mine !== latestShow) return;
  const stays = overview != null && overview === overviewOf;
  overviewOf = overview;
  if (stays) patchView(view, content);
  else replaceView(content, moved);
  measureBar();
  if (place) returnTo(place);
  else if (moved && (jump || !stays)) arrive(at);
}

function replaceView(content, moved) {
  const [focused, place] = [view.contains(document.activeElement) && document.activeElement.id,
    placeNow()];
  dropCharts();
  view.replaceChildren(...content);
  (document.getElementById(focused) ?? view).focus({ preventScroll: true });
  if (!moved) returnTo(place);
}

function arrive({ at }) {
  const section = document.getElementById(at);
  if (!section) return scrollTo(0, 0);
  section.scrollIntoView();
  section.focus({ preventScroll: true });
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

let followed;

// A link to where the reader already is changes no address, and must still lead there.
addEventListener("click", (event) => {
  followed = event.target.closest("a[href^='#']")?.hash;
  if (followed !== location.hash || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  arrive(route());
});
addEventListener("hashchange", ({ oldURL }) => {
  const before = new URLSearchParams(new URL(oldURL).hash.split("?")[1]).get("at");
  const jump = followed === location.hash || before != route().at;
  show({ moved: true, jump, place: changeVisit() });
});
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  for (const each of allOf(".js-plotly-plot")) draw(each, each.describe());
});
show({ moved: true, place: changeVisit() })
  .then(() => served && setTimeout(poll, 1000 * POLL_SECONDS));
