// The leaderboard taken apart: by category, turn, opponent and price.

// A grid or a chart of more models than this cannot be read, and is slow to draw.
const MOST_DRAWN = 40;
const onlyTheFirst = (shown, all) => shown < all &&
  ` These are the first ${outOf(shown, all)} models: search, sort or choose to see others.`;

// Tables rather than pictures, so that each cell is a link with its figure written in it.
function heatCell(board, filters, text, basis, says, tone, strength) {
  const share = Math.round(55 * strength);
  const style = `background:color-mix(in srgb, var(--${tone}) ${share}%, #0000)`;
  const link = { href: evidenceHref(board, filters), title: says, style };
  return h("a", link, text, present([basis]).map((each) => [" ", h("small", each)]));
}

function categoriesSection(board, figures) {
  const { main } = board;
  const rows = board.within(figures.categories).filter((row) => main.of(row).value != null);
  const categories = distinct(rows.map((row) => row.category));
  if (categories.length < 2) return null;
  const found = new Map(rows.map((row) => [key(row.model, row.category), row]));
  const values = rows.map((row) => main.of(row).value);
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const cell = (category) => (model) => {
    const row = found.get(key(model, category));
    if (!row) return "–";
    const { value, low, high, basis } = main.of(row);
    return heatCell(board, { model, category, kind: main.kind }, main.format(value),
      [low != null && span(low, high, main.format), present(basis).map(whole).join("/")],
      `${model}, ${category}: ${inWords(main, row)}`,
      "accent", (value - least) / (most - least || 1));
  };
  return [
    note(`${main.name} in each category, above its 95% interval and the ${main.noun} that it `,
      "rests on. Categories are small, so their intervals are wide."),
    table("Categories", [
      ["Model", (model) => model, "name"],
      ...categories.map((category) => [h("span", category), cell(category), "heat"]),
    ], pickedNames(board.models)),
  ];
}

function turnsSection(board, figures) {
  const { main } = board;
  const rows = board.within(figures.turns).filter((row) => main.of(row).value != null);
  const turns = distinct(rows.map((row) => row.turn)).sort((a, b) => a - b);
  if (turns.length < 2) return null;
  const filters = (row) => ({ model: row.model, turn: row.turn, kind: main.kind });
  const point = (row) => ({
    name: row.model, says: inWords(main, row), href: evidenceHref(board, filters(row)),
    ...main.of(row),
  });
  const models = pickedNames(board.models);
  const drawn = models.slice(0, MOST_DRAWN);
  const series = turns.map((turn) => ({
    name: `Turn ${turn}`,
    points: rows.filter((row) => row.turn === turn && drawn.includes(row.model)).map(point),
  }));
  const change = signed(fixed(2));
  return [
    note(`${main.name} on each turn, with its 95% interval.`,
      onlyTheFirst(drawn.length, models.length)),
    dotChart(`${main.name} by turn`, drawn, series,
      { title: main.name, tickformat: main.tickformat }),
    folded("As a table", table("Turns", [
      ["Model", (row) => row.model, "name"],
      ["Turn", (row) => row.turn],
      [main.name, (row) => toEvidence(board, filters(row), inWords(main, row))],
      main === board.score && ["Against turn 1", (row) => row.paired > 0 &&
        `${change(row.change)} (${span(row.change_low, row.change_high, change)}), ` +
        `on ${counted(row.paired, "question")}`],
    ], picked(rows))),
  ];
}

function headToHeadSection(board, figures) {
  const ranked = board.played.map((row) => row.model);
  const known = new Set(ranked);
  const weighted = board.rows[0].headline === "weighted_win_rate";
  const met = new Map();
  for (const row of board.within(figures.head_to_head)) {
    if (!row.matches || !known.has(row.model) || !known.has(row.opponent)) continue;
    (met.get(row.model) ?? met.set(row.model, new Map()).get(row.model)).set(row.opponent, row);
  }
  if (!met.size) return null;
  const wanted = pickedNames(ranked).filter((model) => met.has(model));
  if (!wanted.length) return note("None of the picked models has played a match.");
  const figure = (row) => (weighted
    ? [row.weighted_win_rate, row.weighted_low, row.weighted_high]
    : [row.win_rate, row.ci_low, row.ci_high]);
  return [
    matchGrid(board, wanted, met, figure),
    oneAgainstEach(board, wanted, met, figure),
  ];
}

