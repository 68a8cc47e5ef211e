// Rows against the judges that have a pass mark.

const ROWS_IN_OVERVIEW = 10;

function rateCell({ passed, graded, expected, rate, low, high, questions }, link) {
  const interval = questions > 1 && low != null ? `${span(low, high, percent)} ` : "";
  const missing = expected > graded ? `, ${whole(expected - graded)} missing` : "";
  return [h("a", { href: link }, h("strong", percent(rate))),
    h("small", interval), h("small", `${whole(passed)} of ${whole(graded)}${missing}`)];
}

function passRates(bench, rows, judges) {
  const of = (model, judge) =>
    rows.find((row) => row.model === model && (!judge || row.judge === judge));
  const cell = (judge, prefix) => (model) => {
    const row = judge ? of(model, judge)
      : rows.find((each) => each.model === model && each.all_expected);
    if (!row) return "–";
    const field = (name) => row[prefix + name];
    return rateCell({
      passed: field("passed"), graded: field("graded"), expected: field("expected"),
      questions: field("questions"), rate: field("pass_rate"),
      low: field("pass_low"), high: field("pass_high"),
    }, evidenceHref({ bench, judge }, { model, kind: "grade" }));
  };
  return table("Pass rates", [
    ["Model", (model) => model, "name"],
    judges.length > 1 && ["All judges", cell(null, "all_")],
    ...judges.map((judge) => [judge, cell(judge, "")]),
  ], pickedNames(distinct(rows.map((row) => row.model))));
}

function criterionRates(bench, rows) {
  const cell = (row) => {
    const criterion = row.passed < row.graded ? row.criterion : "";
    return rateCell({ ...row, rate: row.pass_rate, low: row.ci_low, high: row.ci_high },
      evidenceHref(row, { model: row.model, criterion }));
  };
  const shown = (some) => table("Criteria", [
    ["Criterion", (row) => row.criterion, "asks"],
    ["Judge", (row) => row.judge, "text"], ["Model", (row) => row.model, "text"], ["Met", cell],
  ], some);
  const all = picked(rows.filter((row) => row.bench === bench)
    .sort((a, b) => a.pass_rate - b.pass_rate));
  const rest = all.slice(ROWS_IN_OVERVIEW);
  return all.length > 0 &&
    [h("h3", "Each criterion, the least met first"), shown(all.slice(0, ROWS_IN_OVERVIEW)),
    rest.length > 0 && folded(`${whole(rest.length)} more`, shown(rest))];
}

function rowsTable(rows, all) {
  const judges = distinct(all.flatMap((row) => row.cells.map((cell) => cell.judge)));
  const varies = (field) => all.some((row) => row[field] !== all[0][field]);
  // On a scale that ends at 1, a score of 0 or 1 says no more than its badge.
  const upToOne = new Set(loaded.figures.results
    .filter((row) => row.bench === all[0].bench && row.scale_max === 1).map((row) => row.judge));
  const mark = (judge) => (row) => {
    const cell = row.cells.find((each) => each.judge === judge);
    if (!cell) return h("small", "not asked");
    if (cell.passed == null) return badge("no grade", "bad");
    return h("a", { href: caseHref({ ...row, judge }) },
      cell.passed ? badge("passed") : badge("▼ not passed", "low"),
      cell.unmet ? h("small", `Not met: ${cell.unmet.join(" · ")}`)
        : !(upToOne.has(judge) && [0, 1].includes(cell.score)) &&
          h("small", `score ${Number(cell.score.toFixed(2))}`));
  };
  const asks = (row) =>
    [h("a", { href: caseHref(row) }, row.opening || `Question ${row.question_id}`),
    h("small", present([varies("model") && row.model, `question ${row.question_id}`,
      varies("turn") && `turn ${row.turn}`, varies("sample") && `sample ${row.sample}`])
        .join(" · "))];
  return table("Rows against judges",
    [["Row", asks, "asks"], ...judges.map((judge) => [judge, mark(judge), "mark"])], rows);
}

const gridRows = (bench, { grid }) => picked(grid?.rows.filter((row) => row.bench === bench) ?? []);
const ofEachModel = (rows) => [...new Map(rows.map((row) => [row.model, row])).values()];

function failingCount(bench, rows) {
  const [failing, total] = ["failing", "total"].map((field) => sum(ofEachModel(rows), field));
  return [`${whole(failing)} of ${counted(total, "row")} did not pass every judge that graded them. `,
    failing > 0 && toEvidence({ bench }, { only: "failing" }, "List each grade that did not pass")];
}

function gridSection({ bench }, figures) {
  const rows = gridRows(bench, figures);
  if (!rows.length) return null;
  const judges = distinct(rows.flatMap((row) => row.cells.map((cell) => cell.judge)));
  const models = new Set(rows.map((row) => row.model));
  const rates = figures.results.filter((row) =>
    row.bench === bench && judges.includes(row.judge) && models.has(row.model) && row.expected);
  return h(".grid",
    note("The share that passed each judge, with its 95% interval. A missing grade neither passes nor fails."),
    passRates(bench, rates, judges),
    criterionRates(bench, figures.grid.criteria),
    h("h3", "The rows, failing ones first"),
    note(failingCount(bench, rows)),
    rowsTable(rows.slice(0, ROWS_IN_OVERVIEW), rows),
    rows.length > ROWS_IN_OVERVIEW &&
      h("p", h("a", { href: href({ page: "rows", bench }) }, "More rows")));
}

function gridPage(at, board) {
  const rows = gridRows(board?.bench, loaded.figures);
  const from = Math.max(0, Number(at.from) || 0);
  const total = sum(ofEachModel(rows), "total");
  return [
    h("p.eyebrow", board?.bench),
    h("h1", "Rows against judges"),
    rows.length ? h("section.grid",
      note(failingCount(board.bench, rows)),
      rows.length < total && warning(`This grid has the first ${outOf(rows.length, total)} rows. `,
        "The evidence lists the rest."),
      rowsTable(rows.slice(from, from + PAGE_SIZE), rows),
      pageLinks(at, from, rows.length)) : note("No row here has a judge with a pass mark."),
  ];
}
