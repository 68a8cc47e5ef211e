// The results behind a figure, as a list to filter.

const PAGE_SIZE = 50;
const KINDS = { grade: "Grades", match: "Matches", vote: "Votes", answer: "Failed answers" };
const ONLY = {
  failing: "Not passed", failed: "Failures", flipped: "Orders disagree",
  disputed: "Raters disagree",
};
const ORDERS = new Map([["worst", "the worst"], ["best", "the best"],
  ["telling", "the most telling"]]);

const unmetOf = (row) => row.unmet?.split("\x1f") ?? [];
const valuesOf = (question, column) => [question.meta?.[column] ?? ""].flat().map(String);

function passes(row, at) {
  const has = (model) => !model || row.model === model || row.opponent === model;
  const { question } = row;
  // A failed answer has no rater, and is missing from the figures of all of them.
  const isSought = row.kind === "answer" && (at.only === "failed" || at.kind === "answer");
  return (!at.judge || row.judge === at.judge || isSought) &&
    has(at.model) && has(at.opponent) &&
    (!at.kind || row.kind === at.kind) &&
    (!at.category || question.category === at.category) &&
    (!at.tag || question.tags.includes(at.tag)) &&
    (!at.day || question.day === at.day) &&
    (!at.column || valuesOf(question, at.column).includes(at.value ?? "")) &&
    (!at.criterion || unmetOf(row).includes(at.criterion)) &&
    (!at.turn || row.turn === Number(at.turn)) &&
    (!at.only || (at.only === "failing" ? row.passed === false : row[at.only] === true));
}

// A result with no score is neither good nor bad, so it comes last. A match has a side only for
// one model.
function inOrder(rows, order, model) {
  const worth = (row) => {
    if (row.kind === "grade") return row.share == null ? null : row.share - (row.passed === false);
    if (row.failed || !model) return null;
    return row.outcome === "tie" ? 0.5
      : Number((row.outcome === "model_a") === (row.model === model));
  };
  const sign = order === "worst" ? 1 : -1;
  const [known, rest] = [true, false].map((is) =>
    rows.filter((row) => (worth(row) != null) === is));
  return [...known.sort((a, b) => sign * (worth(a) - worth(b))), ...rest];
}

function filterBar(rows, at, benches, orders) {
  const questions = distinct(rows.map((row) => row.question));
  const values = (list, pick) => distinct(present(distinct(list.map(pick)))).sort(byName);
  const models = distinct([...values(rows, (row) => row.model),
    ...values(rows, (row) => row.opponent)]).sort(byName);
  // A value from a link is offered too, so that no filter works unseen.
  const filter = (label, name, options) => {
    const isOffered = !at[name] || options.some((each) => String([each].flat()[0]) === at[name]);
    const all = [["", "All"], ...options, ...(isOffered ? [] : [at[name]])];
    return all.length > 1 &&
      choice(label, all, at[name], (value) => go({ [name]: value, from: "" }));
  };
  const columns = values(questions, (each) => Object.keys(each.meta ?? {}));
  const cells = at.column && values(questions, (each) => valuesOf(each, at.column));
  const hasMarks = rows.some((row) => row.passed != null);
  return h(".filters",
    benches.length > 1 && choice("Bench", benches, at.bench, (bench) => {
      location.hash = href({ page: "evidence", bench });
    }),
    filter("Rater", "judge", values(rows, (row) => row.judge)),
    filter("Kind", "kind", values(rows, (row) => row.kind).map((kind) => [kind, KINDS[kind]])),
    filter("Model", "model", models),
    filter("Opponent", "opponent", rows.some((row) => row.opponent) ? models : []),
    filter("Category", "category", values(questions, (each) => each.category)),
    filter("Tag", "tag", values(questions, (each) => each.tags)),
    filter("Day", "day", values(questions, (each) => each.day)),
    filter("Column", "column", columns),
    cells && choice("Value", distinct([at.value ?? "", ...cells]).sort(byName)
      .map((each) => [each, each || "(blank)"]),
      at.value, (value) => go({ value, from: "" })),
    filter("Unmet criterion", "criterion", values(rows.filter((row) => row.unmet), unmetOf)),
    filter("Turn", "turn", values(rows, (row) => row.turn)),
    filter("Only", "only", Object.entries(ONLY).filter(([name]) => hasMarks || name !== "failing")),
    orders.length > 1 &&
      choice("First", orders.map((name) => [name, ORDERS.get(name).replace("t", "T")]), at.order,
      (order) => go({ order, from: "" })));
}

