// The ranking with a judge's faults taken out: by people's votes, or by controlling for style.

function correctedSection(board, figures) {
  const judge = board.source === "votes" ? `${board.judge} (votes)` : board.judge;
  const own = figures.corrections.find((c) => c.bench === board.bench && c.judge === judge);
  if (!own) return null;
  if (!own.rows.length) return own.notes.map((line) => warning(line));
  const rows = picked(own.rows);
  const byJudge = new Map(board.played.map((row) => [row.model, row]));
  const alone = (row) => {
    // The leaderboard's interval holds here only if it rests on the same matches.
    const led = byJudge.get(row.model);
    const isSame = led?.matches === row.matches && Math.abs(led.win_rate - row.judge_win_rate) < 1e-9;
    const ends = isSame ? { ci_low: led.win_rate_low, ci_high: led.win_rate_high } : {};
    return toEvidence(board, { model: row.model, kind: board.rate.kind },
      estimate(row.judge_win_rate, ends, percent));
  };
  const corrected = {
    format: percent, of: (row) => ({ value: row.win_rate, low: row.ci_low, high: row.ci_high }),
  };
  return [
    note("Votes drawn at random measure how far the judge is off for each model, and take that ",
      "out. The corrected rate is what the voters would say of all the matches."),
    table("Corrected win rates", [
      ["Model", (row) => row.model, "name"],
      [["Judge alone", h("small", "95% interval")], alone],
      [["Corrected", h("small", "95% interval")], (row) =>
        (row.win_rate == null ? "too few votes" : estimate(row.win_rate, row, percent))],
      rows.some((row) => row.win_rate != null) && intervalColumn(corrected, rows),
      ["Matches voted", (row) => [outOf(row.voted, row.matches),
        h("small", `on ${counted(row.voted_questions, "question")}`)]],
      rows.some((row) => row.skipped) && ["Skipped", (row) => whole(row.skipped)],
      rows.some((row) => row.unfilled) && ["Unfilled", (row) => whole(row.unfilled)],
    ], rows),
    own.notes.map((line) => note(line)),
  ];
}

function styleSection(board, figures) {
  const own = board.within(figures.style_control).find((each) => each.source === board.source);
  if (!own || own.rows?.length === 0) return null;
  if (!own.rows) {
    return note("With this many matches the fit is slow, so the report leaves it out. Run ",
      h("code", "mtjudge results --style-control"), " for it.");
  }
  const usual = new Map(board.played.map((row) => [row.model, row]));
  const rows = picked(own.rows.sort((a, b) => a.rating_group - b.rating_group || a.rank - b.rank));
  const rating = (row) =>
    estimate(row.rating, { ci_low: row.rating_low, ci_high: row.rating_high }, fixed(0));
  const rank = (row) => [whole(row.rank), row.rank_best < row.rank_worst &&
    h("small", `could be ${rankRange(row.rank_best, row.rank_worst)}`)];
  const all = (row) => usual.get(row.model).rated_matches;
  return [
    note("The ratings with the effect of length, headers, lists and bold text taken out. A model ",
      "that falls here owes part of its place to style, which may also make an answer better."),
    own.rows.some((row) => row.rated_matches < all(row)) && warning(`Style control leaves out the ${
      board.rating.noun} whose answers are not stored, which may move a rating too.`),
    table("Style control", [
      ["Model", (row) => row.model, "name"],
      [["Rating", h("small", "95% interval")], (row) => rating(usual.get(row.model))],
      ["Rank", (row) => rank(usual.get(row.model))],
      [["Controlled rating", h("small", "95% interval")], rating],
      ["Controlled rank", rank],
      rows.some((row) => row.rating_group > 1) && ["Group", (row) => whole(row.rating_group)],
      [board.source === "votes" ? "Votes" : "Matches", (row) => toEvidence(board,
        { model: row.model, kind: board.rating.kind }, coverage(row.rated_matches, all(row)))],
    ], rows),
    rows.filter((row) => row.rating_note).map((row) =>
      note(`${row.model} is ${row.rating_note}, so its rating rests on an added tie.`)),
  ];
}
