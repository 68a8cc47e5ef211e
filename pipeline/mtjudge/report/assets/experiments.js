// An experiment: a curve over one setting, and every model against a base.

const MOST_DOTS = 40;
// More bands than this hide each other, so a further setting starts held at one value.
const CLEAR_LINES = 4;

// The figure that the leaderboard ranks by.
function rankedMeasure(board) {
  if (board.graded.length) return board.score;
  if (board.fitted.length) return board.controlled;
  return board.played[0]?.ranked_by === "rating" ? board.rating : board.rate;
}

// The models that have settings, best first.
function checkpointsOf(board, figures) {
  const settings = new Map(figures.settings.map((row) => [row.model, new Map(row.values)]));
  const measure = rankedMeasure(board);
  // The figures of groups that never met cannot be compared.
  if (measure !== board.score && board.played.some((row) => row.rating_group > 1)) return [];
  // Equals keep their order against the base, so that both sections name the same model.
  const gains = againstBase(board, figures).rows.map((row) => row.model);
  return board.rows.filter((row) => settings.has(row.model))
    .map((row) => ({ model: row.model, row, settings: settings.get(row.model), ...measure.of(row) }))
    .filter((point) => point.value != null)
    .sort((a, b) =>
      Math.round(1e9 * (b.value - a.value)) || gains.indexOf(a.model) - gains.indexOf(b.model));
}

function againstBase(board, figures) {
  const all = board.within(figures.against);
  const bases = distinct(all.map((row) => row.base));
  const base = bases.find((name) => name === route().base) ?? bases[0];
  return { bases, base, rows: all.filter((row) => row.base === base) };
}

const gainFormat = (row) => signed(row.is_graded || row.basis === "grades" ? fixed(2) : percent);
const verdictOf = ({ better }) => (better == null ? "undecided" : better ? "better" : "worse");

function gainInWords(row) {
  const format = gainFormat(row);
  const interval = bracketed(intervalOf(row.ci_low, row.ci_high, row.questions, format));
  return `${format(row.delta)}${interval}, on ${counted(row.questions, "question")}`;
}

function gainSentence(row) {
  if (row.delta == null) return `It shares no result with ${row.base}.`;
  const verb = { better: "beats", worse: "is worse than", undecided: "cannot be told from" };
  const isByLuck = row.better == null && row.ci_low * row.ci_high > 0;
  return ["It ", h("strong", `${verb[verdictOf(row)]} ${row.base}`),
    isByLuck && ", given how many models were tried", `: ${gainInWords(row)}.`];
}

const settingText = (value) =>
  (value === undefined ? "not set" : typeof value === "string" ? value : JSON.stringify(value));
// A number may be in quotes, to keep its leading zeros in a model's name.
const settingNumber = (value) =>
  (/^-?\d*\.?\d+(e[-+]?\d+)?$/i.test(settingText(value)) ? Number(value) : null);
const bySetting = (a, b) => Number(a) - Number(b) || byName(a, b);

// Each other setting is either held at one value or has a line for each.
function curveLayout(points, at) {
  const valuesOf = (name, among, read) => distinct(among.map((p) => read(p.settings.get(name))));
  const names = distinct(points.flatMap((point) => [...point.settings.keys()]));
  const count = (name) => present(valuesOf(name, points, settingNumber)).length;
  const numeric = names.filter((name) => count(name) > 1).sort((a, b) => count(b) - count(a));
  if (!numeric.length) return null;
  const along = numeric.find((name) => name === at.along) ?? numeric[0];
  const placed = points.filter((point) => settingNumber(point.settings.get(along)) != null);
  let lines = 1;
  const others = names.filter((name) => name !== along)
    .map((name) => ({ name, values: valuesOf(name, placed, settingText) }))
    .filter(({ values }) => values.length > 1)
    .map(({ name, values }) => {
      const asked = at[`hold.${name}`];
      const hasRoom = lines === 1 || lines * values.length <= CLEAR_LINES;
      // The first value is that of the best model, which the curve should pass through.
      const held = values.find((value) => `=${value}` === asked) ??
        (asked === "each" || hasRoom ? null : values[0]);
      if (held == null) lines *= values.length;
      return { name, values: values.sort(bySetting), held };
    });
  return { numeric, along, placed, others };
}