// `met` leads from a model and an opponent to their row, and `figure` from that to its interval.
function matchGrid(board, wanted, met, figure) {
  const models = wanted.slice(0, MOST_DRAWN);
  const isMet = (opponent) => models.some((model) => met.get(model).has(opponent));
  // Models that never met each other are shown against those that they did meet.
  const opponents = models.some(isMet) ? models
    : board.played.map((row) => row.model).filter(isMet).slice(0, MOST_DRAWN);
  const rows = present(models.map((model) => opponents.map((each) => met.get(model).get(each))));
  // Where every pair has as many matches, saying so once leaves room for dozens of models.
  const counts = distinct(rows.map((row) => row.matches));
  const isCrowded = opponents.length > 7;
  const isBare = isCrowded && counts.length === 1;
  const cell = (opponent) => (model) => {
    const row = met.get(model).get(opponent);
    if (!row) return model === opponent ? "" : "·";
    const [rate, low, high] = figure(row);
    const says = `${model} against ${opponent}: ${percent(rate)} (${span(low, high, percent)}); ` +
      `won ${row.wins}, tied ${row.ties}, lost ${row.losses} of ${row.wanted} asked for`;
    const text = decimals(100 * rate, 0) + (isCrowded ? "" : "%");
    const basis = [!isCrowded && low != null && span(low, high, percent), !isBare && whole(row.matches)];
    const link = heatCell(board, { model, opponent, kind: "match" }, text, basis, says,
      rate < 0.5 ? "second" : "accent", 2 * Math.abs(rate - 0.5));
    link.dataset.saved = present([
      percent(rate), low != null && span(low, high, percent), outOf(row.matches, row.wanted),
    ]).join("\n");
    return link;
  };
  return [
    note(`The ${board.rate.name.toLowerCase()} of each row against each column, in per cent, `,
      isBare ? `on ${whole(counts[0])} matches each. `
        : `above ${isCrowded ? "" : "its 95% interval and "}its number of matches. `,
      "A tie counts as half. A dot marks two that never met.",
      onlyTheFirst(models.length, wanted.length)),
    h(isCrowded ? ".crowded" : "div", table("Head to head", [
      ["Model", (model) => model, "name"],
      ...opponents.map((opponent) => [h("span", opponent), cell(opponent), "heat"]),
    ], models)),
  ];
}

function oneAgainstEach(board, wanted, met, figure) {
  const { versus } = route();
  const model = wanted.includes(versus) ? versus : wanted[0];
  const rows = present(board.played.map((row) => met.get(model).get(row.model)));
  return folded("One model against each opponent, with intervals",
    choice("Model", wanted, model, (name) => repick({ versus: name })),
    table(`${model} against each opponent`, [
      ["Opponent", (row) => row.opponent, "name"],
      [[board.rate.name, h("small", "95% interval")], (row) => {
        const [rate, low, high] = figure(row);
        const filters = { model, opponent: row.opponent, kind: "match" };
        return [toEvidence(board, filters, h("strong", percent(rate))),
          low != null && h("small", span(low, high, percent))];
      }],
      [["Matches", h("small", "won · tied · lost")], (row) => [coverage(row.matches, row.wanted),
        h("small", [row.wins, row.ties, row.losses].map(whole).join(" · "))]],
    ], rows));
}

function valueSection(board, figures) {
  const measure = board.graded.length ? board.score : board.rating;
  const own = new Map(board.rows.map((row) => [row.model, row]));
  const priced = board.within(figures.value)
    .filter((row) => own.has(row.model))
    .map((row) => ({ ...row, ...measure.of(own.get(row.model)), usd: row.usd_per_1000_answers }))
    .filter((point) => point.value != null)
    .sort((a, b) => a.usd - b.usd);
  if (priced.length < 2) return null;
  const listed = picked(priced);
  const points = priced.filter((point) => listed.includes(point));
  if (!points.length) return note("None of the picked models has a price.");
  const says = (point) => inWords(measure, own.get(point.model));
  const filters = (point) => ({ model: point.model, kind: measure.kind });
  const trace = (name, chosen, n) => ({
    type: "scatter", mode: n ? "markers+text" : "lines+markers+text", name, marker: marker(n),
    line: { dash: "dot", width: 1 }, hoverinfo: "text", cliponaxis: false,
    x: chosen.map((point) => point.usd), y: chosen.map((point) => point.value),
    error_y: errorBars(chosen, "value", marker(n).color),
    text: chosen.map((point) => (n && points.length > 12 ? "" : ` ${plain(point.model)} `)),
    textposition: chosen.map((point) => (point === points.at(-1) ? "top left" : "bottom right")),
    hovertext: chosen.map((point) => plain(`${point.model}: ${says(point)}`)),
    customdata: chosen.map((point) => evidenceHref(board, filters(point))),
  });
  const unpriced = board.models.length - priced.length;
  return [
    note("At live prices, with no cache. On the frontier, nothing cheaper is as good. ",
      unpriced > 0 && `Left out for want of a price or a result: ${counted(unpriced, "model")}.`),
    chart(`${measure.name} against cost`, 380, () => ({
      traces: [
        trace("On the frontier", points.filter((point) => point.on_frontier), 0),
        trace("Others", points.filter((point) => !point.on_frontier), 1),
      ],
      // A model that is free has no place on a logarithmic axis.
      x: { title: "USD for 1,000 answers", ...(points[0].usd > 0 && { type: "log", dtick: "D2" }),
        tickformat: "$~g" },
      y: { title: measure.name },
    })),
    folded("As a table", table("Cost", [
      ["Model", (point) => point.model, "name"],
      [measure.name, (point) => toEvidence(board, filters(point), says(point))],
      ["1,000 answers", (point) => dollars(point.usd)],
      ["Answers priced", (point) => whole(point.answers)],
      ["Frontier", (point) => (point.on_frontier ? "yes" : "no"), "text"],
    ], listed)),
  ];
}