function resultLine(row, isKept, hasSamples) {
  const outcome = row.failed ? failureBadge(row.outcome)
    : row.kind === "grade" ? gradeBadge(row.outcome, row.share, row.passed)
    : badge(winnerOf(row.outcome, row), "good");
  const { category, openings, day } = row.question;
  return h("li", h("a.result", { href: caseHref(row) },
    h(".who", h("strong", present([row.model, row.opponent]).join(" against ")), outcome,
      row.flipped && badge("orders disagree"), row.disputed && badge("raters disagree"),
      !isKept && badge("transcript left out")),
    h(".opening", openings[row.turn - 1]),
    row.unmet && h(".opening.short", `Not met: ${unmetOf(row).join(" · ")}`),
    h("small", present([`question ${row.question_id}`, `turn ${row.turn}`,
      hasSamples && `sample ${row.sample}`, category, day,
      row.judge && `by ${row.judge}`]).join(" · "))));
}

function pageLinks(at, from, count) {
  const link = (start, text) => h("a.button", { href: href({ ...at, from: start }) }, text);
  return h(".buttons", from > 0 && link(Math.max(0, from - PAGE_SIZE), "Previous"),
    from + PAGE_SIZE < count && link(from + PAGE_SIZE, "Next"));
}

async function evidencePage(wanted, board) {
  const { rows: all, total } = await loadResults();
  const kept = served ? null : (await load("transcripts")).opinions;
  const isKept = (row) => served || caseKey(row) in kept;
  const at = { bench: board?.bench ?? all[0]?.bench, ...wanted };
  const onBench = all.filter((row) => row.bench === at.bench);
  const names = new Set(pickedNames(present(distinct(onBench.flatMap((row) =>
    [row.model, row.opponent])))));
  const passing = onBench.filter((row) => passes(row, at) &&
    (names.has(row.model) || names.has(row.opponent)));
  const hasWorst = at.model || passing.some((row) => row.kind === "grade");
  const orders = hasWorst ? [...ORDERS.keys()] : ["telling"];
  const order = orders.includes(at.order) ? at.order : orders[0];
  const readable = passing.filter(isKept);
  const telling = [...readable, ...passing.filter((row) => !isKept(row))];
  const rows = order === "telling" ? telling : inOrder(telling, order, at.model);
  const from = Math.max(0, Number(at.from) || 0);
  const hasSamples = onBench.some((row) => row.sample > 1);
  return [
    h("p.eyebrow", at.bench),
    h("h1", "Evidence"),
    filterBar(onBench, { ...at, order }, distinct(all.map((row) => row.bench)), orders),
    h("p.count", { role: "status" },
      `${counted(rows.length, "result")}, ${ORDERS.get(order)} first.`),
    readable.length < rows.length && warning(
      `To stay small, this file has the transcripts of ${whole(readable.length)} of them. It `,
      "keeps failures, disagreements and extremes first. ",
      h("code", "mtjudge serve"), " has all."),
    all.length < total && warning(`This file lists ${outOf(all.length, total)} stored results.`),
    h("ol.results", rows.slice(from, from + PAGE_SIZE)
      .map((row) => resultLine(row, isKept(row), hasSamples))),
    pageLinks(at, from, rows.length),
  ];
}
