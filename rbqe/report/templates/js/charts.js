// Drawing the charts of report/figures/chart.py with Plotly.

const DASHES = ["solid", "dash", "dashdot", "dot", "longdashdot"];
const SYMBOLS = "circle square triangle-up diamond triangle-down triangle-left triangle-right cross x star".split(" ");
const GREY = "#8a94a0";
const PIXELS_PER_INCH = 92;
const [PRINT_WIDTH, SAVED_WIDTH] = [700, 900];

const colourOf = (style) => (style < 0 ? GREY : STUDY.colours[style % STUDY.colours.length]);
/** Plotly reads some HTML in its labels, and users' names must stay text. */
const plain = (text) =>
  text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;").replaceAll("\n", "<br>");

function traces([kind, xs, ys, style, label, crossed, names]) {
  const [x, y, color] = [array(xs), array(ys), colourOf(style)];
  if (kind === "frames") return frameTraces(x, y, array(crossed), shared(names));
  const line = { color, width: 2, dash: DASHES[style % DASHES.length] };
  const marker = { color, size: 8, symbol: SYMBOLS[style % SYMBOLS.length] };
  const shades = [0, 1].map((end) => [end, end ? "#6aaed6" : "#f7fbff"]);
  const look = {
    line: { line },
    marked_line: { mode: "lines+markers", line, marker },
    point: { mode: "markers", marker: { ...marker, size: 10 } },
    band: { line: { color, width: 8 }, opacity: 0.45 },
    whisker: { mode: "lines+markers", line: { color, width: 1.5 }, marker: { symbol: "line-ns-open", size: 9, color } },
    guide: { line: { color: GREY, width: 1, dash: "dot" }, hoverinfo: "skip" },
    histogram: { line: { color, width: 0, shape: "hv" }, fill: "tozeroy", fillcolor: color },
    cells: { type: "heatmap", x: [0, 1], y: [0, 1], z: [x, y], zmin: 0, zmax: 1, colorscale: shades, showscale: false },
  }[kind];
  return [{ mode: "lines", x, y, name: plain(label), ...look }];
}

/** Dots and crosses. Each shows the name of its frame under the pointer. */
function frameTraces(x, y, crossed, names) {
  const dot = { color: colourOf(0), size: 4, opacity: 0.45 };
  const cross = { symbol: "x-thin", size: 6, line: { color: colourOf(1), width: 1.3 } };
  return [dot, cross].map((marker, kind) => {
    const own = (values) => values.filter((_, place) => crossed[place] === kind);
    return { mode: "markers", x: own(x), y: own(y), marker, text: own(names).map(plain), hoverinfo: "text+x+y" };
  });
}

function axis([title, percent, limits, ticks]) {
  return {
    title: { text: plain(title), standoff: 8, font: { size: 13 } },
    ...{ automargin: true, gridcolor: "#e9edf1", zeroline: false, showline: true, linecolor: GREY },
    ...(percent ? { tickformat: ".0%", hoverformat: ".1%" } : { hoverformat: ".3~f" }),
    ...(limits && { range: [...limits] }),
    ...(ticks.length && { tickvals: ticks.map(([place]) => place), ticktext: ticks.map(([, text]) => plain(text)) }),
  };
}

/** Plotly's `data` and `layout` for a chart, with as many panels in a row as fit into `room` pixels. */
function laidOut([panels, height], room) {
  const width = panels.length > 2 ? room : Math.min(room, 860);
  const rows = Math.ceil(panels.length / Math.max(1, Math.min(4, Math.floor(width / 225))));
  const narrow = width < 600;
  const legendHeight = narrow ? 20 * panels[0][3].filter(([, , , , label]) => label).length : 0;
  const layout = {
    width,
    height: rows * height * PIXELS_PER_INCH + legendHeight,
    margin: { l: 56, r: 64, t: 28, b: 48 + legendHeight },
    font: { family: "system-ui, sans-serif", size: 12, color: "#1b2430" },
    grid: { rows, columns: Math.ceil(panels.length / rows), pattern: "independent", xgap: 0.28, ygap: 0.36 },
    legend: narrow ? { x: 0, xanchor: "left", y: 0, yanchor: "bottom", yref: "container" } : { y: 0.5 },
    showlegend: true,
    hovermode: "closest",
    // A finger on a figure must scroll the page.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    annotations: [],
  };
  const data = panels.flatMap(([title, x, y, series, notes], index) => {
    const own = index ? index + 1 : "";
    const [xaxis, yaxis] = [`x${own}`, `y${own}`];
    Object.assign(layout, { [`xaxis${own}`]: axis(x), [`yaxis${own}`]: axis(y) });
    const note = (x, y, text, more) =>
      layout.annotations.push({ x, y, text: plain(text), xref: `${xaxis} domain`, showarrow: false, ...more });
    note(0.5, 1, title, { yref: `${yaxis} domain`, yanchor: "bottom" });
    for (const [x, y, text] of notes) note(x, y, text, { yref: yaxis, xanchor: x > 1 ? "left" : "center" });
    return series.flatMap(traces).map((trace) => ({ ...trace, xaxis, yaxis, showlegend: !index && !!trace.name }));
  });
  return { data, layout };
}

// Drawing is the slowest step, so a chart is drawn when it comes near the screen, or when the page is printed.
const charts = new Map();
const nearScreen = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach(({ target }) => draw(target)),
  { rootMargin: "400px" },
);

function plotOf(chart, title) {
  const plot = element("div", { class: "plot", role: "img", "aria-label": title });
  plot.style.minHeight = `${laidOut(chart, byId("answer").clientWidth).layout.height}px`;
  charts.set(plot, chart);
  nearScreen.observe(plot);
  return plot;
}

function draw(plot, room = plot.clientWidth) {
  if (!charts.has(plot) || !room || plot.dataset.room === String(room)) return;
  const { data, layout } = laidOut(charts.get(plot), room);
  plot.dataset.room = room;
  plot.style.minHeight = "";
  Plotly.newPlot(plot, data, layout, { displayModeBar: false, showTips: false });
}

function forgetCharts() {
  nearScreen.disconnect();
  for (const plot of charts.keys()) Plotly.purge(plot);
  charts.clear();
}

function drawAgain() {
  nearScreen.disconnect();
  for (const plot of charts.keys()) nearScreen.observe(plot);
}

/** The address of a chart's picture, with its choices written over it. */
function pictureOf(chart, facts, format) {
  const { data, layout } = laidOut(chart, SAVED_WIDTH);
  const said = [...(STUDY.synthetic ? ["SYNTHETIC DATA"] : []), ...facts].map(plain);
  const text = said.map((fact, place) => (place % 3 ? " · " : place ? "<br>" : "") + fact).join("");
  const room = 16 * Math.ceil(said.length / 3) + 12;
  layout.title = { text, font: { size: 11, color: "#56616f" }, x: 0.01, y: 1, yanchor: "top", pad: { t: 16 } };
  layout.margin.t += room;
  const size = { width: layout.width, height: layout.height + room, scale: format === "png" ? 3 : 1 };
  return Plotly.toImage({ data, layout }, { format, ...size });
}

addEventListener("resize", drawAgain);
addEventListener("afterprint", drawAgain);
addEventListener("beforeprint", () => charts.forEach((_, plot) => draw(plot, PRINT_WIDTH)));
