// What all figures share: their look, and their layout for Plotly. It mirrors report/figures/canvas.py.
//
// A figure is its height and its panels. A panel has `traces`, axes `x` and `y`, and perhaps a `title` and a `guide`.

const [BLUE, ORANGE] = LIMITS.COLOURS;
const DASHES = ["solid", "dash", "dashdot", "dot", "longdashdot"];
const SYMBOLS = [
  "circle",
  "square",
  "triangle-up",
  "diamond",
  "triangle-down",
  "triangle-left",
  "triangle-right",
  "cross",
  "x",
];
const [PERCENT, UNIT] = [{ tickformat: ".0%" }, { range: [-0.04, 1.04] }];
const DIAGONAL = { x0: 0, y0: 0, x1: 1, y1: 1 };

/** Plotly reads some HTML in its labels, and users' names must stay text. */
const plain = (text) => printable(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const short = (text, limit = 36) =>
  plain(text.length <= limit ? text : `${text.slice(0, limit - 17)}…${text.slice(-16)}`);
const axis = (title, ...more) => Object.assign({ title: { text: title, standoff: 8, font: { size: 13 } } }, ...more);
const thinned = (places) => places.filter((_, index) => index % Math.ceil(places.length / LIMITS.MOST_POINTS) === 0);

function colourOf(index) {
  return index < 0 ? "#8a94a0" : LIMITS.COLOURS[index % LIMITS.COLOURS.length];
}

function line(index, name, x, y, mode = "lines") {
  const color = colourOf(index);
  const marker = { color, size: mode === "markers" ? 11 : 7, symbol: SYMBOLS[index % SYMBOLS.length] };
  return { name, x, y, mode, marker, line: { color, width: 2, dash: DASHES[index % DASHES.length] }, showlegend: true };
}

/** Frames as dots, and the `marked` ones as crosses. Each shows its name under the pointer. */
function points(places, x, y, marked, name) {
  return [false, true].map((kind) => {
    const own = thinned(places).filter((place) => marked(place) === kind);
    const marker = kind
      ? { symbol: "x-thin", size: 6, line: { color: ORANGE, width: 1.3 } }
      : { color: BLUE, size: 4, opacity: 0.45 };
    return {
      mode: "markers",
      x: at(x, own),
      y: at(y, own),
      marker,
      text: own.map((place) => plain(name(place))),
      hoverinfo: "text+x+y",
    };
  });
}

/** Plotly's `data` and `layout` for a figure, with as many panels in a row as fit into `room` pixels. */
function laidOut({ height, widest = 860, panels }, room) {
  const width = Math.min(room, panels.length > 2 ? room : widest);
  const rows = Math.ceil(panels.length / Math.max(1, Math.min(4, Math.floor(width / 225))));
  const columns = Math.ceil(panels.length / rows);
  const entries = panels[0].traces.filter((trace) => trace.showlegend).length;
  const narrow = width < 600;
  const layout = {
    width,
    height: rows * height + (narrow ? 20 * entries : 0),
    margin: { l: 56, r: 48, t: panels[0].title ? 28 : 10, b: 48 },
    font: { family: "system-ui, sans-serif", size: 12, color: "#1b2430" },
    grid: { rows, columns, pattern: "independent", xgap: 0.28, ygap: 0.36 },
    legend: narrow ? { x: 0, xanchor: "left", y: 0, yanchor: "bottom", yref: "container" } : { y: 0.5 },
    showlegend: entries > 0,
    bargap: 0.05,
    hovermode: "closest",
    // A finger on a figure must scroll the page.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    annotations: [],
    shapes: [],
  };
  if (narrow) layout.margin.b += 20 * entries + (entries ? 16 : 0);
  const data = panels.flatMap(({ title, traces, x, y, guide }, index) => {
    const [xaxis, yaxis] = ["x", "y"].map((name) => (index ? `${name}${index + 1}` : name));
    const look = {
      automargin: true,
      gridcolor: "#e9edf1",
      zeroline: false,
      showline: true,
      linecolor: "#8a94a0",
      hoverformat: ".3~f",
    };
    Object.assign(layout, {
      [`xaxis${xaxis.slice(1)}`]: { ...look, ...structuredClone(x) },
      [`yaxis${yaxis.slice(1)}`]: { ...look, ...structuredClone(y) },
    });
    if (title)
      layout.annotations.push({
        text: title,
        xref: `${xaxis} domain`,
        yref: `${yaxis} domain`,
        x: 0.5,
        y: 1,
        yanchor: "bottom",
        showarrow: false,
      });
    if (guide) {
      const { across, ...ends } = guide;
      layout.shapes.push({
        type: "line",
        xref: across ? `${xaxis} domain` : xaxis,
        yref: yaxis,
        ...ends,
        line: { color: "#8a94a0", width: 1, dash: "dot" },
      });
    }
    return traces.map((trace) => ({ showlegend: false, ...trace, xaxis, yaxis }));
  });
  return { data, layout };
}
