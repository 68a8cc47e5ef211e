// The results behind a figure, as a list to filter.

const PAGE_SIZE = 50;
const KINDS = { grade: "Grades", match: "Matches", vote: "Votes", answer: "Failed answers" };
const ONLY = { failed: "Failures", flipped: "Orders disagree", disputed: "Raters disagree" };

function passes(row, at) {
  const has = (model) => !model || row.model === model || row.opponent === model;
  // A failed answer has no rater, and is missing from the figures of all of them.
  const isSought = row.kind === "answer" && (at.only === "failed" || at.kind === "answer");
  return (!at.judge || row.judge === at.judge || isSought) &&
    has(at.model) && has(at.opponent) &&
    (!at.kind || row.kind === at.kind) &&
    (!at.category || row.question.category === at.category) &&
    (!at.turn || row.turn === Number(at.turn)) &&
    (!at.only || row[at.only] === true);
}

function filterBar(rows, at, benches) {
  const values = (pick) => present(distinct(rows.map(pick)))
    .sort((a, b) => String(a).localeCompare(String(b), "en", { numeric: true }));
  const models = distinct([...values((row) => row.model), ...values((row) => row.opponent)]).sort();
  const filter = (label, name, options) =>
    choice(label, [["", "All"], ...options], at[name], (value) => go({ [name]: value, from: "" }));
  return h(".filters",
    benches.length > 1 && choice("Bench", benches, at.bench, (bench) => {
      location.hash = href({ page: "evidence", bench });
    }),
    filter("Rater", "judge", values((row) => row.judge)),
    filter("Kind", "kind", values((row) => row.kind).map((kind) => [kind, KINDS[kind]])),
    filter("Model", "model", models),
    filter("Opponent", "opponent", models),
    filter("Category", "category", values((row) => row.question.category)),
    filter("Turn", "turn", values((row) => row.turn)),
    filter("Only", "only", Object.entries(ONLY)));
}

function resultLine(row, isKept) {
  const outcome = row.failed
    ? failureBadge(row.outcome)
    : badge(row.kind === "grade" ? `score ${row.outcome}` : winnerOf(row.outcome, row), "good");
  const { category, openings } = row.question;
  return h("li", h("a.result", { href: caseHref(row) },
    h(".who", h("strong", present([row.model, row.opponent]).join(" against ")), outcome,
      row.flipped && badge("orders disagree"), row.disputed && badge("raters disagree"),
      !isKept && badge("transcript left out")),
    h(".opening", openings[row.turn - 1]),
    h("small", present([`question ${row.question_id}`, `turn ${row.turn}`, category,
      row.judge && `by ${row.judge}`]).join(" · "))));
}

async function evidencePage(wanted, board) {
  const { rows: all, total } = await loadResults();
  const kept = served ? null : (await load("transcripts")).opinions;
  const isKept = (row) => served || caseKey(row) in kept;
  const at = { bench: board?.bench ?? all[0]?.bench, ...wanted };
  const onBench = all.filter((row) => row.bench === at.bench);
  const passing = onBench.filter((row) => passes(row, at));
  const readable = passing.filter(isKept);
  const rows = [...readable, ...passing.filter((row) => !isKept(row))];
  const from = Math.max(0, Number(at.from) || 0);
  const pageLink = (start, text) => h("a.button", { href: href({ ...at, from: start }) }, text);
  return [
    h("p.eyebrow", at.bench),
    h("h1", "Evidence"),
    filterBar(onBench, at, distinct(all.map((row) => row.bench))),
    h("p.count", { role: "status" }, `${counted(rows.length, "result")}, the most telling first.`),
    firstSampleNote(at.bench, present([at.model || null, at.opponent || null])),
    readable.length < rows.length && warning(
      `To stay small, this file has the transcripts of ${whole(readable.length)} of them. It `,
      "keeps failures, disagreements and extremes first. ",
      h("code", "mtjudge serve"), " has all."),
    all.length < total && warning(`This file lists ${outOf(all.length, total)} stored results.`),
    h("ol.results", rows.slice(from, from + PAGE_SIZE).map((row) => resultLine(row, isKept(row)))),
    h(".buttons",
      from > 0 && pageLink(Math.max(0, from - PAGE_SIZE), "Previous"),
      from + PAGE_SIZE < rows.length && pageLink(from + PAGE_SIZE, "Next")),
  ];
}
