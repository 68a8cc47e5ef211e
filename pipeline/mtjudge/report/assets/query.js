// The SQL box.

const FIRST_QUERY =
  "select model, judge, score, graded, expected\nfrom scores\norder by score desc";

function queryPage({ q }) {
  const box = h("textarea", { id: "query", rows: 6, spellcheck: "false" }, q ?? FIRST_QUERY);
  const output = h(".output", { role: "status" });
  async function run() {
    history.replaceState(null, "", href({ page: "sql", q: box.value }));
    output.replaceChildren(note("Running…"));
    try {
      const { columns, rows, more } = await ask("sql", { query: box.value });
      const cell = (value) => h("div", value ?? h("span.note", "NULL"));
      const column = (name, n) => [name, (row) => cell(row[n]), "value"];
      output.replaceChildren(
        note(more ? `The first ${whole(rows.length)} rows.` : `${counted(rows.length, "row")}.`),
        table("Rows", columns.map(column), rows));
    } catch (error) {
      output.replaceChildren(h("pre.warning", error.message));
    }
  }
  box.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) run();
  };
  return [
    h("h1", h("label", { for: "query" }, "SQL")),
    note("One read-only query. ", h("code", "show tables"), " lists the relations, and ",
      h("code", "describe scores"), " the columns of one."),
    box,
    h(".buttons", h("button.primary", { onclick: run }, "Run"), h("span.note", "or Ctrl+Enter")),
    output,
  ];
}
