// Where the data comes from: blocks inside the file, or the server.

const served = !document.getElementById("data-figures");
const loaded = {};

async function ask(path, body) {
  const headers = { "Content-Type": "application/json" };
  const options = body && { method: "POST", headers, body: JSON.stringify(body) };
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
