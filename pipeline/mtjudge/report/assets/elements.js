// Building blocks. Strings always become text; only `prose` takes HTML, which Python made safe.

function h(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag || "div");
  if (classes.length) element.className = classes.join(" ");
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (name.startsWith("on")) element[name] = value;
      else if (value != null && value !== false) element.setAttribute(name, value);
    }
  }
  element.append(...present(children));
  return element;
}

function prose(html) {
  const element = h(".prose");
  element.innerHTML = html;
  return element;
}

const present = (list) => list.flat(Infinity).filter((each) => each != null && each !== false);
const distinct = (list) => [...new Set(list)];
const sum = (rows, field) => rows.reduce((total, row) => total + (row[field] ?? 0), 0);
const key = (...parts) => parts.map((part) => part ?? "").join("\x1f");

// An exact half goes to the even digit, as in Python, so that the page agrees with the commands.
function decimals(value, digits) {
  const half = value.toFixed(digits + 30).match(/^(.*[02468])\.?50{29}$/);
  return half ? half[1] : value.toFixed(digits);
}

// What rounds to zero takes no sign.
const isZero = (text) => !/[1-9]/.test(text);
const withMinus = (text) => text.replace("-", isZero(text) ? "" : "−");
const orDash = (format) => (value) => (value == null ? "–" : withMinus(format(value)));
const fixed = (digits) => orDash((value) => decimals(value, digits));
const signed = (format) => (value) =>
  (value > 0 && !isZero(format(value)) ? "+" : "") + format(value);
const whole = orDash((value) => value.toLocaleString("en"));
const percent = orDash((value) => `${decimals(100 * value, 1)}%`);
const dollars = orDash((value) => `$${decimals(value, value > 0 && value < 0.1 ? 4 : 2)}`);
const span = (low, high, format) => (low == null ? "–" : `${format(low)} to ${format(high)}`);
const outOf = (got, wanted) => (wanted ? `${whole(got)} of ${whole(wanted)}` : whole(got));
const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const moment = (time) => (time ? `${time.slice(0, 16)} UTC` : "–");

// An unknown price is never shown as nothing.
function bill(rows) {
  const unpriced = sum(rows, "unpriced_calls");
  if (unpriced && unpriced === sum(rows, "calls")) return "price unknown";
  const known = dollars(sum(rows, "cost_usd"));
  return unpriced ? `${known} + ${counted(unpriced, "unpriced call")}` : known;
}

// Messages mark code with backticks, as they do in a terminal.
const withCode = (...parts) => present(parts).map((part) => (typeof part === "string"
  ? part.split(/`([^`]+)`/).map((piece, n) => (n % 2 ? h("code", piece) : piece))
  : part));
const note = (...text) => h("p.note", withCode(text));
const warning = (...text) => h("p.warning", h("strong", "Note: "), withCode(text));
const badge = (text, tone = "plain") => h(`span.badge.${tone}`, text);
const folded = (summary, ...body) => h("details", h("summary", summary), body);
const scrolling = (label, child) =>
  h(".scroll", { tabindex: 0, role: "group", "aria-label": label }, child);

// A column is [heading, cell(row), classes]. The one of class `name` heads its row.
function table(label, columns, rows) {
  columns = columns.filter(Boolean);
  const cell = (row) => ([, value, kind = "number"]) =>
    kind === "name" ? h("th.name", { scope: "row" }, value(row)) : h(`td.${kind}`, value(row));
  const heading = ([text, , kind = "number"]) => h(`th.${kind}`, { scope: "col" }, text);
  const body = h("tbody", rows.map((row) => h("tr", columns.map(cell(row)))));
  const grid = scrolling(label, h("table", h("thead", h("tr", columns.map(heading))), body));
  return exportable(label, grid, TABLE_FILES);
}

// An option is a value, or [value, text].
function choice(label, options, chosen, pick) {
  const option = (each) => {
    const [value, text] = Array.isArray(each) ? each : [each, each];
    return h("option", { value, selected: String(value) === String(chosen ?? "") }, text);
  };
  const onchange = (event) => pick(event.target.value);
  const id = `choose-${label.toLowerCase().replaceAll(" ", "-")}`;
  return h(".choice", h("label", { for: id }, label),
    h("select", { id, onchange }, options.map(option)));
}
