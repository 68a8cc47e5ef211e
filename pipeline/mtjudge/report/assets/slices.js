// A system in use: by tag or column, over days and nights, and how long it takes.

const MOST_ROWS = 150;

// A figure with its interval, and then what it rests on.
const figureColumns = (measure, rowOf, linkOf) => [
  figureColumn(measure, linkOf, rowOf),
  [measure.noun.replace(/^./, (first) => first.toUpperCase()),
    (each) => coverage(...measure.of(rowOf(each)).basis)],
];

const passedColumn = (rows) => rows.some((row) => row.pass_rate != null) &&
  [["Passed", h("small", "95% interval")], (row) => [percent(row.pass_rate),
    row.pass_low != null && h("small", span(row.pass_low, row.pass_high, percent))]];

// A row with no figure comes last, since a failure is not a low score.
const lowestFirst = (measure, rows) => rows.toSorted((a, b) =>
  (measure.of(a).value ?? Number.MAX_VALUE) - (measure.of(b).value ?? Number.MAX_VALUE));

function slicesSection(board, figures) {
  const { main } = board;
  const all = board.within(figures.slices).filter((row) => main.of(row).basis.some(Boolean));
  if (!all.length) return null;
  const field = (row) => (row.column == null ? "tag" : `question.${row.column}`);
  // A column was asked for by name, so it comes before the tags.
  const ways = distinct(all.map(field)).sort((a, b) => (a === "tag") - (b === "tag"));
  const by = ways.find((way) => way === route().slice) ?? ways[0];
  const own = all.filter((row) => field(row) === by);
  const name = own[0].column ?? "tag";
  const kept = distinct(own.map((row) => row.value)).length;
  const models = pickedNames(board.models);
  const listed = models.slice(0, Math.floor(MOST_ROWS / kept));
  const rows = listed.flatMap((model) => own.filter((row) => row.model === model));
  const values = distinct(lowestFirst(main, rows).map((row) => row.value));
  const shown = values.flatMap((value) => rows.filter((row) => row.value === value));
  const link = ({ model, column, value }) => evidenceHref(board,
    { model, kind: main.kind, ...(column == null ? { tag: value } : { column, value }) });
  const hasModels = distinct(own.map((row) => row.model)).length > 1;
  return [
    ways.length > 1 && h(".settings", choice("Slice by",
      ways.map((way) => [way, way.replace("question.", "")]), by, (slice) => repick({ slice }))),
    note(`${main.name} for each ${name}, starting with the one that has the lowest. A small slice may be low by chance. `,
      kept < own[0].values && `These are the ${kept} commonest of ${whole(own[0].values)} values. `,
      listed.length < models.length &&
        `The table has ${outOf(listed.length, models.length)} models. Choose others to see theirs.`),
    shown.length > 0 && h(".sliced", table(`${main.name} by ${name}`, [
      [name, (row) => row.value ?? h("i", "(blank)"), "name"],
      hasModels && ["Model", (row) => row.model, "text"],
      ...figureColumns(main, (row) => row, link).toSpliced(1, 0, intervalColumn(main, shown)),
      passedColumn(shown),
    ], shown)),
  ];
}

const dayHref = (board, row) => row.value != null &&
  evidenceHref(board, { model: row.model, kind: "grade", day: row.value, order: "worst" });

function worstDay(board, figures) {
  const rows = picked(board.within(figures.days)).filter((row) => row.value && row.score != null);
  return distinct(rows.map((row) => row.value)).length > 1 && lowestFirst(board.score, rows)[0];
}

function worstDayCard(board, figures, link) {
  const worst = worstDay(board, figures);
  return worst && card("Worst day", worst.value,
    phrase(h("strong", worst.model), ` scored ${inWords(board.score, worst)}.`),
    phrase(h("a", { href: dayHref(board, worst) }, "Its worst conversations"), " · ",
      link("time", "Every day")));
}

// `point` gives a row's time and link. `level` may give a line's accepted score.
function timeLine(board, label, rows, point, x, level = () => null) {
  const scored = rows.filter((row) => row.score != null);
  const models = distinct(scored.map((row) => row.model));
  const series = models.slice(0, MOST_LINES).map((name) => ({
    name, points: scored.filter((row) => row.model === name)
      .map((row) => ({ ...board.score.of(row), says: inWords(board.score, row), ...point(row) }))
      .sort((a, b) => (a.x > b.x) - (a.x < b.x)),
  }));
  return series.length > 0 && [
    models.length > MOST_LINES &&
      note(`The chart has ${outOf(MOST_LINES, models.length)} models. Choose others to see theirs.`),
    lineChart(label, series, present(series.map(level)), { type: "date", ...x }, { title: "Score" }),
  ];
}

