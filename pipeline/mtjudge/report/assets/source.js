// Where the data comes from: blocks inside the file, or the server.

const served = !document.getElementById("data-figures");
const loaded = {};

async function ask(path, body, signal) {
  const headers = { "Content-Type": "application/json" };
  const options = body && { method: "POST", headers, body: JSON.stringify(body), signal };
  const response = await fetch(path + location.search, options).catch(() => {
    throw new Error("The server does not answer. Is `mtjudge serve` still running?");
  });
  if (!response.ok) throw new Error(await response.text());
  const reply = await response.json();
  if (reply.error) throw new Error(reply.error);
  return reply;
}

function unpack(name) {
  const text = atob(document.getElementById(`data-${name}`).textContent);
  const bytes = new Uint8Array(text.length);
  for (let n = 0; n < text.length; n++) bytes[n] = text.charCodeAt(n);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

async function load(name, prepare = (data) => data) {
  return (loaded[name] ??= prepare(await (served ? ask(name) : unpack(name))));
}

// Over a single question an interval spans nearly the whole scale, so none is shown.
function withoutLoneIntervals(figures) {
  const drop = (row, ...names) =>
    names.forEach((name) => (row[`${name}_low`] = row[`${name}_high`] = null));
  // No column counts a win rate's questions. Only one gives an interval of exactly this width.
  const isLone = (row, name) => Math.abs(row[`${name}_high`] - row[`${name}_low`] - 0.975) < 1e-9;
  const { results, categories, turns, audits, judge_diffs, run_results = [] } = figures;
  const boards = [results, run_results, categories, turns];
  for (const row of [...boards, Object.values(audits), judge_diffs].flat(2)) {
    if (row.questions === 1) {
      drop(row, "ci");
      row.score_rank_best = row.score_rank_worst = null;
    }
    if (row.paired === 1) drop(row, "change");
    if (!isLone(row, "win_rate")) continue;
    drop(row, "win_rate", "weighted", "rating");
    row.rank_best = row.rank_worst = null;
  }
  for (const row of figures.head_to_head) if (isLone(row, "ci")) drop(row, "ci", "weighted");
  for (const rows of judge_diffs) if (rows.every((row) => row.questions < 2)) drop(rows[0], "mean");
  return figures;
}

function loadResults() {
  return load("results", ({ columns, total, questions }) => {
    const asked = new Map(questions.map((each) => [key(each.bench, each.question_id), each]));
    const named = Object.entries(columns);
    const rows = columns.kind.at.map((_, n) => {
      const row = {};
      for (const [name, { values, at }] of named) row[name] = values[at[n]];
      row.question = asked.get(key(row.bench, row.question_id));
      return row;
    });
    return { rows, total };
  });
}

const caseKey = (c) => key(c.bench, c.question_id, c.turn, c.model, c.opponent);

function loadTranscripts({ bench, question_id, turn, model, opponent = null }) {
  if (!served) return load("transcripts");
  return ask("transcript", { bench, question_id, turn: Number(turn), model, opponent });
}
