// The figures, for Plotly. It mirrors report/figures/ and study/examples.py.
//
// A figure is its height and its panels. A panel has `traces`, and optionally a `title`, axes `x` and `y`, and a `guide`.

const [BLUE, ORANGE] = LIMITS.COLOURS;
const DASHES = ["solid", "dash", "dashdot", "dot", "longdashdot"];
const SYMBOLS = ["circle", "square", "triangle-up", "diamond", "triangle-down", "triangle-left", "triangle-right", "cross", "x"];
const [PERCENT, UNIT] = [{ tickformat: ".0%" }, { range: [-0.04, 1.04] }];
const DIAGONAL = { x0: 0, y0: 0, x1: 1, y1: 1 };
const HISTOGRAM_BINS = 20;

/** Plotly reads some HTML in its labels, and users' names must stay text. */
const plain = (text) => printable(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const short = (text, limit = 36) => plain(text.length <= limit ? text : `${text.slice(0, limit - 17)}…${text.slice(-16)}`);
const axis = (title, ...more) => Object.assign({ title: { text: title, standoff: 8, font: { size: 13 } } }, ...more);
const enough = (rows) => some(rows.filter((row) => !tooFew(row)), "there are too few failures or successes");
const thinned = (places) => places.filter((_, index) => index % Math.ceil(places.length / LIMITS.MOST_POINTS) === 0);

/** The scores that get a line or a panel each. Of many referees, only the best do. */
function plotted(findings) {
  let scores = findings.refereeScores;
  if (scores.length > LIMITS.MOST_PLOTTED && findings.hasTruth) {
    scores = sortedBy(scores, (score) => -findings.select([score])[0].roc_auc);
  }
  return [...scores.slice(0, LIMITS.MOST_PLOTTED), ...findings.rivals];
}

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
    const marker = kind ? { symbol: "x-thin", size: 6, line: { color: ORANGE, width: 1.3 } } : { color: BLUE, size: 4, opacity: 0.45 };
    return { mode: "markers", x: at(x, own), y: at(y, own), marker, text: own.map((place) => plain(name(place))), hoverinfo: "text+x+y" };
  });
}

const frameName = (table, place) => [table.datasets[table.dataset[place]], table.images[place]].filter(Boolean).join("/");

function forest(table) {
  enough(table);
  const rows = sortedBy(table, (row) => -row.roc_auc);
  const traces = rows.flatMap((row, place) => {
    const [color, y] = [row.referee ? BLUE : ORANGE, [place, place]];
    const label = { mode: "text", x: [1], y: [place], text: [tooFew(row) ?? number(row.roc_auc)], textposition: "middle right", cliponaxis: false, hoverinfo: "skip" };
    if (tooFew(row)) return { ...label, textposition: "middle left" };
    return [
      { mode: "lines", x: [row.ci_low, row.ci_high], y, line: { color, width: 9 }, opacity: 0.35, hoverinfo: "x" },
      { mode: "lines", x: [row.group_ci_low, row.group_ci_high], y, line: { color, width: 1.5 }, hoverinfo: "x" },
      { mode: "markers", x: [row.roc_auc], y: [place], marker: { color, size: 9, symbol: row.referee ? "circle" : "square" }, hoverinfo: "x" },
      { ...label, text: [`\u00a0${label.text}`] },
    ];
  });
  const lowest = Math.min(0.5, ...rows.flatMap((row) => [row.ci_low, row.group_ci_low]).filter((value) => !absent(value)));
  const y = { tickvals: range(rows.length), ticktext: rows.map((row) => short(row.label, 28)), range: [rows.length - 0.4, -0.6] };
  return { height: 80 + 30 * rows.length, panels: [{ traces, x: axis("AUC", { range: [lowest - 0.02, 1] }), y }] };
}

