// What each figure shows. It mirrors report/figures/.

const HISTOGRAM_BINS = 20;

const enough = (rows) =>
  some(
    rows.filter((row) => !tooFew(row)),
    "there are too few failures or successes",
  );

/** The scores that get a line or a panel each. Of many referees, only the best do. */
function plotted(findings) {
  let scores = findings.refereeScores;
  if (scores.length > LIMITS.MOST_PLOTTED && findings.hasTruth) {
    scores = sortedBy(scores, (score) => -findings.select([score])[0].roc_auc);
  }
  return [...scores.slice(0, LIMITS.MOST_PLOTTED), ...findings.rivals];
}

const frameName = (table, place) =>
  [table.datasets[table.dataset[place]], table.images[place]].filter(Boolean).join("/");

function forest(table) {
  enough(table);
  const rows = sortedBy(table, (row) => -row.roc_auc);
  const traces = rows.flatMap((row, place) => {
    const [color, y] = [row.referee ? BLUE : ORANGE, [place, place]];
    const label = {
      mode: "text",
      x: [1],
      y: [place],
      text: [tooFew(row) ?? number(row.roc_auc)],
      textposition: "middle right",
      cliponaxis: false,
      hoverinfo: "skip",
    };
    if (tooFew(row)) return { ...label, textposition: "middle left" };
    return [
      { mode: "lines", x: [row.ci_low, row.ci_high], y, line: { color, width: 9 }, opacity: 0.35, hoverinfo: "x" },
      { mode: "lines", x: [row.group_ci_low, row.group_ci_high], y, line: { color, width: 1.5 }, hoverinfo: "x" },
      {
        mode: "markers",
        x: [row.roc_auc],
        y: [place],
        marker: { color, size: 9, symbol: row.referee ? "circle" : "square" },
        hoverinfo: "x",
      },
      { ...label, text: [`\u00a0${label.text}`] },
    ];
  });
  const lowest = Math.min(
    0.5,
    ...rows.flatMap((row) => [row.ci_low, row.group_ci_low]).filter((value) => !absent(value)),
  );
  const y = {
    tickvals: range(rows.length),
    ticktext: rows.map((row) => short(row.label, 28)),
    range: [rows.length - 0.4, -0.6],
  };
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
    return own.length
      ? line(
          index,
          short(own[0].label),
          own.map((row) => row[xField]),
          own.map((row) => row[yField]),
          mode,
        )
      : [];
  });
}

