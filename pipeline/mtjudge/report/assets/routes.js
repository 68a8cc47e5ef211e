// Every view is a link: #PAGE?NAME=VALUE.

function route() {
  const [page, query] = location.hash.slice(1).split("?");
  return { page: page || "overview", ...Object.fromEntries(new URLSearchParams(query)) };
}

// The search, the choice of models and the order hold on every page, so each link carries them.
let picks = {};

function href({ page, ...fields }) {
  const { models, sort } = picks;
  const q = page === "sql" ? null : picks.q; // There, `q` is the query.
  const given = Object.entries({ ...fields, q, models, sort, ...fields })
    .filter(([, value]) => value != null && value !== "");
  return `#${page}${given.length ? "?" : ""}${new URLSearchParams(given)}`;
}

function go(changes) {
  location.hash = href({ ...route(), ...changes });
}

const evidenceHref = (from, filters) =>
  href({ page: "evidence", bench: from.bench, judge: from.judge, ...filters });
const toEvidence = (from, filters, ...text) => h("a", { href: evidenceHref(from, filters) }, text);

function caseHref({ bench, judge, question_id, turn, model, opponent, sample }) {
  const later = opponent && sample > 1 ? sample : null;
  return href({ page: "case", bench, judge, question_id, turn, model, opponent, sample: later });
}

// In a link, commas part the models, so a name's own commas are written as %2C.
const modelsField = (names) => names.map((name) => name.replace(/[%,]/g, encodeURIComponent)).join();
const chosenModels = () =>
  picks.models?.split(",").map((name) => name.replace(/%2[5C]/g, decodeURIComponent)) ?? [];

// Keep the rows of the models that the reader picked, in the order that the reader asked for.
function picked(rows) {
  const [chosen, words] = [new Set(chosenModels()), picks.q?.toLowerCase().match(/\S+/g) ?? []];
  const isFound = (name) => words.every((word) => name.toLowerCase().includes(word));
  const kept = rows.filter(({ model }) => (!chosen.size || chosen.has(model)) && isFound(model ?? ""));
  const place = new Map(picks.ranked?.map((model, n) => [model, n]));
  const orders = new Map([
    ["name", (a, b) => byName(a.model, b.model)],
    ["worst", (a, b) => (place.get(b.model) ?? -1) - (place.get(a.model) ?? -1)],
    ["in", (a, b) => (place.get(a.model) ?? place.size) - (place.get(b.model) ?? place.size)],
  ]);
  const order = orders.get(picks.sort?.split(":")[0]);
  return order ? kept.sort(order) : kept;
}

const byName = new Intl.Collator("en", { numeric: true }).compare;
const pickedNames = (names) => picked(names.map((model) => ({ model }))).map((row) => row.model);
