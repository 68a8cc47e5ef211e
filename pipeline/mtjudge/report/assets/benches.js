// What only some benches have, and all the benches side by side.

const spaced = (figure) => figure.replace("lc_", "length-controlled ").replaceAll("_", " ");
const OWN_NAMES = { structflow: "CSR", agentbench: "overall", gaia: "accuracy" };
const ownKind = (of, figures) =>
  figures.own_figures.find((each) => each.bench === of.bench && each.judge === of.judge)?.kind;

// A column for each value of `field`, such as each ability, with its score and what that rests on.
function partColumns(board, rows, field, filter, format, heading) {
  const found = new Map(rows.map((row) => [key(row.model, row[field]), row]));
  return distinct(rows.map((row) => row[field])).sort(byName).map((part) => [
    [heading(part), h("small", "95% interval"), h("small", "graded")],
    ({ model }) => {
      const row = found.get(key(model, part));
      if (!row) return "–";
      return [
        toEvidence(board, { model, [filter]: part, kind: "grade" }, estimate(row.score, row, format)),
        h("small", coverage(row.graded, row.expected))];
    }]);
}

function abilitiesSection(board, figures) {
  const rows = board.within(figures.abilities).filter((row) => row.expected);
  return rows.length > 0 && [
    note("An ability's score is the mean of its tasks, and a dialogue scores as its worst turn ",
      "does."),
    table("Abilities", [
      ["Model", (row) => row.model, "name"],
      ...partColumns(board, rows, "ability", "tag", fixed(2), String),
    ], picked(board.graded)),
  ];
}

function ownFiguresSection(board, figures) {
  const kind = ownKind(board, figures);
  if (!kind) return null;
  const parts = (heading) => partColumns(board, board.within(figures.categories),
    "category", "category", percent, heading);
  const share = (name) => [name.toUpperCase(), (row) => percent(row[name])];
  const passed = (row) => row.passed != null && `${whole(row.passed)} passed`;
  const [meaning, columns] = {
    structflow: () => ["CSR is the mean over turns of the share of checks met, and ISR the share " +
      "of turns with every check met. WCSR is CSR with the checks on structure weighing double, " +
      "and DRFR the share of all checks met. All four rest on the same turns; only CSR has an " +
      "interval.", ["isr", "wcsr", "drfr"].map(share)],
    agentbench: () => ["AgentBench's overall figure is the mean of the rates for each kind of " +
      "task, so it can differ from the share of tasks passed.", parts(String)],
    gaia: () => ["GAIA's figure is the share of right answers, in all and at each level.",
      parts((level) => `Level ${level}`)],
  }[kind]();
  const name = OWN_NAMES[kind];
  return [
    note(meaning),
    table(`Own figures of ${board.bench}, judged by ${board.judge}`, [
      ["Model", (row) => row.model, "name"],
      [[name[0].toUpperCase() + name.slice(1), h("small", "95% interval")], (row) =>
        toEvidence(board, { model: row.model, kind: "grade" }, estimate(row.score, row, percent))],
      ...columns,
      ["Graded", (row) => [coverage(row.graded, row.expected), h("small", passed(row))]],
    ], picked(board.graded)),
  ];
}

function acrossColumn(column, figures) {
  const own = OWN_NAMES[ownKind(column, figures)];
  const isGraded = column.figure === "score";
  const cells = new Map(column.cells.map((cell) => [cell.model, cell]));
  const isShare = column.cells.every((cell) => cell.value <= 1);
  const format = own || !isGraded ? percent : fixed(isShare ? 3 : 2);
  const isSure = column.cells.filter((cell) => cell.tied_with_best).length === 1;
  const heading = [
    h("a", { href: href({ page: "overview", bench: column.bench, judge: column.judge }) },
      column.bench),
    h("small", `${own ?? spaced(column.figure)}, by ${column.judge}`)];
  return [heading, ({ model }) => {
    const cell = cells.get(model);
    if (!cell) return "–";
    const figure = estimate(cell.value, cell, format);
    // A row that stands in for another version has its results under that version's name.
    const filters = { model: cell.version, kind: isGraded ? "grade" : "match" };
    return h(cell.tied_with_best ? ".best" : "div",
      toEvidence(column, filters, figure),
      h("small", coverage(cell.counted, cell.expected)),
      cell.tied_with_best && h("small", isSure ? "best" : "could be best"));
  }];
}

function acrossSection(board, figures) {
  if (!figures.across) return null;
  const { columns, agreements, warnings, notes } = figures.across;
  const models = distinct(columns.flatMap((column) => column.cells.map((cell) => cell.model)));
  const title = (n) => [columns[n].bench, h("small", `by ${columns[n].judge}`)];
  const others = boardsOf(figures).filter((each) =>
    each.source === "judge" && ownKind(each, figures) && each.bench !== board.bench);
  return [
    note("Each bench's figure, its 95% interval and the results that it rests on. There is no ",
      "overall score, since the benches have different scales and measure different things. ",
      "“Could be best” allows for every pair of models, so on few questions it rules out few."),
    notes.map((line) => note(line)),
    h(".across", table("All benches", [
      ["Model", (row) => row.model, "name"],
      ...columns.map((column) => acrossColumn(column, figures)),
    ], picked(models.sort(byName).map((model) => ({ model }))))),
    warnings.length > 0 &&
      folded("Which leaders cannot be told apart", h("ul", warnings.map((line) => h("li", line)))),
    others.map((each) => folded(`The own figures of ${each.bench}, judged by ${each.judge}`,
      ownFiguresSection(each, figures))),
    agreements.length > 0 && [
      h("h3", "How far the rankings agree"),
      note("From −1 (reversed) to 1 (the same), over all the models that two benches share. ",
        "With few models, or close ones, it is mostly noise."),
      table("Agreement of rankings", [
        ["Bench", (row) => title(row.one), "name"],
        ["Against", (row) => title(row.other), "text"],
        ["Kendall's tau", (row) => signed(fixed(2))(row.tau)],
        ["Shared models", (row) => whole(row.shared)],
      ], agreements)],
  ];
}