function rocCurves(findings, scores, label, title) {
  enough(findings.select(scores, { intervals: false }));
  const traces = samples(findings, scores).map(([score, places]) => {
    const roc = findings.roc(score, places);
    const reason = tooFewImages(roc.failures, roc.successes);
    const [failures, successes] = reason ? [[null], [null]] : roc.flagged();
    const rates = [successes.map((own) => own / roc.successes), failures.map((own) => own / roc.failures)];
    return line(scores.indexOf(score), `${short(label(score))}: ${reason ?? number(roc.auc)}`, ...rates);
  });
  const [x, y] = [axis("Share of successes flagged", PERCENT), axis("Share of failures flagged", PERCENT)];
  return { height: 400, panels: [{ title, traces, x, y, guide: DIAGONAL }] };
}

/** A line for each score, through its rows of a table. */
function curves(findings, rows, xField, yField, mode) {
  return plotted(findings).flatMap((score, index) => {
    const own = rows.filter((row) => isAbout(row, score));
    return own.length ? line(index, short(own[0].label), own.map((row) => row[xField]), own.map((row) => row[yField]), mode) : [];
  });
}

function panelForEach(findings, yTitle, draw) {
  const main = plotted(findings).filter((score) => score.signal === findings.choices.signal);
  const panels = (main.length ? main : [findings.lead]).map((score) => {
    const { title, share } = SIGNALS[score.signal];
    const places = findings.hasTruth ? (findings.images(score) ?? []) : findings.places.filter((place) => has(score, place));
    return { title: short(findings.label(score)), x: axis(short(title), share && UNIT), y: axis(yTitle), ...draw(score, places) };
  });
  return { height: 250, panels };
}