function curveSection(board, figures) {
  const all = checkpointsOf(board, figures);
  const layout = curveLayout(all, route());
  if (!layout) return null;
  const { numeric, along, placed, others } = layout;
  const measure = rankedMeasure(board);
  const { base, rows: gains } = againstBase(board, figures);
  const text = (point, name) => settingText(point.settings.get(name));
  const filters = (point) => ({ model: point.model, kind: measure.kind });
  const lineOf = (point) => others.filter(({ held }) => held == null)
    .map(({ name }) => `${name} = ${text(point, name)}`).join(", ") || measure.name;
  const wanted = new Set(picked(placed));
  const isHeld = (point) =>
    others.every(({ name, held }) => held == null || held === text(point, name));
  const shown = placed.filter((point) => wanted.has(point) && isHeld(point)).map((point) => ({
    ...point, x: settingNumber(point.settings.get(along)), line: lineOf(point),
    says: `${point.model}: ${inWords(measure, point.row)}`,
    href: evidenceHref(board, filters(point)),
  }));
  const lines = distinct(shown.map((point) => point.line));
  const inOrder = ({ points: [a] }, { points: [b] }) =>
    others.map(({ name }) => bySetting(text(a, name), text(b, name))).find(Boolean) ?? 0;
  const series = lines.slice(0, MOST_LINES).map((name) =>
    ({ name, points: shown.filter((point) => point.line === name).sort((a, b) => a.x - b.x) }))
    .sort(inOrder);
  const isTangled = distinct(shown.map((point) => key(point.line, point.x))).length < shown.length;
  const xs = distinct(shown.map((point) => point.x)).sort((a, b) => a - b);
  const baseRow = measure !== board.rate && measure !== board.controlled &&
    board.rows.find((row) => row.model === base && measure.of(row).value != null);
  const [best] = placed;
  const gain = gains.find((row) => row.model === best.model);
  const pick = (field) => (value) => repick({ [field]: value });
  return [
    h("p.finding", "The best checkpoint is ", toEvidence(board, filters(best), h("strong", best.model)),
      `, at ${along} = ${text(best, along)}: ${measure.name.toLowerCase()} ${inWords(measure, best.row)}. `,
      gain && gainSentence(gain)),
    h(".settings",
      numeric.length > 1 && choice("Along", numeric, along, pick("along")),
      others.map(({ name, values, held }) => choice(`Setting ${name}`,
        [["each", "A line for each"], ...values.map((value) => [`=${value}`, value])],
        held == null ? "each" : `=${held}`, pick(`hold.${name}`)))),
    note("Each point is one model, and each band its 95% interval. ",
      lines.length > MOST_LINES && `The chart has the best ${MOST_LINES} of ${lines.length} lines. `,
      isTangled && "Models that share a place are not joined: name what parts them with `--meta KEY`. ",
      placed.length < all.length &&
        `Left out for want of a number in ${along}: ${counted(all.length - placed.length, "model")}.`),
    shown.length === 0 ? note("None of the chosen models is on this curve.") : [
      lineChart(`${measure.name} against ${along}`, series,
        baseRow ? [{ name: base, ...measure.of(baseRow) }] : [],
        { title: plain(along), type: xs[0] > 0 && xs.at(-1) >= 100 * xs[0] ? "log" : "linear",
          ...(xs.length <= 8 && { tickvals: xs, ticktext: xs.map(String) }) },
        { title: measure.name, tickformat: measure.tickformat }),
      folded("As a table", table("Curve", [
        ["Model", (point) => point.model, "name"],
        ...[along, ...others.map(({ name }) => name)].map((name) => [name, (point) => text(point, name)]),
        ...figureColumns(measure, (point) => point.row, (point) => point.href),
      ], picked(shown))),
    ],
  ];
}

