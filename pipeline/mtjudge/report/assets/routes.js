// Every view is a link: #PAGE?NAME=VALUE.

function route() {
  const [page, query] = location.hash.slice(1).split("?");
  return { page: page || "overview", ...Object.fromEntries(new URLSearchParams(query)) };
}

function href({ page, ...fields }) {
  const given = Object.entries(fields).filter(([, value]) => value != null && value !== "");
  return `#${page}${given.length ? "?" : ""}${new URLSearchParams(given)}`;
}

function go(changes) {
  location.hash = href({ ...route(), ...changes });
}

const evidenceHref = (from, filters) =>
  href({ page: "evidence", bench: from.bench, judge: from.judge, ...filters });
const toEvidence = (from, filters, ...text) => h("a", { href: evidenceHref(from, filters) }, text);

function caseHref({ bench, judge, question_id, turn, model, opponent }) {
  return href({ page: "case", bench, judge, question_id, turn, model, opponent });
}
