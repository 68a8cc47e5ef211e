// Tables and charts as files. A file is made in the page, from what it shows at the click.

const TABLE_FILES = [["CSV", "csv", toCsv], ["Markdown", "md", toMarkdown], ["LaTeX", "tex", toLatex]];
const CHART_FILES = [["SVG", "svg", toSvg]];
const CHART_WIDTH = 800;

function exportable(label, element, files) {
  const button = ([name, ending, write]) => h("button", {
    "aria-label": `Save as ${name}: ${label}`,
    // Renewed figures may have replaced `element`, so the button looks for what stands above it.
    onclick: async ({ currentTarget }) => {
      const text = await write(currentTarget.parentElement.previousElementSibling);
      const url = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
      const words = label.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? ["table"];
      h("a", { href: url, download: `${words.join("-").slice(0, 80)}.${ending}` }).click();
      setTimeout(() => URL.revokeObjectURL(url), 60_000);
    },
  }, name);
  return h(".exportable", element, h(".export", "Save as", files.map(button)));
}

// A cell is its text, and then its small print: an interval, a count or both.
function readCell(cell) {
  const copy = cell.cloneNode(true);
  for (const each of copy.querySelectorAll("[aria-hidden]")) each.remove();
  const notes = [...copy.querySelectorAll("small")].map((small) => {
    small.remove();
    return small.textContent.trim();
  });
  for (const each of copy.querySelectorAll("div, p, li, .badge")) {
    if (each.previousSibling) each.before(" ");
  }
  // A cell that has no room for all of it gives the lines in an attribute.
  const saved = cell.querySelector("[data-saved]")?.dataset.saved.split("\n");
  const text = cell.matches(".value") ? copy.textContent : copy.textContent.trim();
  const [first = "", ...rest] = (saved ?? [text, ...notes]).filter(Boolean);
  return { text: first, notes: rest };
}

function readColumns(element) {
  const [headings, ...rows] = [...element.querySelector("table").rows].map((row) => [...row.cells]);
  return headings.flatMap((heading, n) => (heading.matches(".bar") ? [] : {
    heading: readCell(heading), cells: rows.map((row) => readCell(row[n])),
    isFigure: heading.matches(".number, .rank, .heat"),
  }));
}

const inOneLine = ({ text, notes }) => (notes.length ? `${text} (${notes.join("; ")})` : text);
const transposed = (columns) => columns[0].map((_, n) => columns.map((column) => column[n]));
const linesOf = (columns, escape) => transposed(columns.map(({ heading, cells }) =>
  [heading, ...cells].map((cell) => escape(inOneLine(cell)))));
// Control characters but tab and line feed, and the marks that reverse the direction of text.
const inert = (text) => text.replaceAll("\r\n", "\n").replace(
  /[\0-\b\v-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g,
  (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`);

const NUMBER = String.raw`[-+−]?\d[\d,]*(?:\.\d+)?(?:e[-+]?\d+)?%?`;
const IS_NUMBER = new RegExp(`^${NUMBER}$`);
// What a program would otherwise have to take apart, with a name for each of its two numbers.
const PAIRS = [[" to ", "low", "high"], ["(?: of |/)", "counted", "expected"]]
  .map(([between, ...names]) => [new RegExp(`^(${NUMBER})${between}(${NUMBER})$`), names]);

// In a column of figures, each number gets a column of its own.
function csvColumns({ heading, cells, isFigure }) {
  const columns = new Map([["", []]]);
  const put = (name, row, text) => {
    if (!columns.has(name)) columns.set(name, []);
    const column = columns.get(name);
    if (isFigure && IS_NUMBER.test(text)) text = text.replaceAll(",", "").replace("−", "-");
    if (!isFigure || text !== "–") column[row] = present([column[row], text]).join("; ");
  };
  cells.forEach(({ text, notes }, row) => {
    put("", row, text);
    for (const each of notes) {
      const [pattern, names] = (isFigure && PAIRS.find(([pair]) => pair.test(each))) || [];
      if (names) names.forEach((name, n) => put(name, row, each.match(pattern)[n + 1]));
      else put("detail", row, each);
    }
  });
  const about = heading.notes.filter((each) => each !== "95% interval");
  const title = inOneLine({ text: heading.text, notes: about });
  const level = about.length < heading.notes.length ? "95% " : "";
  const suffix = (name) => (["low", "high"].includes(name) ? level + name : name);
  return [...columns].map(([name, column]) =>
    [name ? `${title}: ${suffix(name)}` : title, ...cells.map((_, row) => column[row] ?? "")]);
}

function toCsv(element) {
  const field = (text) => {
    // A spreadsheet would run it as a formula.
    const isFormula = /^(\s*[-=+@]|\t)/.test(text) && !IS_NUMBER.test(text);
    const safe = (isFormula ? "'" : "") + inert(text);
    return /[",;\t\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
  };
  const lines = transposed(readColumns(element).flatMap(csvColumns));
  // The mark at the start tells Excel that this is UTF-8.
  return `\ufeff${lines.map((line) => `${line.map(field).join(",")}\n`).join("")}`;
}

function toMarkdown(element) {
  const escape = (text) => inert(text).replace(/[\\`*_[\]|~$]/g, "\\$&")
    .replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll("\n", "<br>");
  const columns = readColumns(element);
  const lines = linesOf(columns, escape);
  lines.splice(1, 0, columns.map((column) => (column.isFigure ? "---:" : "---")));
  return lines.map((line) => `| ${line.join(" | ")} |\n`).join("");
}