const FIGURES = {
  auc: (findings) => forest(findings.select(findings.contenders)),
  baselines: (findings) => forest(TABLES.baselines(findings)),
  roc: (findings) => rocCurves(findings, plotted(findings), (score) => findings.label(score)),

  descriptors(findings) {
    findings.requireTruth();
    const { lead } = findings;
    const scores = findings.scores.filter((score) => score.referee === lead.referee);
    if (scores.length < 2) throw new LeftOut(NO_OTHER_SIGNAL);
    return rocCurves(findings, scores, (score) => SIGNALS[score.signal].title, lead.referee && short(findings.label(lead)));
  },

  workload(findings) {
    enough(findings.select(findings.contenders));
    const scores = plotted(findings);
    const traces = samples(findings, scores).map(([score, places]) => {
      const roc = findings.roc(score, places);
      const [failures, successes] = roc.flagged();
      const reviewed = failures.map((own, step) => (own + successes[step]) / places.length);
      return line(scores.indexOf(score), short(findings.label(score)), reviewed, failures.map((own) => own / roc.failures));
    });
    const [x, y] = [axis(worded("Share of the frames that is reviewed"), PERCENT), axis("Share of the failures caught", PERCENT)];
    return { height: 380, panels: [{ traces, x, y, guide: DIAGONAL }] };
  },

  risk_coverage(findings) {
    const traces = curves(findings, TABLES.risk_coverage(findings, range(91).map((step) => (10 + step) / 100)), "coverage", "mean_dice");
    const [x, y] = [axis(worded("Share of the frames that is kept"), PERCENT), axis(worded("Mean true Dice of the frames kept"))];
    return { height: 380, panels: [{ traces, x, y }] };
  },

  thresholds(findings) {
    const traces = curves(findings, enough(TABLES.thresholds(findings)), "threshold", "roc_auc", "lines+markers");
    return { height: 340, panels: [{ traces, x: axis("A failure is a true Dice below", { tickvals: thresholdsOf(findings) }), y: axis("AUC") }] };
  },

  cost(findings) {
    const scores = plotted(findings);
    const shown = enough(TABLES.cost(findings)).filter((row) => !absent(row.extra_passes) && (!row.referee || scores.some((score) => isAbout(row, score))));
    const alike = groupedBy(some(shown, "the cost of this signal is not known"), (row) => row.referee || row.extra_passes);
    const rows = [...alike.values()].map((own) => bestBy(own, (row) => row.roc_auc));
    const styled = unique([...scores, ...rows.map((row) => findings.score(row.referee, row.signal))]);
    const measures = [["extra_passes", "Extra passes for each frame", { tickformat: "d", dtick: Math.ceil(Math.max(1, ...rows.map((row) => row.extra_passes)) / 8) }]];
    if (rows.some((row) => row.extra_ms > 0)) measures.push(["extra_ms", "Extra ms for each frame"]);
    const panels = measures.map(([field, title, ticks], panel) => {
      const dot = (row) => line(styled.findIndex((score) => isAbout(row, score)), short(row.label), [row[field]], [row.roc_auc], "markers");
      return { traces: rows.map((row) => ({ ...dot(row), showlegend: !panel })), x: axis(worded(title), ticks), y: axis("AUC") };
    });
    return { height: 320, panels };
  },

  confusion(findings) {
    findings.requireTruth();
    const [row] = enough(findings.select([findings.lead]));
    const counts = [[row.tp, row.fn], [row.fp, row.tn]];
    const z = counts.map((own) => own.map((cell) => cell / sum(own)));
    const text = counts.map((own, y) => own.map((cell, x) => `${count(cell)}<br>${plain(number(z[y][x], ".0%"))}`));
    const colours = { zmin: 0, zmax: 1, colorscale: [[0, "#f3f7fa"], [1, "#8cc0e0"]], showscale: false, xgap: 2, ygap: 2 };
    const trace = { type: "heatmap", x: ["Flagged", "Not flagged"], y: ["Failure", "Success"], z, text, texttemplate: "%{text}", hoverinfo: "skip", ...colours };
    const bare = { showgrid: false, showline: false };
    const panel = { title: `${short(row.label)}, cutoff ${number(row.cutoff)}`, traces: [trace], x: bare, y: { ...bare, autorange: "reversed" } };
    return { height: 230, widest: 460, panels: [panel] };
  },

  scatter(findings) {
    findings.requireTruth();
    const { dice, run, choices } = findings;
    return panelForEach(findings, "True Dice", (score, places) => ({
      traces: points(places, score.values, dice, (place) => dice[place] < choices.threshold, (place) => frameName(run, place)),
      y: axis("True Dice", UNIT),
      guide: { x0: 0, x1: 1, y0: choices.threshold, y1: choices.threshold, across: true },
    }));
  },

  distribution(findings) {
    return panelForEach(findings, worded("Frames"), (score, places) => {
      const values = at(score.values, places.filter((place) => !findings.nothingFound(score, place)));
      let [low, high] = SIGNALS[score.signal].share ? [0, 1] : [quantile(values, 0), quantile(values, 1)];
      if (low === high) [low, high] = [low - 0.5, high + 0.5];
      const [width, counts] = [(high - low) / HISTOGRAM_BINS, Array(HISTOGRAM_BINS).fill(0)];
      const starts = counts.map((_, bin) => low + bin * width);
      for (const value of values) counts[starts.findLastIndex((start) => start <= value)]++;
      return { traces: [{ type: "bar", x: starts.map((start) => start + width / 2), y: counts, marker: { color: BLUE }, hoverinfo: "x+y" }] };
    });
  },

  primaries(findings) {
    const panels = pairsOf(findings).map(([pair, places]) => ({
      title: pair.estimate ? "Estimate: mean Agreement Dice" : "True Dice",
      traces: points(places, pair.old, pair.new, (place) => pair.old[place] - pair.new[place] > LIMITS.NOTABLE_CHANGE, (place) => frameName(pair, place)),
      x: axis(`Old: ${short(pair.against)}`, UNIT),
      y: axis(`New: ${short(pair.primary)}`, UNIT),
      guide: DIAGONAL,
    }));
    return panels.length ? { height: 350, widest: 440 * panels.length, panels, estimate: STUDY.pairs.some((pair) => pair.estimate) } : null;
  },
};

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
    const look = { automargin: true, gridcolor: "#e9edf1", zeroline: false, showline: true, linecolor: "#8a94a0", hoverformat: ".3~f" };
    Object.assign(layout, { [`xaxis${xaxis.slice(1)}`]: { ...look, ...structuredClone(x) }, [`yaxis${yaxis.slice(1)}`]: { ...look, ...structuredClone(y) } });
    if (title) layout.annotations.push({ text: title, xref: `${xaxis} domain`, yref: `${yaxis} domain`, x: 0.5, y: 1, yanchor: "bottom", showarrow: false });
    if (guide) {
      const { across, ...ends } = guide;
      layout.shapes.push({ type: "line", xref: across ? `${xaxis} domain` : xaxis, yref: yaxis, ...ends, line: { color: "#8a94a0", width: 1, dash: "dot" } });
    }
    return traces.map((trace) => ({ showlegend: false, ...trace, xaxis, yaxis }));
  });
  return { data, layout };
}

