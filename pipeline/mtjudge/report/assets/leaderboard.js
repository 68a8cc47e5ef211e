// A board is what one judge, or one group of voters, says of one bench.

function measures(first) {
  const measure = (name, kind, format, [value, low, high], basis, more) => ({
    name, kind, format, ...more,
    of: (row) => ({ value: row[value], low: row[low], high: row[high], basis: basis(row) }),
  });
  const voted = first.source === "votes";
  const [kind, noun] = voted ? ["vote", "votes"] : ["match", "matches"];
  const played = (row) => [row.matches, row.matches_expected];
  const weighted = first.headline === "weighted_win_rate";
  return {
    score: measure("Score", "grade", fixed(2), ["score", "ci_low", "ci_high"],
      (row) => [row.graded, row.expected], { noun: "turns" }),
    rate: measure(weighted ? "Weighted win rate" : "Win rate", kind, percent,
      weighted
        ? ["weighted_win_rate", "weighted_low", "weighted_high"]
        : ["win_rate", "win_rate_low", "win_rate_high"],
      played, { noun, tickformat: ".0%" }),
    controlled: measure("Length-controlled win rate", kind, percent,
      ["lc_win_rate", "lc_low", "lc_high"],
      (row) => [row.judged, row.judged_expected], { noun: "instructions" }),
    rating: measure("Rating", kind, fixed(0), ["rating", "rating_low", "rating_high"],
      (row) => [row.rated_matches], { noun }),
  };
}

function inWords(measure, row) {
  const { value, low, high, basis } = measure.of(row);
  const interval = low == null ? "" : ` (${span(low, high, measure.format)})`;
  return `${measure.format(value)}${interval}, on ${outOf(...basis)} ${measure.noun}`;
}

function boardsOf(figures) {
  const id = (row) => key(row.bench, row.judge);
  const boards = distinct(figures.results.map(id)).map((own) => {
    const within = (rows) => rows.filter((row) => id(row) === own);
    const rows = within(figures.results);
    const { bench, judge, source } = rows[0];
    const graded = rows.filter((row) => row.expected);
    const place = (row) => (row.rank == null ? 1e9 : row.rating_group * 1e5 + row.rank);
    const played = rows.filter((row) => row.opponents).sort((a, b) => place(a) - place(b));
    const fitted = rows.filter((row) => row.judged_expected)
      .sort((a, b) => b.lc_win_rate - a.lc_win_rate);
    const all = measures(rows[0]);
    const main = graded.length ? all.score : all.rate;
    const models = (graded.length ? graded : played).map((row) => row.model);
    return { bench, judge, source, within, rows, graded, played, fitted, main, models, ...all };
  });
  // What was run last comes first, then judges before voters, then the larger.
  const latest = (board) =>
    board.bench === figures.runs[0]?.bench && figures.status.some((r) => r.name === board.judge);
  const isJudged = (board) => board.source === "judge";
  return boards.sort((a, b) =>
    latest(b) - latest(a) || isJudged(b) - isJudged(a) || b.rows.length - a.rows.length);
}

// Round values from `least` to `most`, about four of them.
function ticks(least, most) {
  const unit = 10 ** Math.floor(Math.log10((most - least) / 5));
  const step = unit * [1, 2, 5, 10].find((times) => (most - least) / (unit * times) <= 5);
  const first = Math.ceil(least / step - 1e-9);
  const count = Math.floor(most / step + 1e-9) - first + 1;
  return most > least ? Array.from({ length: count }, (_, n) => (first + n) * step) : [least];
}

function intervalColumn(measure, rows) {
  const ends = present(rows.map(measure.of).map((at) => [at.low, at.value, at.high]));
  const [least, most] = [Math.min(...ends), Math.max(...ends)];
  const along = (value) => (100 * (value - least)) / (most - least || 1);
  const marks = ends.length ? ticks(least, most) : [];
  const left = (value) => ({ style: `left:${along(value)}%` });
  const shorter = (text) => text.replace(/\.0+(?!\d)/, "");
  const isWhole = marks.every((mark) => !shorter(measure.format(mark)).includes("."));
  const label = (value) => (isWhole ? shorter(measure.format(value)) : measure.format(value));
  const bar = (row) => {
    const { value, low, high } = measure.of(row);
    return value != null && h(".interval", { "aria-hidden": "true" },
      marks.map((mark) => h("s", left(mark))),
      low != null && h("i", { style: `left:${along(low)}%;right:${100 - along(high)}%` }),
      h("b", left(value)));
  };
  const axis = h(".axis", { "aria-hidden": "true" },
    marks.map((mark) => h("span", left(mark), label(mark))));
  return [[h("span.unseen", "Chart"), axis], bar, "bar"];
}

// A figure with its interval. `linkOf` may give the address of its results.
function figureColumn(measure, linkOf = () => null, rowOf = (row) => row) {
  return [[measure.name, h("small", "95% interval")], (each) => {
    const { value, low, high } = measure.of(rowOf(each));
    const text = h("strong", measure.format(value));
    return [linkOf(each) ? h("a", { href: linkOf(each) }, text) : text,
      low != null && h("small", span(low, high, measure.format))];
  }];
}

const measureColumn = (board, measure) =>
  figureColumn(measure, ({ model }) => evidenceHref(board, { model, kind: measure.kind }));

function coverage(got, wanted) {
  return got < wanted ? h("span.short", outOf(got, wanted)) : outOf(got, wanted);
}

const rankRange = (...ends) => distinct(ends).map(whole).join(" to ");

