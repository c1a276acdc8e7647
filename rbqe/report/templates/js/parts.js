// The parts of a view as elements.

const ROWS_AT_FIRST = 12;
const slider = byId("catch");

const button = (text, click, attributes = {}) => element("button", { type: "button", click, ...attributes }, text);
const items = (texts) => texts.map((text) => element("li", {}, text));
const statements = (list) =>
  list.map(([topic, text]) => element("div", {}, element("dt", {}, topic), element("dd", {}, text)));
const keyFigure = ([value, what, detail]) =>
  element("div", {}, element("strong", {}, value), element("span", {}, what), element("small", {}, detail));

const save = (name, address) => element("a", { href: address, download: name }).click();
const saveText = (name, text) =>
  save(name, URL.createObjectURL(new Blob([text], { type: "text/plain;charset=utf-8" })));

/** A table or a figure. `files` are those beside the page, and `suffix` tells the saved files of each view apart. */
function partOf(part, files, suffix) {
  const name = `${part.name}-${suffix}`;
  const saveChart = (format) => async () => save(`${name}.${format}`, await pictureOf(part.chart, part.facts, format));
  const latex = () => part.tex.map(shared).join("\n").replace("{FILE.png}", `{${name}.png}`);
  const buttons = [
    ...(part.csv ? [button("CSV", () => saveText(`${name}.csv`, part.csv.map(shared).join("")))] : []),
    ...(part.chart ? [button("PNG", saveChart("png")), button("SVG", saveChart("svg"))] : []),
    ...(part.tex ? [button("LaTeX", () => saveText(`${name}.tex`, latex()))] : []),
  ];
  const links = files.map((file) => element("a", { href: file }, file.split("/").at(-1)));
  const tools = [buttons.length && "Save", ...buttons, links.length && element("span", {}, "Open"), ...links];
  const header = element(
    "header",
    {},
    element("h3", {}, part.title),
    element("p", { class: "tools" }, ...tools),
    element("p", { class: "caption" }, part.caption),
    element("ul", { class: "choices" }, ...items(part.facts)),
  );
  if (part.chart) return [header, plotOf(part.chart, part.title)];
  if (part.strips) return [header, element("div", { class: "examples" }, ...part.strips.map(strip))];
  return [header, ...sortableTable(part)];
}

function strip([kind, name, scores, pictures]) {
  const picture = ([title, place]) =>
    element("figure", {}, element("img", { src: shared(place), alt: title }), element("figcaption", {}, title));
  const caption = element("p", {}, element("strong", {}, `${kind}: `), `${name}, ${scores}`);
  return element("div", { class: "example" }, caption, element("div", {}, ...pictures.map(picture)));
}

function sortableTable({ title, headings, numeric, rows, in_blocks }) {
  const kind = (column) => (numeric[column] ? "number" : null);
  const cell = (text, column) => element("td", { class: kind(column) }, text);
  const lines = rows.map((row) => element("tr", {}, ...shared(row).map(cell)));
  const body = element("tbody", {}, ...lines);
  const heads = headings.map((text, column) =>
    element(
      "th",
      { scope: "col", class: kind(column) },
      button(text, () => sortBy(column)),
    ),
  );

  /** A cell that shows no number comes last, whichever way the numbers run. */
  function sortBy(column) {
    const sign = heads[column].ariaSort === "ascending" ? -1 : 1;
    heads.forEach((head, own) => (head.ariaSort = own !== column ? null : sign > 0 ? "ascending" : "descending"));
    const text = (line) => line.cells[column].textContent;
    const value = (line) => parseFloat(text(line).replace(/[,<>]/g, ""));
    const byNumber = (one, other) => isNaN(value(one)) - isNaN(value(other)) || sign * (value(one) - value(other)) || 0;
    const byWords = (one, other) => sign * text(one).localeCompare(text(other), undefined, { numeric: true });
    body.append(...lines.toSorted(numeric[column] ? byNumber : byWords));
  }

  // Folded, a table in blocks would hide its second one.
  const long = rows.length > ROWS_AT_FIRST + 3 && !in_blocks;
  const table = element("table", {}, element("thead", {}, element("tr", {}, ...heads)), body);
  const region = { class: long ? "scroll folded" : "scroll", tabindex: 0, role: "region", "aria-label": title };
  const scroll = element("div", region, table);
  const showAll = () => (scroll.classList.remove("folded"), unfold.remove());
  const unfold = button(`Show all ${rows.length} rows`, showAll, { class: "unfold" });
  return long ? [scroll, unfold] : [scroll];
}

/** For each score, a bar of the frames to review at the slider's place. The last is that of a random order. */
function reviewBars(review) {
  const bars = review.map(([label, style, frames, counts]) => {
    const reviewed = array(counts)[slider.value - slider.min];
    const [share, filled] = [(100 * reviewed) / frames, element("span")];
    Object.assign(filled.style, { width: `${share}%`, background: colourOf(style) });
    const percent = share > 99.5 && share < 100 ? ">99" : share < 0.5 ? "<1" : Math.round(share);
    const text = element("output", {}, `${reviewed.toLocaleString("en")} of ${frames.toLocaleString("en")} (${percent}%)`);
    return [share, element("li", {}, element("span", {}, label), element("span", { class: "bar" }, filled), text)];
  });
  const chance = bars.splice(-1);
  return [...bars.sort(([one], [other]) => one - other), ...chance].map(([, bar]) => bar);
}
