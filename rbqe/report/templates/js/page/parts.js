// The parts of the page as elements. Users' text only ever becomes a text node.

const ROWS_AT_FIRST = 12;
const PRINT_WIDTH = 700;
const SAVED_WIDTH = 900;

function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") made.addEventListener(name, value);
    else if (value !== null && value !== false) made.setAttribute(name, value);
  }
  made.append(...children.filter((child) => child || child === 0));
  return made;
}

const statements = (list) =>
  list.map(([topic, text]) => element("div", {}, element("dt", {}, topic), element("dd", {}, text)));
const button = (text, click, attributes = {}) => element("button", { type: "button", click, ...attributes }, text);

function save(name, address) {
  element("a", { href: address, download: name }).click();
}

const saveText = (name, text) =>
  save(name, URL.createObjectURL(new Blob([text], { type: "text/plain;charset=utf-8" })));

/** A name that tells the files of different choices apart. */
function fileName(name, { choices }) {
  return [name, ...Object.values(choices)]
    .filter(Boolean)
    .join("-")
    .replace(/[^A-Za-z0-9_-]+/g, "_");
}

/** The title, the caption and the choices of a part, with the buttons that save it and the links to its files. */
function heading({ title, caption, facts: said }, buttons, files) {
  const links = files.map((file) => element("a", { href: file }, file.split("/").at(-1)));
  const tools = element(
    "p",
    { class: "tools" },
    buttons.length > 0 && "Save",
    ...buttons,
    links.length > 0 && element("span", {}, "Open"),
    ...links,
  );
  const chips = element("ul", { class: "choices" }, ...said.map((fact) => element("li", {}, fact)));
  return element("header", {}, element("h3", {}, title), tools, element("p", { class: "caption" }, caption), chips);
}

/** The files beside the page hold only the choices of the command. */
function isOpening({ choices }, but = []) {
  return Object.entries(STUDY.opening).every(([name, value]) => but.includes(name) || choices[name] === value);
}

function tablePart(name, findings) {
  const fixed = !TABLES[name] && STUDY.primaries[findings.run.primary]?.fixed[name];
  const rows = TABLES[name]?.(findings);
  if (!fixed && !rows?.length) return [];
  const shown = fixed || grid(name, rows, findings);
  const caption = fixed ? `${shown.caption} This table does not follow the choices above.` : shown.caption;
  const buttons = [button("LaTeX", () => saveText(`${fileName(name, findings)}.tex`, latexTable(shown)))];
  if (rows) buttons.unshift(button("CSV", () => saveText(`${fileName(name, findings)}.csv`, csvTable(rows, findings))));
  const files =
    STUDY.has_files && (fixed || isOpening(findings, ["primary", "seed"]))
      ? [`tables/${name}.csv`, `tables/${name}.tex`]
      : [];
  return [heading({ ...shown, caption }, buttons, files), ...sortableTable(shown)];
}

function sortableTable({ title, headings, numeric, rows }) {
  const kind = (column) => (numeric[column] ? "number" : null);
  const lines = rows.map((row) =>
    element("tr", {}, ...row.map(([text], column) => element("td", { class: kind(column) }, text))),
  );
  const body = element("tbody", {}, ...lines);
  const heads = headings.map((text, column) =>
    element(
      "th",
      { scope: "col", class: kind(column) },
      button(text, () => sortBy(column)),
    ),
  );

  function sortBy(column) {
    const sign = heads[column].ariaSort === "ascending" ? -1 : 1;
    heads.forEach((head, own) => (head.ariaSort = own !== column ? null : sign > 0 ? "ascending" : "descending"));
    const byWords = (one, other) =>
      sign * rows[one][column][0].localeCompare(rows[other][column][0], undefined, { numeric: true });
    const order = range(rows.length);
    body.append(
      ...at(
        lines,
        numeric[column] ? sortedBy(order, (row) => sign * (rows[row][column][1] ?? NaN)) : order.sort(byWords),
      ),
    );
  }

  const long = rows.length > ROWS_AT_FIRST + 3;
  const table = element("table", {}, element("thead", {}, element("tr", {}, ...heads)), body);
  const scroll = element(
    "div",
    { class: long ? "scroll folded" : "scroll", tabindex: 0, role: "region", "aria-label": title },
    table,
  );
  const unfold = button(`Show all ${rows.length} rows`, () => (scroll.classList.remove("folded"), unfold.remove()), {
    class: "unfold",
  });
  return long ? [scroll, unfold] : [scroll];
}

// Drawing is the slowest step, so a figure is drawn when it comes near the screen, or when the page is printed.
const plots = new Map();
const nearScreen = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach(({ target }) => draw(target)),
  { rootMargin: "400px" },
);

function draw(plot, room = plot.clientWidth) {
  if (!plots.has(plot) || !room || plot.dataset.room === String(room)) return;
  const { data, layout } = laidOut(plots.get(plot), room);
  plot.dataset.room = room;
  plot.style.minHeight = "";
  Plotly.newPlot(plot, data, layout, { displayModeBar: false, showTips: false });
}

function forgetPlots(part) {
  for (const plot of part.querySelectorAll(".plot")) {
    nearScreen.unobserve(plot);
    plots.delete(plot);
    Plotly.purge(plot);
  }
}

function drawAgain() {
  for (const plot of plots.keys()) {
    nearScreen.unobserve(plot);
    nearScreen.observe(plot);
  }
}

