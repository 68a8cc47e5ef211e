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
  const trace = ({ name, points }, n) => ({
    type: "scatter", mode: "markers", name: plain(name), marker: marker(n), hoverinfo: "text",
    showlegend: series.length > 1,
    x: points.map((point) => point.value),
    y: points.map((p) => names.indexOf(p.name) + (0.5 * (n + 0.5)) / series.length - 0.25),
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
