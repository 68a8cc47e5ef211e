// Plotly charts. Each is drawn when it comes into view, and has its figures in a table beside it.

const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
// Plotly reads a subset of HTML in labels, links included.
const plain = (text) => text.replace(/[&<>]/g, (mark) => `&#${mark.charCodeAt(0)};`);
const isNarrow = () => innerWidth < 640;

// The library waits as text, so that the page opens without parsing it.
function plotly() {
  const library = document.getElementById("chart-library");
  if (!window.Plotly) document.head.append(h("script", library.textContent));
  return window.Plotly;
}

// `describe` gives traces and axes. A point's `customdata` is where a click on it leads.
function chart(label, height, describe) {
  const element = h(".chart", { role: "img", "aria-label": label, style: `height:${height}px` });
  const watcher = new IntersectionObserver((entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    watcher.disconnect();
    draw(element, element.describe());
  });
  watcher.observe(element);
  element.describe = describe;
  return exportable(label, element, CHART_FILES);
}

async function draw(element, { traces, x, y }) {
  const axis = ({ title, ...rest }) => ({
    gridcolor: colour("line"), zerolinecolor: colour("muted"), automargin: true, fixedrange: true,
    zeroline: false, title: { text: title, standoff: 10 }, ...rest,
  });
  const layout = {
    xaxis: axis(x), yaxis: axis(y), margin: { t: 30, r: 16, b: 40, l: 10 },
    paper_bgcolor: "rgba(0,0,0,0)", plot_bgcolor: "rgba(0,0,0,0)", hovermode: "closest",
    font: { color: colour("ink"), family: "system-ui, sans-serif", size: isNarrow() ? 10 : 12 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
  };
  await plotly().newPlot(element, traces, layout, { displayModeBar: false, responsive: true });
  element.on("plotly_click", ({ points: [point] }) => {
    if (point.customdata) location.hash = point.customdata;
  });
}

function dropCharts() {
  for (const element of document.querySelectorAll(".js-plotly-plot")) plotly().purge(element);
}

// Series differ in shape as well as in colour.
function marker(n) {
  const symbol = ["circle", "diamond", "square", "triangle-up", "cross", "x"][n % 6];
  return { symbol, size: 9, color: colour(["accent", "second", "muted"][n % 3]) };
}

function errorBars(points, value, color) {
  return {
    array: points.map((point) => (point.high == null ? null : point.high - point[value])),
    arrayminus: points.map((point) => (point.low == null ? null : point[value] - point.low)),
    color, thickness: 1.2, width: 0,
  };
}

// A line for each name. A series is {name, points: [{name, value, low, high, says, href}]}.
function dotChart(label, names, series, x) {
  const sharesLines = series.flatMap(({ points }) => points).length > names.length;
  const shift = (n) => (sharesLines ? (0.5 * (n + 0.5)) / series.length - 0.25 : 0);
  const trace = ({ name, points }, n) => ({
    type: "scatter", mode: "markers", name: plain(name), marker: marker(n), hoverinfo: "text",
    showlegend: series.length > 1,
    x: points.map((point) => point.value),
    y: points.map((p) => names.indexOf(p.name) + shift(n)),
    error_x: errorBars(points, "value", marker(n).color),
    hovertext: points.map((point) => plain(`${point.name}: ${point.says}`)),
    customdata: points.map((point) => point.href),
  });
  const y = {
    tickvals: names.map((_, n) => n), ticktext: names.map(plain), range: [names.length - 0.5, -0.5],
  };
  const height = 90 + names.length * (names.length > 12 ? 26 : 38);
  return chart(label, height, () => ({ traces: series.map(trace), x, y }));
}

const MOST_LINES = 6;

// Lines with their intervals as bands. A series is {name, points: [{x, value, low, high, says,
// href}]}, in the order of x. A level is {name, value, low, high}, and is drawn right across,
// in the colour of the series numbered `of`.
function lineChart(label, series, levels, x, y) {
  const band = (points, color) => ({
    type: "scatter", mode: "lines", fill: "toself", fillcolor: color, opacity: 0.14,
    line: { width: 0 }, hoverinfo: "skip", showlegend: false,
    x: [...points, ...points.toReversed()].map((point) => point.x),
    y: [...points.map((point) => point.high), ...points.toReversed().map((point) => point.low)],
  });
  const line = ({ name, points }, n) => {
    const { color } = marker(n);
    // Two points at one x would make a line that turns back, so they stay apart.
    const isJoined = distinct(points.map((point) => point.x)).length === points.length;
    const hasBand = isJoined && points.length > 1 && points.every((point) => point.low != null);
    return [hasBand && band(points, color), {
      type: "scatter", mode: isJoined ? "lines+markers" : "markers", name: plain(name),
      marker: { ...marker(n), size: points.length > 40 ? 5 : 9 }, showlegend: true,
      line: { color, width: 2, dash: n < 3 ? "solid" : "dot" }, hoverinfo: "text",
      x: points.map((point) => point.x), y: points.map((point) => point.value),
      ...(!hasBand && { error_y: errorBars(points, "value", color) }),
      hovertext: points.map((point) => plain(point.says)),
      customdata: points.map((point) => point.href),
    }];
  };
  const all = series.flatMap(({ points }) => points.map((point) => point.x))
    .sort((a, b) => (a > b) - (a < b));
  const level = ({ name, of, ...at }) => {
    const ends = [all[0], all.at(-1)].map((end) => ({ ...at, x: end }));
    const color = of == null ? colour("ink") : marker(of).color;
    return [at.low != null && band(ends, colour("muted")), {
      type: "scatter", mode: "lines", name: plain(name), hoverinfo: "skip",
      line: { color, width: 1.5, dash: "dash" },
      x: ends.map((end) => end.x), y: ends.map((end) => end.value),
    }];
  };
  // The bands go first, so that none dims a line.
  const traces = () => present([levels.map(level), series.map(line)])
    .sort((a, b) => Boolean(b.fill) - Boolean(a.fill));
  return chart(label, 380, () => ({ traces: traces(), x, y }));
}