function checkpointCard(board, figures, link) {
  const [best] = curveLayout(checkpointsOf(board, figures), route())?.placed ?? [];
  if (!best) return null;
  const measure = rankedMeasure(board);
  const gain = againstBase(board, figures).rows.find((row) => row.model === best.model);
  return card("Best checkpoint", best.model,
    gain ? phrase(gainSentence(gain)) : `${measure.name} ${inWords(measure, best.row)}.`,
    phrase(link("curve", "The curve"), gain && [" · ", link("baseline", "All against the base")]));
}

function baselineSection(board, figures) {
  const { bases, base, rows: all } = againstBase(board, figures);
  const compared = all.filter((row) => row.delta != null);
  if (!compared.length) return null;
  const [best, rows] = [compared[0], picked(all)];
  const filters = (row) => (row.basis === "grades"
    ? { model: row.model, kind: "grade" }
    : { model: row.model, kind: "match", opponent: row.basis === "matches" ? base : null });
  const verdicts = ["better", "worse", "undecided"];
  const having = (among, verdict) => among.filter((row) => verdictOf(row) === verdict);
  // Points and win rates have no axis in common.
  const isGraded = best.basis === "grades";
  const drawn = rows.filter((row) => row.delta != null && (row.basis === "grades") === isGraded)
    .slice(0, MOST_DOTS);
  const series = verdicts.map((name) => ({ name, points: having(drawn, name).map((row) => ({
    name: row.model, value: row.delta, low: row.ci_low, high: row.ci_high,
    says: gainInWords(row), href: evidenceHref(board, filters(row)),
  })) }));
  const tied = compared.filter((row) => row !== best && row.tied_with_best).length;
  const tones = { better: "good", worse: "bad" };
  return [
    h("p.finding", h("strong", best.model), " comes first. ", gainSentence(best),
      tied > 0 && ` Allowing for every pair of models, it cannot be told from ${counted(tied, "other")}.`),
    bases.length > 1 &&
      h(".settings", choice("Base", bases, base, (name) => repick({ base: name }))),
    note(`Against ${base}, of ${whole(compared.length)} compared: `,
      verdicts.map((verdict) => `${whole(having(compared, verdict).length)} ${verdict}`).join(", "),
      ". Each is paired with it question by question. The verdict allows for their number, and the ",
      "95% intervals do not. The best of many owes some of its gain to luck. ",
      drawn.length < rows.length && `The chart has ${outOf(drawn.length, rows.length)}, and the table all.`),
    drawn.length > 0 && dotChart(`Each model less ${base}`, drawn.map((row) => row.model), series, {
      title: plain(`${isGraded ? "Score" : "Win rate"} less that of ${base}`), zeroline: true,
      rangemode: "tozero", tickformat: isGraded ? "~g" : ".0%",
    }),
    folded("As a table", table(`Against ${base}`, [
      ["Model", (row) => row.model, "name"],
      [["Difference", h("small", "95% interval")], (row) => [
        toEvidence(board, filters(row), h("strong", gainFormat(row)(row.delta))),
        row.ci_low != null && h("small", span(row.ci_low, row.ci_high, gainFormat(row)))]],
      ["Verdict", (row) =>
        (row.delta == null ? "nothing shared" : badge(verdictOf(row), tones[verdictOf(row)])), "text"],
      ["Adjusted p", ({ p_adjusted: p }) => (p != null && p < 0.001 ? "<0.001" : fixed(3)(p))],
      ["Against first", (row) => row !== best && row.tied_with_best != null &&
        (row.tied_with_best ? "too close" : "behind"), "text"],
      ["Paired on", (row) => row.basis, "text"],
      ["Questions", (row) => whole(row.questions)],
    ], rows)),
  ];
}
