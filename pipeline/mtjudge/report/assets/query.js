// The SQL box. Its text outlasts a reload, and its last result a visit to another page.

const FIRST_QUERY =
  "select model, judge, score, graded, expected\nfrom scores\norder by score desc";
const lastQuery = { output: h(".output", { role: "status" }), stop: null };

function queryResult({ columns, rows, more, shortened, statements }) {
  const which = statements > 1 && note(`This is the result of the last of ${statements} statements.`);
  if (columns.join() === "explain_key,explain_value") {
    return [which, rows.map(([, plan]) => scrolling("Plan", h("pre.plan", plan)))];
  }
  const cell = (value) => h("div", value ?? h("span.note", { "data-saved": "" }, "NULL"));
  const column = (name, n) => [name, (row) => cell(row[n]), "value"];
  return [
    which,
    note(more ? `The first ${whole(rows.length)} rows.` : `${counted(rows.length, "row")}.`,
      shortened && " Long values are cut.",
      (more || shortened) && " A saved file has no more. `mtjudge sql --format csv` gives it all."),
    columns.length > 0 && table("Rows", columns.map(column), rows),
  ];
}

async function runQuery(query) {
  const { output } = lastQuery;
  lastQuery.stop?.abort();
  const { signal } = (lastQuery.stop = new AbortController());
  output.replaceChildren(note("Running…"));
  const shown = await ask("sql", { query }, signal)
    .then(queryResult, (error) => [h("pre.warning", error.message)]);
  if (!signal.aborted) output.replaceChildren(...present(shown));
}

function queryPage({ q }) {
  // A link to another query goes before what was typed, and before the result of that.
  if (q && q !== sessionStorage.linkedQuery) {
    sessionStorage.linkedQuery = sessionStorage.typedQuery = q;
    lastQuery.stop?.abort();
    lastQuery.output.replaceChildren();
  }
  const box = h("textarea", { id: "query", rows: 6, spellcheck: "false" });
  box.value = sessionStorage.typedQuery ?? FIRST_QUERY;
  function run() {
    sessionStorage.linkedQuery = box.value;
    history.replaceState(history.state, "", href({ ...route(), q: box.value }));
    runQuery(box.value);
  }
  box.oninput = () => (sessionStorage.typedQuery = box.value);
  box.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) run();
  };
  return [
    h("h1", h("label", { for: "query" }, "SQL")),
    note("Any query that only reads. ", h("code", "show tables"), " lists the relations, and ",
      h("code", "describe scores"), " the columns of one."),
    box,
    h(".buttons", h("button.primary", { onclick: run }, "Run"), h("span.note", "or Ctrl+Enter")),
    lastQuery.output,
  ];
}