// Once rows are picked or sorted, the next in rank need not be the next in sight, so it is named.
function againstNext(rows, field) {
  return rows.length > 1 && ["Against next", (row) => row[field] != null && [
    row[field] ? badge("ahead", "good") : badge("too close"),
    (isPicking() || picks.sort) && h("small", rows[rows.indexOf(row) + 1]?.model),
  ], "text"];
}

function scoreTable(board) {
  const rows = board.graded;
  const rank = (row) => row.score != null && 1 + rows.filter((r) => r.score > row.score).length;
  const { scale_min, scale_max, headline } = rows[0];
  const isRepeated = rows.some((row) => row.samples > 1);
  return [
    h("h3", `Scores, from ${scale_min} to ${scale_max}`),
    table("Scores", [
      ["#", rank, "rank"],
      ["Model", (row) => row.model, "name"],
      measureColumn(board, board.score),
      intervalColumn(board.score, rows),
      rows.length > 1 &&
        ["Rank could be", (row) => rankRange(row.score_rank_best, row.score_rank_worst)],
      isRepeated && ["Samples", (row) => whole(row.samples)],
      isRepeated && ["Noise", (row) => fixed(2)(row.noise)],
      ["Turns graded", (row) => coverage(row.graded, row.expected)],
      headline === "worst-turn" && ["Whole dialogues", (row) => whole(row.questions)],
      rows.some((row) => row.truncated) && ["Cut off", (row) => whole(row.truncated)],
      againstNext(rows, "score_ahead_of_next"),
    ], picked(rows)),
  ];
}

function pairwiseTable(board) {
  const rows = board.played;
  const weighted = rows[0].headline === "weighted_win_rate";
  const main = rows[0].ranked_by === "rating" && !weighted ? board.rating : board.rate;
  const pooled = weighted && rows.some((r) => r.opponents > 1);
  const count = board.source === "votes" ? "Votes" : "Matches";
  return [
    h("h3", board.source === "votes" ? "Votes on pairs" : "Pairwise"),
    table("Pairwise ranking", [
      ["#", (row) => whole(row.rank), "rank"],
      ["Model", (row) => row.model, "name"],
      measureColumn(board, main),
      intervalColumn(main, rows),
      measureColumn(board, main === board.rate ? board.rating : board.rate),
      rows.some((row) => row.rating_group > 1) && ["Group", (row) => whole(row.rating_group)],
      ["Rank could be", (row) => rankRange(row.rank_best, row.rank_worst)],
      [[count, h("small", "won · tied · lost")], (row) => [
        coverage(row.matches, row.matches_expected),
        h("small", [row.wins, row.ties, row.losses].map(whole).join(" · "))]],
      againstNext(rows, "rating_ahead_of_next"),
    ], picked(rows)),
    pooled && note("A line with several opponents pools them, so it is no score against a ",
      "baseline. A baseline's own score is 50%."),
  ];
}

function controlledTable(board) {
  return [
    h("h3", "Against the baseline"),
    table("Win rates against the baseline", [
      ["Model", (row) => row.model, "name"],
      figureColumn(board.controlled),
      intervalColumn(board.controlled, board.fitted),
      figureColumn(board.rate),
      ["Judged", (row) => coverage(row.judged, row.judged_expected)],
    ], picked(board.fitted)),
  ];
}

function leaderboardSection(board) {
  const remarks = distinct(present([board.rows.map((row) => row.warnings), board.rows[0].caveat]));
  return [
    note("Every figure leads to its conversations. Intervals are clustered by question.",
      board.rows.length > 1 && " “Ahead” means that the paired lead over the next model is sure.",
      isPicking() && " Ranks and figures are still those among all the models."),
    remarks.map((line) => warning(line)),
    board.rows[0].notes.map((line) => note(line)),
    board.graded.length > 0 && scoreTable(board),
    board.played.length > 0 && pairwiseTable(board),
    board.fitted.length > 0 && controlledTable(board),
  ];
}

// The answer to "who won, and how sure is that?"
function headline(board) {
  const byScore = board.graded.length > 0;
  const [best, next] = byScore ? board.graded : [...board.played, ...board.fitted];
  const rate = best?.judged_expected ? board.controlled : board.rate;
  const measure = byScore ? board.score : best?.ranked_by === "rating" ? board.rating : rate;
  if (!best || measure.of(best).value == null) return [h("h1", "Nothing is judged yet")];
  if (!byScore && board.played.some((row) => row.rating_group > 1)) {
    return [h("h1", "No single leader"), h("p.lead", "Some groups of models never met.")];
  }
  const ahead = byScore ? best.score_ahead_of_next : best.rating_ahead_of_next;
  const name = (row) => h("em", row.model);
  const title = ahead === false
    ? [name(best), " and ", name(next), " are too close to call"]
    : [name(best), ahead ? " leads"
      : next ? " comes first" : ` scores ${measure.format(measure.of(best).value)}`];
  const line = (row) => `${row.model}: ${measure.name.toLowerCase()} ${inWords(measure, row)}.`;
  const others = (byScore ? board.graded : board.played).slice(2)
    .filter((row) => (byScore ? row.score_rank_best : row.rank_best) === 1).length;
  return [
    h("h1", title),
    present([best, next]).map((row) => h("p.lead", line(row))),
    ahead && h("p.lead", `The lead over ${next.model} is sure, paired by question.`),
    ahead === false && others > 0 &&
      h("p.lead", `By their intervals, ${counted(others, "other model")} could be first too.`),
  ];
}