function described(name, findings, estimate) {
  const plot = WORDS.plots[name];
  const caption = fill((estimate && plot.without_truth) || plot.caption, {
    trusted_side: SIGNALS[findings.choices.signal].higher ? "right" : "left",
  });
  const subsets = findings.hasTruth ? [findings.choices.subset] : [];
  return {
    name,
    title: worded(plot.title),
    caption,
    facts: facts(findings, subsets, name === "primaries" ? `${plot.ignores} primary seed` : plot.ignores),
  };
}

function figureFiles(name, findings) {
  const owners =
    name === "primaries"
      ? Object.values(STUDY.primaries)
      : [STUDY.primaries[findings.run.primary]].filter((own) => own?.seed === findings.run.seed);
  const files = isOpening(findings, ["primary", "seed"]) ? owners.flatMap((own) => own.files[name] ?? []) : [];
  return files.flatMap((file) => [file, file.replace(/pdf$/, "tex")]);
}

async function saveFigure(figure, words, name, format) {
  const { data, layout } = laidOut(figure, SAVED_WIDTH);
  const said = [...(STUDY.synthetic ? ["SYNTHETIC DATA"] : []), ...words.facts].map((fact) => short(fact, 60));
  const perLine = layout.width < 600 ? 2 : 4;
  const lines = range(Math.ceil(said.length / perLine)).map((row) =>
    said.slice(perLine * row, perLine * (row + 1)).join(" · "),
  );
  layout.title = {
    text: lines.join("<br>"),
    font: { size: 11, color: "#56616f" },
    x: 0.01,
    y: 1,
    yanchor: "top",
    pad: { t: 16 },
  };
  layout.margin.t += 16 * lines.length + 12;
  layout.height += 16 * lines.length + 12;
  save(
    `${name}.${format}`,
    await Plotly.toImage(
      { data, layout },
      { format, width: layout.width, height: layout.height, scale: format === "png" ? 3 : 1 },
    ),
  );
}

function figurePart(name, findings) {
  if (name === "gallery") return galleryPart(findings);
  const figure = FIGURES[name](findings);
  if (!figure) return [];
  const [words, file] = [described(name, findings, figure.estimate), fileName(name, findings)];
  const plot = element("div", { class: "plot", role: "img", "aria-label": words.title });
  plot.style.minHeight = `${laidOut(figure, document.getElementById("answer").clientWidth).layout.height}px`;
  plots.set(plot, figure);
  nearScreen.observe(plot);
  const buttons = [
    ...["png", "svg"].map((format) => button(format.toUpperCase(), () => saveFigure(figure, words, file, format))),
    button("LaTeX", () => saveText(`${file}.tex`, latexFigure(words, `${file}.png`))),
  ];
  return [heading(words, buttons, figureFiles(name, findings)), plot];
}

function galleryPart(findings) {
  const picture = ([title, src]) =>
    element("figure", {}, element("img", { src, alt: worded(title) }), element("figcaption", {}, title));
  const strips = examples(findings).map(({ kind, name, scores, pictures }) =>
    element(
      "div",
      { class: "example" },
      element("p", {}, element("strong", {}, `${kind}: `), `${name}, ${scores}`),
      element("div", {}, ...pictures.map(picture)),
    ),
  );
  const words = described("gallery", findings);
  words.caption += worded(
    ` The rules choose among the ${STUDY.primaries[findings.run.primary].examples.length} frames that this file embeds.`,
  );
  return [heading(words, [], figureFiles("gallery", findings)), element("div", { class: "examples" }, ...strips)];
}

/** The few numbers that a reader looks for first. */
function keyFigures(findings) {
  if (!findings.ranked.length) return [];
  const [best] = findings.ranked;
  const needed = TABLES.workload(findings, [LIMITS.USUAL_CATCH_PERCENT]).find((row) => isAbout(row, best));
  const [low, high] = absent(best.group_ci_low) ? [best.ci_low, best.ci_high] : [best.group_ci_low, best.group_ci_high];
  const cards = [
    [number(best.roc_auc), `AUC of ${best.label}`, `95% interval ${number(low)} to ${number(high)}`],
    [
      number(needed.review_share, ".0%"),
      fill("of the frames to review", {}),
      fill("to catch {catch:.0%} of the failures", needed),
    ],
    [count(best.failures), "failures", fill("among {n:,.0f} frames", best)],
    [number(best.primary_dice), "the primary's mean Dice", "with its empty masks counted"],
  ];
  return cards.map(([value, what, detail]) =>
    element("div", {}, element("strong", {}, value), element("span", {}, what), element("small", {}, detail)),
  );
}

/** For each score, a bar of the frames to review to catch `percent` of the failures. */
function reviewBars(findings, percent) {
  const [rows, scores] = [TABLES.workload(findings, [percent]), plotted(findings)];
  const bar = (label, row, colour) => {
    const filled = element("span");
    Object.assign(filled.style, { width: `${100 * row.review_share}%`, background: colour });
    const text = fill("{reviewed:,.0f} of {n:,.0f} ({review_share:.0%})", row);
    return element(
      "li",
      {},
      element("span", {}, label),
      element("span", { class: "bar" }, filled),
      element("output", {}, text),
    );
  };
  const { n, failures } = rows.find((row) => isAbout(row, findings.lead)) ?? rows[0];
  // In a random order, the k-th of f failures among n frames is expected at place k(n + 1)/(f + 1).
  const expected = Math.round((Math.ceil((percent * failures) / 100) * (n + 1)) / (failures + 1));
  return [
    ...sortedBy(rows, (row) => row.review_share).map((row) =>
      bar(row.label, row, colourOf(scores.findIndex((score) => isAbout(row, score)))),
    ),
    bar("In a random order", { n, reviewed: expected, review_share: expected / n }, "#c3cad2"),
  ];
}
