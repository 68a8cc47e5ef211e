// What was spent, what failed, and exactly what was run.

function spendSection(_, { costs, narrowed }) {
  if (!costs.length) return null;
  const scope = narrowed ? "For the results in this report" : "Over all runs and benches";
  return [
    note(`${scope}: ${bill(costs)}, for ${counted(sum(costs, "calls"), "call")}. `,
      "Costs are estimates unless the provider reports them."),
    table("Spend", [
      ["Name", (row) => [row.name ?? "Others", h("small", row.role ?? "hidden")], "name"],
      ["Cost", (row) => h("strong", bill([row]))],
      [h("span.unseen", "Chart"), (row) => row.cost_usd > 0 &&
        h(".share", { style: `width:${(100 * row.cost_usd) / costs[0].cost_usd}%` }), "bar"],
      ["Calls", (row) => whole(row.calls)],
      ["Tokens in", (row) => whole(row.input_tokens)],
      ["Tokens out", (row) => whole(row.output_tokens)],
    ], asPicked(costs)),
  ];
}

const failuresOf = (status) =>
  status.flatMap((row) => row.failures.map((each) => ({ ...row, ...each })));

// A judge's row belongs to no one model, so it stays whichever are picked.
const pickedCallers = (rows) => [
  ...picked(rows.filter((row) => row.role === "candidate").map((row) => ({ ...row, model: row.name }))),
  ...rows.filter((row) => row.role !== "candidate"),
];
const asPicked = (rows) => (isPicking() || picks.sort ? pickedCallers(rows) : rows);

function failuresSection(board, { status, runs }) {
  const failures = failuresOf(status);
  if (!failures.length) return null;
  const count = (row) => {
    const whose = row.role === "judge" ? { judge: row.name } : { model: row.name, kind: "answer" };
    const text = outOf(row.results, row.wanted);
    if (row.status === "missing") return text;
    return toEvidence({ bench: runs[0].bench }, { ...whose, only: "failed" }, text);
  };
  return [
    note(`What run ${status[0].run_id} wanted and does not have. No figure counts any of these. `,
      h("code", "mtjudge status"), " also shows the providers' messages."),
    table("Failures", [
      ["Name", (row) => [row.name, h("small", row.role)], "name"],
      ["Results", count],
      ["Status", (row) => [row.status, h("small", row.cause)], "text"],
      ["What to do", (row) => withCode(row.remedy), "sentence"],
    ], asPicked(failures)),
  ];
}

function definitionsSection(board, { definitions, runs, status }) {
  const entry = (row) => folded(
    [h("strong", row.label), " ", h("span.note", present([
      `${row.kind} version ${row.version}`, row.model, moment(row.created_at)]).join(" · "))],
    h("pre", row.definition));
  const used = { bench: [board?.bench], judge: [board?.judge] };
  const isUsed = (row) => used[row.kind]?.includes(row.label);
  const models = new Set(picked(board?.rows ?? []).map((row) => row.model));
  const isShown = (row) => row.kind === "model" && models.has(row.label);
  const group = (title, rows) =>
    rows.length > 0 && folded(`${title} (${rows.length})`, rows.map(entry));
  const state = (run) => (run.run_id === status[0]?.run_id ? status[0].run_status : run.status);
  if (!definitions.length) return null;
  return [
    note("Stored whole, and never changed. A bare name is the version last run."),
    definitions.filter(isUsed).map(entry),
    group("Models", definitions.filter(isShown)),
    group("Other definitions", definitions.filter((row) => !isUsed(row) && !isShown(row))),
    runs.length > 0 && folded(`Runs (${runs.length})`, table("Runs", [
      ["Run", (run) => run.run_id, "name"],
      ["Bench", (run) => run.bench, "text"],
      ["Questions", (run) => whole(run.questions)],
      ["Started", (run) => moment(run.started_at), "text"],
      ["Finished", (run) => moment(run.finished_at), "text"],
      ["Status", state, "text"],
      ["mtjudge", (run) => run.mtjudge_version, "text"],
    ], runs)),
  ];
}