function panelForEach(findings, yTitle, draw) {
  const main = plotted(findings).filter((score) => score.signal === findings.choices.signal);
  const panels = (main.length ? main : [findings.lead]).map((score) => {
    const { title, share } = SIGNALS[score.signal];
    const places = findings.hasTruth
      ? (findings.images(score) ?? [])
      : findings.places.filter((place) => has(score, place));
    return {
      title: short(findings.label(score)),
      x: axis(short(title), share && UNIT),
      y: axis(yTitle),
      ...draw(score, places),
    };
  });
  return { height: panels.length > 2 ? 250 : 320, widest: 430 * panels.length, panels };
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
    return rocCurves(
      findings,
      scores,
      (score) => SIGNALS[score.signal].title,
      lead.referee && short(findings.label(lead)),
    );
  },

  workload(findings) {
    enough(findings.select(findings.contenders));
    const scores = plotted(findings);
    const traces = samples(findings, scores).map(([score, places]) => {
      const roc = findings.roc(score, places);
      const [failures, successes] = roc.flagged();
      const reviewed = failures.map((own, step) => (own + successes[step]) / places.length);
      return line(
        scores.indexOf(score),
        short(findings.label(score)),
        reviewed,
        failures.map((own) => own / roc.failures),
      );
    });
    const [x, y] = [
      axis(worded("Share of the frames that is reviewed"), PERCENT),
      axis("Share of the failures caught", PERCENT),
    ];
    return { height: 380, panels: [{ traces, x, y, guide: DIAGONAL }] };
  },

  risk_coverage(findings) {
    const traces = curves(
      findings,
      TABLES.risk_coverage(
        findings,
        range(91).map((step) => (10 + step) / 100),
      ),
      "coverage",
      "mean_dice",
    );
    const [x, y] = [
      axis(worded("Share of the frames that is kept"), PERCENT),
      axis(worded("Mean true Dice of the frames kept")),
    ];
    return { height: 380, panels: [{ traces, x, y }] };
  },

  thresholds(findings) {
    const traces = curves(findings, enough(TABLES.thresholds(findings)), "threshold", "roc_auc", "lines+markers");
    return {
      height: 340,
      panels: [
        { traces, x: axis("A failure is a true Dice below", { tickvals: thresholdsOf(findings) }), y: axis("AUC") },
      ],
    };
  },

  cost(findings) {
    const scores = plotted(findings);
    const shown = enough(TABLES.cost(findings)).filter(
      (row) => !absent(row.extra_passes) && (!row.referee || scores.some((score) => isAbout(row, score))),
    );
    const alike = groupedBy(
      some(shown, "the cost of this signal is not known"),
      (row) => row.referee || row.extra_passes,
    );
    const rows = [...alike.values()].map((own) => bestBy(own, (row) => row.roc_auc));
    const styled = unique([...scores, ...rows.map((row) => findings.score(row.referee, row.signal))]);
    const measures = [
      [
        "extra_passes",
        "Extra passes for each frame",
        { tickformat: "d", dtick: Math.ceil(Math.max(1, ...rows.map((row) => row.extra_passes)) / 8) },
      ],
    ];
    if (rows.some((row) => row.extra_ms > 0)) measures.push(["extra_ms", "Extra ms for each frame"]);
    const panels = measures.map(([field, title, ticks], panel) => {
      const dot = (row) =>
        line(
          styled.findIndex((score) => isAbout(row, score)),
          short(row.label),
          [row[field]],
          [row.roc_auc],
          "markers",
        );
      return {
        traces: rows.map((row) => ({ ...dot(row), showlegend: !panel })),
        x: axis(worded(title), ticks),
        y: axis("AUC"),
      };
    });
    return { height: 320, panels };
  },

  confusion(findings) {
    findings.requireTruth();
    const [row] = enough(findings.select([findings.lead]));
    const counts = [
      [row.tp, row.fn],
      [row.fp, row.tn],
    ];
    const z = counts.map((own) => own.map((cell) => cell / sum(own)));
    const text = counts.map((own, y) => own.map((cell, x) => `${count(cell)}<br>${plain(number(z[y][x], ".0%"))}`));
    const colours = {
      zmin: 0,
      zmax: 1,
      colorscale: [
        [0, "#f3f7fa"],
        [1, "#8cc0e0"],
      ],
      showscale: false,
      xgap: 2,
      ygap: 2,
    };
    const trace = {
      type: "heatmap",
      x: ["Flagged", "Not flagged"],
      y: ["Failure", "Success"],
      z,
      text,
      texttemplate: "%{text}",
      hoverinfo: "skip",
      ...colours,
    };
    const bare = { showgrid: false, showline: false };
    const panel = {
      title: `${short(row.label)}, cutoff ${number(row.cutoff)}`,
      traces: [trace],
      x: bare,
      y: { ...bare, autorange: "reversed" },
    };
    return { height: 230, widest: 460, panels: [panel] };
  },

  scatter(findings) {
    findings.requireTruth();
    const { dice, run, choices } = findings;
    return panelForEach(findings, "True Dice", (score, places) => ({
      traces: points(
        places,
        score.values,
        dice,
        (place) => dice[place] < choices.threshold,
        (place) => frameName(run, place),
      ),
      y: axis("True Dice", UNIT),
      guide: { x0: 0, x1: 1, y0: choices.threshold, y1: choices.threshold, across: true },
    }));
  },

  distribution(findings) {
    return panelForEach(findings, worded("Frames"), (score, places) => {
      const values = at(
        score.values,
        places.filter((place) => !findings.nothingFound(score, place)),
      );
      let [low, high] = SIGNALS[score.signal].share ? [0, 1] : [quantile(values, 0), quantile(values, 1)];
      if (low === high) [low, high] = [low - 0.5, high + 0.5];
      const [width, counts] = [(high - low) / HISTOGRAM_BINS, Array(HISTOGRAM_BINS).fill(0)];
      const starts = counts.map((_, bin) => low + bin * width);
      for (const value of values) counts[starts.findLastIndex((start) => start <= value)]++;
      return {
        traces: [
          {
            type: "bar",
            x: starts.map((start) => start + width / 2),
            y: counts,
            marker: { color: BLUE },
            hoverinfo: "x+y",
          },
        ],
      };
    });
  },

  primaries(findings) {
    const panels = pairsOf(findings).map(([pair, places]) => ({
      title: pair.estimate ? "Estimate: mean Agreement Dice" : "True Dice",
      traces: points(
        places,
        pair.old,
        pair.new,
        (place) => pair.old[place] - pair.new[place] > LIMITS.NOTABLE_CHANGE,
        (place) => frameName(pair, place),
      ),
      x: axis(`Old: ${short(pair.against)}`, UNIT),
      y: axis(`New: ${short(pair.primary)}`, UNIT),
      guide: DIAGONAL,
    }));
    return panels.length
      ? { height: 350, widest: 440 * panels.length, panels, estimate: STUDY.pairs.some((pair) => pair.estimate) }
      : null;
  },
};
