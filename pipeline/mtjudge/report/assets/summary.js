// The first screen's cards: what stands out, what changed, what is missing, and what it cost.

const MOST_NAMED = 3;

const card = (title, answer, ...lines) =>
  h(".tile", h("small", title), h("b", answer), present(lines).map((line) => h("div", line)));
const phrase = (...parts) => h("span", parts);
const andMore = (count) => count > 0 && ` and ${whole(count)} more`;

const changeOf = (row) =>
  (row.delta == null ? "no result to pair with its earlier ones" : gainInWords(row));

// Sure drops come first, then sure gains, and then the largest of the rest.
function changedModels({ changed }) {
  const urgency = (row) => [false, true, null].indexOf(row.better);
  return changed.toSorted((a, b) => urgency(a) - urgency(b) || Math.abs(b.delta) - Math.abs(a.delta));
}

// A narrowed report lacks the earlier versions, so it cannot tell what is new.
const changesOf = (board, figures) =>
  (figures.narrowed ? null : board?.within(figures.run_changes)[0]);

function changesCard(board, figures, link) {
  const run = changesOf(board, figures);
  if (!run) return null;
  const { added, questions, questions_before } = run;
  const changed = changedModels(run);
  const count = (better) => changed.filter((row) => row.better === better).length;
  const parts = [[count(false), "worse"], [count(true), "better"], [added.length, "new"]]
    .filter(([number]) => number).map(([number, word]) => `${whole(number)} ${word}`);
  const best = distinct([...board.models.filter((name) => added.includes(name)), ...added]);
  return card(`Run ${run.run_id}, since run ${run.run_before}`,
    parts.join(", ") || (changed.length ? "No sure change" : "No new model or version"),
    changed.slice(0, 2).map((row) => phrase(h("strong", row.model), `: ${changeOf(row)}.`)),
    added.length > 0 &&
      phrase("New: ", best.slice(0, MOST_NAMED).join(", "), andMore(added.length - MOST_NAMED), "."),
    questions !== questions_before &&
      `It had ${counted(questions, "question")}, against ${whole(questions_before)}.`,
    changed.length > 0 && link("changes", "Every change"));
}

function changesSection(board, figures) {
  const run = changesOf(board, figures);
  if (!run?.changed.length) return null;
  const verdict = ({ better, delta }) => delta != null &&
    (better == null ? badge("too close") : badge(better ? "better" : "worse", better ? "good" : "bad"));
  return [
    note(`Each model that run ${run.run_id} changed or asked afresh, less what it was when last `,
      "run, paired by question. “Better” and “worse” allow for the number of models. To see where: ",
      "`mtjudge compare`."),
    table("Changes", [
      ["Model", (row) => row.model, "name"],
      ["In", (row) => (row.is_graded ? "score" : "win rate on shared opponents"), "text"],
      [["Change", h("small", "95% interval")],
        (row) => toEvidence(board, { model: row.model }, changeOf(row))],
      ["Verdict", verdict, "text"],
    ], picked(changedModels(run))),
  ];
}

function missingCard(board, { status, runs, about }, link) {
  const remarks = distinct(board?.rows.flatMap((row) => row.warnings) ?? []).length;
  const warned = remarks > 0 && link("leaderboard", `${counted(remarks, "warning")} on these figures`);
  const isLastRun = status.length > 0 && (!board || board.bench === runs[0].bench);
  if (isLastRun && sum(status, "missing")) {
    // What was never asked for follows from some other failure, which is the one to mend.
    const [worst] = failuresOf(status)
      .sort((a, b) => (a.status === "missing") - (b.status === "missing") || b.results - a.results);
    return card(`${about.running ? "Still to come in" : "Missing from"} run ${status[0].run_id}`,
      `${outOf(sum(status, "missing"), sum(status, "wanted"))} results`,
      worst && (worst.status !== "missing"
        ? phrase(h("strong", worst.name), ` (${worst.cause ?? worst.status}): `, withCode(worst.remedy))
        : !about.running && `The run ended as “${status[0].run_status}”. Run it again to go on.`),
      worst && link("failures", "Every failure and its remedy"), warned);
  }
  if (!board) return null;
  const short = board.rows.filter((row) => row.graded < row.expected ||
    row.matches < row.matches_expected || row.judged < row.judged_expected).map((row) => row.model);
  return card("Missing", short.length ? `Results of ${counted(short.length, "model")}` : "Nothing",
    short.length > 0 && phrase(short.slice(0, MOST_NAMED).join(", "), andMore(short.length - MOST_NAMED),
      ". Run or import them again to fill the gaps. ",
      toEvidence(board, { only: "failed" }, "What failed")),
    board.graded.length > 0 && `${
      outOf(sum(board.graded, "graded"), sum(board.graded, "expected"))} turns are graded.`,
    isLastRun && `Run ${status[0].run_id} has ${
      outOf(sum(status, "ok"), sum(status, "wanted"))} results.`,
    warned);
}

function costCard({ costs, status, narrowed }, link) {
  if (!costs.length) return null;
  const [spent, unpriced] = bill(costs).split(" + ");
  return card(narrowed ? "Spent on these" : "Spent in all", spent,
    `On ${counted(sum(costs, "calls"), "call")}${unpriced ? `, not counting ${unpriced}` : ""}.`,
    !narrowed && status.length > 0 && `Run ${status[0].run_id}: ${bill(status)}.`,
    link("spend", "Where it went"));
}

function failingCard({ bench }, { grid }, link) {
  const models = ofEachModel(grid?.rows.filter((row) => row.bench === bench) ?? []);
  return models.length > 0 && card("Rows that did not pass",
    outOf(sum(models, "failing"), sum(models, "total")), link("rows", "Which, and why"));
}

const cards = (board, figures, link) => h(".tiles",
  board && [checkpointCard, worstDayCard, failingCard].map((each) => each(board, figures, link)),
  changesCard(board, figures, link), missingCard(board, figures, link), costCard(figures, link));
