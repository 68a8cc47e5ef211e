// How far the judge can be trusted, and what another judge would change.

const isRater = (board, rater) => rater.replace(/ \((grades|votes)\)$/, "") === board.judge;
const withInterval = (value, row, format) =>
  [h("strong", format(value)), h("small", span(row.ci_low, row.ci_high, format))];

function positionAudit(board, rows) {
  const filters = (row) =>
    ({ category: row.category === "all" ? "" : row.category, kind: "match" });
  return [
    h("h3", "Position"),
    note("Each pair is judged in both orders, and counts as a tie where they differ. A fair but ",
      "noisy judge leans both ways alike, so read the bias: first less second."),
    table("Position bias", [
      ["Category", (row) => row.category, "name"],
      ["Bias", (row) => toEvidence(board, { ...filters(row), only: "flipped" },
        withInterval(row.bias, row, signed(percent)))],
      ["Consistent", (row) => toEvidence(board, filters(row), percent(row.consistent))],
      ["Leans first", (row) => percent(row.first)],
      ["Leans second", (row) => percent(row.second)],
      ["Matches", (row) => coverage(row.matches, row.matches + row.incomplete)],
    ], rows),
  ];
}

function lengthAudit(board, rows) {
  const kind = (row) => (row.basis === "grades" ? "grade" : "match");
  const format = (row) => signed(row.basis === "grades" ? fixed(2) : percent);
  return [
    h("h3", "Length"),
    note("What an answer twice as long gains, for the same model. It may also be better."),
    table("The effect of length", [
      ["On", (row) => (row.basis === "grades" ? "score" : "win rate"), "name"],
      ["Effect", (row) => withInterval(row.effect, row, format(row))],
      ["Results", (row) => toEvidence(board, { kind: kind(row) }, whole(row.results))],
      ["Questions", (row) => whole(row.questions)],
    ], rows),
  ];
}

function familyAudit(board, rows) {
  const format = (row) => (row.basis === "grades" ? fixed(2) : percent);
  return [
    h("h3", "Self-preference"),
    note(`How the judge rates its own family (${rows[0].family}), less how an outsider does: `,
      "the family's lead in grades, or its win rate against the other models."),
    table("Self-preference", [
      ["Rater", (row) => [row.judge, h("small", `against ${row.against}`)], "name"],
      ["Difference", (row) => withInterval(row.delta, row, signed(format(row)))],
      ["By the judge", (row) => format(row)(row.new_value)],
      ["By the other", (row) => format(row)(row.old_value)],
      ["Questions", (row) => whole(row.questions)],
    ], rows),
  ];
}

function agreementAudit(board, rows) {
  const id = (row) => key(row.rater_a, row.rater_b);
  const turns = distinct(rows.map((row) => row.turn)).sort((a, b) => a - b);
  const cell = (turn, ties) => (line) => {
    const row = rows.find((r) => id(r) === id(line) && r.turn === turn && r.ties === ties);
    return row ? [h("strong", percent(row.agreement)),
      h("small", `${outOf(row.agree, row.total)} · κ ${fixed(2)(row.kappa)}`)] : "–";
  };
  return [
    h("h3", "Agreement"),
    note("By chance, raters agree a third of the time with ties, and half the time without. ",
      toEvidence(board, { only: "disputed" }, "See where raters disagree"), "."),
    table("Agreement", [
      ["Raters", (row) => [row.rater_a, h("small", `with ${row.rater_b}`)], "name"],
      ...turns.flatMap((turn) => [true, false].map((ties) =>
        [[`Turn ${turn}`, h("small", ties ? "with ties" : "without ties")], cell(turn, ties)])),
    ], [...new Map(rows.map((row) => [id(row), row])).values()]),
  ];
}

function auditsSection(board, { audits }) {
  const layouts = {
    position: positionAudit, verbosity: lengthAudit, "self-preference": familyAudit,
    agreement: agreementAudit,
  };
  const concerns = (row) => row.bench === board.bench &&
    present([row.judge, row.rater_a, row.rater_b]).some((rater) => isRater(board, rater));
  const parts = present(Object.entries(layouts).map(([kind, layout]) => {
    const rows = audits[kind].filter(concerns);
    return rows.length > 0 && layout(board, rows);
  }));
  return parts.length ? parts : null;
}

function judgeDiff(rows) {
  const [first] = rows;
  const graded = first.basis === "grades";
  const format = graded ? fixed(2) : percent;
  const shift = signed(format);
  const from = { bench: first.bench, judge: first.new };
  const filters = (row) => ({ model: row.model, kind: graded ? "grade" : "match" });
  const swaps = rows.flatMap((row) => row.overtakes.map((o) => `${row.model} overtakes ${o}`));
  const points = rows.filter((row) => row.questions).map((row) => ({
    name: row.model, value: row.delta, low: row.ci_low, high: row.ci_high,
    says: `${shift(row.delta)}, on ${counted(row.questions, "question")}`,
    href: evidenceHref(from, filters(row)),
  }));
  const items = rows.flatMap((row) => row.differs_most);
  return [
    h("h3", `From ${first.old} to ${first.new}`),
    first.warnings.map((line) => warning(line)),
    h("p",
      first.warnings.length > 0 && "What follows holds only for the results that both have. ",
      graded && `${first.new} is ${first.leniency ?? "about as strict"}: ` +
        `${shift(first.mean_delta)} (${span(first.mean_low, first.mean_high, shift)}). `,
      swaps.length ? `${swaps.join("; ")}. ` : "No rank changes by more than chance would. ",
      `They agree on ${percent(first.agreement)} of ${whole(first.compared)} ${first.basis} `,
      `(κ\u00a0${fixed(2)(first.kappa)}).`),
    dotChart("Each model's shift", rows.map((row) => row.model), [{ name: "Shift", points }], {
      title: `Shift in ${graded ? "score" : "win rate"}, with its 95% interval`, zeroline: true,
      rangemode: "tozero", tickformat: graded ? "" : ".0%",
    }),
    folded("As a table", table("Shifts", [
      ["Model", (row) => row.model, "name"],
      ["Old", (row) => `${format(row.old_value)} (#${whole(row.old_rank)})`],
      ["New", (row) => `${format(row.new_value)} (#${whole(row.new_rank)})`],
      ["Shift", (row) => toEvidence(from, filters(row), withInterval(row.delta, row, shift))],
      ["Questions", (row) => whole(row.questions)],
    ], rows)),
    items.length > 0 && folded("Where they differ most", h("ul", items.map((item) => h("li",
      h("a", { href: caseHref({ ...from, ...item }) },
        `${present([item.model, item.opponent]).join(" against ")}, `,
        `question ${item.question_id}, turn ${item.turn}`),
      `: from ${format(item.old_value)} to ${format(item.new_value)}`)))),
  ];
}

function judgeDiffSection(board, figures) {
  // An earlier version of a judge has no board of its own, but its successor does.
  const diffs = figures.judge_diffs.filter(([first]) =>
    first.bench === board.bench && [first.old, first.new].includes(board.judge));
  return diffs.length ? diffs.map(judgeDiff) : null;
}