// After the end of a row, LaTeX would read a bracket or a star as an argument.
const LATEX_MARKS = {
  ...Object.fromEntries([..."#$%&_{}"].map((mark) => [mark, `\\${mark}`])),
  "[": "{[}", "*": "{*}", "\\": "\\textbackslash{}", "^": "\\textasciicircum{}",
  "~": "\\textasciitilde{}", "`": "\\textasciigrave{}", "<": "\\textless{}", ">": "\\textgreater{}",
  "|": "\\textbar{}", '"': "\\texttt{\\char34}", "\n": " ", "\t": " ", "\u00a0": "~",
  "−": "$-$", "·": "$\\cdot$", "κ": "$\\kappa$", "τ": "$\\tau$", "≥": "$\\geq$", "≤": "$\\leq$",
  "✓": "$\\surd$", "✗": "$\\times$", "▼": "$\\bigtriangledown$", "↓": "$\\downarrow$",
};

function toLatex(element) {
  const escape = (text) =>
    [...inert(text)].map((mark) => LATEX_MARKS[mark] ?? mark).join("").replace(/-(?=-)/g, "-{}");
  const columns = readColumns(element);
  const [header, ...body] = linesOf(columns, escape).map((line) => `${line.join(" & ")} \\\\`);
  const sides = columns.map((column) => (column.isFigure ? "r" : "l")).join("");
  return [`\\begin{tabular}{${sides}}`, "\\hline", header, "\\hline", ...body, "\\hline",
    "\\end{tabular}\n"].join("\n");
}

// The picture is for paper, so it is the same in a dark window and on a phone.
async function toSvg(element) {
  while (!element.layout && element.isConnected) {
    element.scrollIntoView({ block: "nearest" });
    await new Promise(requestAnimationFrame);
  }
  const light = [...document.styleSheets].flatMap((sheet) => [...sheet.cssRules])
    .find((rule) => rule.selectorText === ":root").style;
  const onPaper = new Map([...light].filter((name) => name.startsWith("--"))
    .map((name) => [colour(name.slice(2)), light.getPropertyValue(name).trim()]));
  const recolour = (field, value) => (/color$/.test(field) && typeof value === "string"
    ? value.replace(/#[\da-f]{6}/, (shown) => onPaper.get(shown) ?? shown) : value);
  const { data, layout } = element;
  const figure = JSON.parse(JSON.stringify({ data, layout }, recolour));
  Object.assign(figure.layout, { paper_bgcolor: "#fff", font: { ...figure.layout.font, size: 12 } });
  const size = { width: CHART_WIDTH, height: element.offsetHeight };
  return inert(await plotly().toImage(figure, { format: "svg", imageDataOnly: true, ...size }));
}