/** The gallery: for each kind of example, the most fitting of the frames that this file embeds. */
function examples(findings) {
  const { run, choices, dice } = findings;
  const embedded = STUDY.primaries[run.primary];
  if (embedded?.no_gallery) throw new LeftOut(embedded.no_gallery);
  if (embedded?.seed !== run.seed || run.class !== STUDY.opening.class) throw new LeftOut("this file holds no pictures for these choices");
  const score = findings.score(embedded.examples_referee, choices.signal) ?? findings.lead;
  const pool = new Map(embedded.examples.map((example) => [JSON.stringify([example.dataset, example.image]), example]));
  const exampleAt = (place) => pool.get(JSON.stringify([findings.datasetOf(place), run.images[place]]));
  const shown = new Set();
  const found = exampleCandidates(findings, score).flatMap(([kind, places]) => {
    const place = places.find((own) => exampleAt(own) && !shown.has(own));
    if (place === undefined) return [];
    shown.add(place);
    const truth = absent(dice[place]) ? "" : `, true Dice ${number(dice[place], ".2f")}`;
    return { ...exampleAt(place), kind, scores: `${SIGNALS[score.signal].title} ${number(score.values[place], ".2f")}${truth}` };
  });
  return some(found, "this file holds no pictures for these choices");
}

function exampleCandidates(findings, score) {
  const { dice, run, choices: { threshold } } = findings;
  const risk = (place) => findings.risk(score, place);
  if (!findings.hasTruth) {
    const worst = sortedBy(findings.places.filter((place) => has(score, place) && !findings.nothingFound(score, place)), (place) => -risk(place));
    return range(LIMITS.WORST_SHOWN).map((rank) => [`Worst score ${rank + 1}`, worst]);
  }
  const chosen = findings.images(score) ?? [];
  const [failed, good] = [true, false].map((kind) => chosen.filter((place) => !run.primary_empty?.[place] && dice[place] < threshold === kind));
  const typical = good.length ? quantile(good.map(risk), 0.5) : 0;
  const trusted = (place) => risk(place) <= (score.signal === LIMITS.DEFAULT_SIGNAL ? -LIMITS.AGREEING_DICE : typical);
  const blank = (place) => findings.referee(score.referee)?.empty?.[place] ?? 0;
  return [
    ["A success", sortedBy(good.filter((place) => risk(place) <= typical), (place) => -dice[place])],
    ["A middling case", sortedBy(good, blank, (place) => Math.abs(dice[place] - (2 * threshold + 1) / 3))],
    ["A caught failure", sortedBy(failed.filter((place) => !trusted(place)), blank, (place) => -risk(place))],
    ["A missed failure", sortedBy(failed.filter(trusted), risk)],
    ["No model found the object", sortedBy(chosen.filter((place) => findings.nothingFound(score, place)), risk)],
  ];
}