function daysPart(board, figures) {
  const worst = worstDay(board, figures);
  if (!worst) return null;
  const rows = picked(board.within(figures.days));
  const dated = rows.filter((row) => row.value);
  const days = dated.map((row) => Date.parse(row.value)).sort((a, b) => a - b);
  const apart = 864e5 * Math.ceil((days.at(-1) - days[0]) / 864e5 / (isNarrow() ? 4 : 10));
  return [
    h("p.finding", "The worst day was ", h("strong", worst.value),
      `, when ${worst.model} scored ${inWords(board.score, worst)}. `,
      h("a", { href: dayHref(board, worst) }, "Read its worst conversations"), "."),
    note("The score of each UTC day's conversations, with its 95% interval. Each day had other ",
      "users, and a quiet day may be low by chance. A day of one conversation has no interval."),
    timeLine(board, "Score by day", dated, (row) => ({ x: row.value, href: dayHref(board, row) }),
      { title: "Day", tickformat: "%-d %b<br>%Y", tick0: worst.value, dtick: apart }),
    folded("Days as a table", table("Days", [
      ["Day", (row) => row.value ?? "(none)", "name"],
      ["Model", (row) => row.model, "text"],
      ...figureColumns(board.score, (row) => row, (row) => dayHref(board, row)),
      passedColumn(rows),
    ], rows.toSorted((a, b) => byName(b.value ?? "", a.value ?? "")))),
  ];
}

function nightsPart(board, figures) {
  const rows = picked(board.within(figures.nights));
  if (!rows.length) return null;
  const link = (row) => row.is_latest && evidenceHref(board, { model: row.model, kind: "grade" });
  const accepted = (model) =>
    rows.find((row) => row.model === model && row.is_accepted && row.score != null);
  const models = distinct(rows.map((row) => row.model)).slice(0, MOST_LINES);
  const finding = (model) => {
    const [last, held] = [rows.findLast((row) => row.model === model), accepted(model)];
    return h("p.finding", h("strong", model), last.score == null
      ? ` has no score for ${moment(last.measured_at)}. `
      : ` last scored ${inWords(board.score, last)}. `,
    !held ? "None of these is accepted."
      : held === last ? "That is the accepted score."
      : ["The accepted score is ", h("strong", fixed(2)(held.score)),
        inWords(board.score, held).replace(/^[^ ,]+/, ""), "."]);
  };
  const level = ({ name }, n) => accepted(name) && {
    name: `${name}, accepted`, of: n,
    ...(models.length === 1 ? board.score.of(accepted(name)) : { value: accepted(name).score }),
  };
  return [
    models.map(finding),
    note("The score of each measurement, with its 95% interval. Whether a fall is beyond chance ",
      "is decided question by question, by `mtjudge gate` or `mtjudge compare`. ",
      "Only the latest has its conversations here."),
    timeLine(board, "Score by measurement", rows,
      (row) => ({ x: row.measured_at, href: link(row) }), { title: "Measured at (UTC)" }, level),
    folded("Measurements as a table", table("Measurements", [
      ["Results", (row) => row.label, "name"],
      ["Measured", (row) => moment(row.measured_at), "text"],
      ["Under", (row) => row.measurement, "text"],
      ...figureColumns(board.score, (row) => row, link),
      ["Accepted", (row) => row.is_accepted && badge("accepted", "good"), "text"],
    ], rows.toReversed())),
  ];
}

function timeSection(board, figures) {
  const parts = present([daysPart(board, figures), nightsPart(board, figures)]);
  return parts.length > 0 && parts;
}

function latencySection(board, figures) {
  const timed = figures.latency.map((row) => ({ ...row, model: row.name }));
  const own = new Set(board.rows.map((row) => row.model));
  const rows = [
    ...picked(timed.filter((row) => row.role !== "judge" && own.has(row.name))),
    ...timed.filter((row) => row.role === "judge" && row.name === board.judge),
  ];
  if (!rows.length) return null;
  const seconds = fixed(rows.some((row) => row.median < 0.1) ? 3 : 2);
  const longest = Math.max(...rows.map((row) => row.p95));
  const bar = (row) => h(".wait", { "aria-hidden": "true" },
    [row.p95, row.median].map((value) => h("i", { style: `width:${100 * value / (longest || 1)}%` })));
  return [
    note("How long each call took, on every bench, without waits for a rate limit. Half took less ",
      "than the median, and 19 in 20 less than the 95th percentile. Batched calls are left out."),
    table("Latency", [
      ["Name", (row) => [row.name, row.role === "judge" && [" ", badge("judge")]], "name"],
      [["Median", h("small", "seconds")], (row) => h("strong", seconds(row.median))],
      [["95th percentile", h("small", "seconds")], (row) => seconds(row.p95)],
      [h("span.unseen", "Chart"), bar, "bar"],
      ["Calls", (row) => whole(row.calls)],
    ], rows),
  ];
}
