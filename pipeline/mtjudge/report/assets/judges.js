// How far the judge can be trusted, and what another judge would change.

const isRater = (board, rater) => rater.replace(/ \((grades|votes)\)$/, "") === board.judge;
// Over a single question an interval spans nearly the whole scale, so none is shown.
const intervalOf = (low, high, questions, format) =>
  low != null && questions !== 1 && span(low, high, format);
const estimate = (value, row, format) =>
  [h("strong", format(value)), h("small", intervalOf(row.ci_low, row.ci_high, row.questions, format))];
const bracketed = (text) => (text ? ` (${text})` : "");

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
        estimate(row.bias, row, signed(percent)))],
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
      ["Effect", (row) => estimate(row.effect, row, format(row))],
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
      "the family's lead in grades, or its win rate against the other models. The other's lead ",
      "is stretched by the spread: how many times as widely the judge's opinions vary. ",
      "If the family really leads, a fair judge can be flagged against a much noisier one."),
    table("Self-preference", [
      ["Rater", (row) => [row.judge, h("small", `against ${row.against}`)], "name"],
      ["Difference", (row) => estimate(row.delta, row, signed(format(row)))],
      ["Favours its own", (row) => (row.flagged ? badge("yes", "bad") : badge("not shown")), "text"],
      ["By the judge", (row) => format(row)(row.new_value)],
      ["By the other", (row) => format(row)(row.old_value)],
      ["Spread", (row) => fixed(2)(row.spread)],
      ["Questions", (row) => whole(row.questions)],
    ], rows),
  ];
}

function agreementAudit(board, rows) {
  const id = (row) => key(row.rater_a, row.rater_b);
  const raters = ["Raters", (row) => [row.rater_a,
    h("small", row.rater_a === row.rater_b ? "among themselves" : `with ${row.rater_b}`)], "name"];
  const share = (value, low, high, questions, agree, total) => [
    estimate(value, { ci_low: low, ci_high: high, questions }, percent),
    h("small", `${outOf(agree, total)}, on ${counted(questions, "question")}`)];
  const overall = (ties) => (line) => {
    const row = rows.find((each) => id(each) === id(line) && each.ties === ties);
    return row ? share(row.overall_agreement, row.overall_low, row.overall_high,
      row.overall_questions, row.overall_agree, row.overall_total) : "–";
  };
  const apart = rows[0].not_compared;
  return [
    h("h3", "Agreement on the winner"),
    note("How often two raters pick the same winner from two models' answers. Of two grades, the ",
      "higher is the winner. By chance, they agree a third of the time with ties, and half the ",
      "time without. ", toEvidence(board, { only: "disputed" }, "See where raters disagree"), "."),
    table("Agreement on the winner", [
      raters,
      ["Compares", (row) => distinct([row.kind_a, row.kind_b]).join(" with "), "text"],
      [["Same winner, ties counted", h("small", "95% interval")], overall(true)],
      [["Same winner, ties left out", h("small", "95% interval")], overall(false)],
    ], [...new Map(rows.map((row) => [id(row), row])).values()]),
    apart.length > 0 && note(`Not compared, since their rubrics differ: ${apart.join("; ")}.`),
    folded("By turn, with kappa", table("Agreement by turn", [
      raters,
      ["Turn", (row) => row.turn],
      ["Ties", (row) => (row.ties ? "counted" : "left out"), "text"],
      ["Same winner", (r) => share(r.agreement, r.ci_low, r.ci_high, r.questions, r.agree, r.total)],
      ["Kappa", (row) =>
        estimate(row.kappa, { ...row, ci_low: row.kappa_low, ci_high: row.kappa_high }, fixed(2))],
    ], rows)),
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

// The audit of agreement counts something else, so each figure says what it counts.
function judgesAgree(row) {
  const figure = (name, format) => format(row[name]) +
    bracketed(intervalOf(row[`${name}_low`], row[`${name}_high`], row.compared_questions, format));
  const [what, of] = row.basis === "grades"
    ? ["exactly the same grade to", "answers"] : ["the same verdict, ties counted, in", "matches"];
  return h("p",
    `They give ${what} ${figure("agreement", percent)} of ${whole(row.compared)} ${of}, on `,
    `${counted(row.compared_questions, "question")}. Kappa is ${figure("kappa", fixed(2))}. `,
    row.basis === "grades" && "Judges can differ on a grade and still pick the same winner.",
    !row.same_rubric && " Their rubrics differ, so this says nothing of how good either is.");
}

function judgeDiff(all) {
  const [[first], rows] = [all, picked(all)];
  const graded = first.basis === "grades";
  const format = graded ? fixed(2) : percent;
  const shift = signed(format);
  const from = { bench: first.bench, judge: first.new };
  const filters = (row) => ({ model: row.model, kind: graded ? "grade" : "match" });
  const swaps = all.flatMap((row) => row.overtakes.map((o) => `${row.model} overtakes ${o}`));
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
      graded && `${first.new} is ${first.leniency ?? "not shown to be harsher or kinder"}: ` +
        `${shift(first.mean_delta)} (${span(first.mean_low, first.mean_high, shift)}). `,
      swaps.length ? `${swaps.join("; ")}. ` : "No rank changes by more than chance would."),
    judgesAgree(first),
    rows.length > 0 && dotChart("Each model's shift", rows.map((row) => row.model), [{ name: "Shift", points }], {
      title: `Shift in ${graded ? "score" : "win rate"}, with its 95% interval`, zeroline: true,
      rangemode: "tozero", tickformat: graded ? "" : ".0%",
    }),
    folded("As a table", table("Shifts", [
      ["Model", (row) => row.model, "name"],
      ["Old", (row) => `${format(row.old_value)} (#${whole(row.old_rank)})`],
      ["New", (row) => `${format(row.new_value)} (#${whole(row.new_rank)})`],
      ["Shift", (row) => toEvidence(from, filters(row), estimate(row.delta, row, shift))],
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

function qualification({ rows, notes }) {
  const [{ set_name, consistent }] = rows;
  const wholeSet = rows.filter((row) => row.subset === "all");
  const against = rows.find((row) => row.against)?.against;
  const difference = (row) => row.against && [
    estimate(row.difference, { ci_low: row.difference_low, ci_high: row.difference_high },
      signed(percent)),
    h("small", `on ${whole(row.compared)} that both judged`)];
  const columns = (bySubset) => [
    ["Judge", (row) => row.judge, "name"],
    bySubset && ["Subset", (row) => row.subset, "text"],
    [["Accuracy", h("small", "95% interval")], (row) => estimate(row.accuracy, row, percent)],
    against && [[`Lead over ${against}`, h("small", "95% interval")], (row) => difference(row) ?? "–"],
    ["Judged", (row) => coverage(row.judged, row.expected)],
    consistent != null && ["Same in both orders", (row) => percent(row.consistent)],
    ["Unread", (row) => [percent(row.unread), h("small", outOf(row.unread_replies, row.replies))]],
    ["Cost", (row) => (row.cost_usd == null ? "price unknown" : dollars(row.cost_usd))],
  ];
  return [
    h("h3", `On ${set_name}`),
    note(notes.join(" "), wholeSet.some((row) => row.unread) && " An unread reply is not right."),
    table(`Qualification on ${set_name}`, columns(false), wholeSet),
    rows.length > 2 * wholeSet.length && folded("By subset", table(`Subsets of ${set_name}`,
      columns(true), rows.filter((row) => row.subset !== "all"))),
  ];
}

// A judge is often qualified before it has judged anything, so this needs no board.
const qualificationSection = (_, { qualifications }) =>
  qualifications.length > 0 && qualifications.map(qualification);
