// A table in words, as LaTeX and as CSV. It mirrors report/tables/ and report/latex.py.

const numberIn = (column, row) => number(row[column.field], column.form);

const STYLES = {
  words: (column, row) => row[column.field] || BLANK,
  flag: (column, row) => (absent(row[column.field]) ? BLANK : row[column.field] ? "yes" : "no"),
  signal: (column, row) => SIGNALS[row[column.field]].title,
  score: (_, row) => row.label,
  referee: (_, row) => (row.referee ? row.label : BLANK),
  side: (column, row) => row[`${column.field}_label`],
  number: numberIn,
  or_blank: (column, row) => (tooFew(row) ? BLANK : numberIn(column, row)),
  or_reason: (column, row) => tooFew(row) || numberIn(column, row),
  interval(column, row) {
    const high = number(row[column.field.replace("low", "high")], column.form);
    return high === BLANK ? BLANK : `${numberIn(column, row)}${column.form.includes("+") ? " to " : "-"}${high}`;
  },
  spread(column, row) {
    const deviation = row[column.field.replace("_mean", "_sd")];
    return numberIn(column, row) + (absent(deviation) ? "" : ` ± ${number(deviation, column.form)}`);
  },
};

/** A cell is its text, and the number that it sorts by or null. */
function cellOf(column, row) {
  let text = STYLES[column.style](column, row);
  if (column.over_groups && text === BLANK) text = row.note?.match(/^(no groups|too few groups)/)?.[0] ?? text;
  const showsNumber = column.form && /^[-+<>]*\d/.test(text) && !absent(row[column.field]);
  return [printable(text), showsNumber ? row[column.field] : null];
}

function spreadAcross([field, heading], columns, records) {
  const [leading, last, heads] = [columns.slice(0, -1), columns.at(-1), unique(records.map((record) => record[field]))];
  const start = (record) => leading.map((column) => cellOf(column, record));
  const rows = [...groupedBy(records, (record) => JSON.stringify(start(record))).values()].map((own) => [
    ...start(own[0]),
    ...heads.map((head) => cellOf(last, own.find((record) => record[field] === head) ?? {})),
  ]);
  return [[...leading, ...heads.map((value) => ({ ...last, heading: fill(heading, { value }) }))], rows];
}

function grid(name, table, findings) {
  const sheet = WORDS.sheets[name];
  const withoutTruth = "estimate" in table[0] ? table.some((row) => row.estimate) : !findings.hasTruth;
  let caption = worded((withoutTruth && sheet.without_truth) || sheet.caption);
  const records = sheet.listed
    ? [...groupedBy(table, (row) => row.primary).values()].flatMap((own) => own.slice(0, sheet.listed))
    : table;
  if (records.length < table.length)
    caption += ` ${fill(WORDS.shortened, { shown: records.length, rows: table.length })}`;

  const varying = ["primary", "seed"].filter((key) => unique(records.map((row) => row[key])).length > 1);
  const subsets = unique(records.map((row) => row.subset).filter(Boolean));
  const own = sheet.columns.split(" ").filter((key) => key !== "subset" || subsets.length > 1);
  let columns = [...(own.includes("new_model") ? [] : varying), ...own].map((key) => WORDS.columns[key]);
  let rows = records.map((record) => columns.map((column) => cellOf(column, record)));
  if (sheet.across) [columns, rows] = spreadAcross(sheet.across, columns, records);

  const kept = range(columns.length).filter((index) => rows.some((row) => row[index][0] !== BLANK));
  const { primary, seed } = { ...findings.choices, ...records[0] };
  const ignores = [sheet.ignores, ...varying, withoutTruth ? "threshold" : ""].join(" ");
  return {
    name,
    title: worded(sheet.title),
    caption,
    facts: facts(findings, subsets, ignores, { primary, seed }),
    headings: at(columns, kept).map((column) => worded(column.heading)),
    numeric: at(columns, kept).map((column) => Boolean(column.form)),
    rows: rows.map((row) => at(row, kept)),
  };
}

const latexText = (text) =>
  [...printable(text)].map((character) => STUDY.latex_escapes[character] ?? character).join("");
const substitute = (template, values) => template.replace(/\$(\w+)/g, (_, name) => values[name]);
const latexCaption = (title, caption, said) =>
  latexText([`${title}.`, caption, ...said.map((fact) => `${fact}.`), STUDY.remark].filter(Boolean).join(" "));

function latexTable({ name, title, caption, facts: said, headings, numeric, rows }) {
  const numeral = (text) =>
    latexText(text)
      .replace(/(?<=\d)-/g, "--")
      .replace(/(^| )-/g, (_, before) => `${before}$-$`);
  const stacked = (heading) =>
    latexText(heading).replace(/^(.+) (\S+)$/, (_, start, last) => `\\shortstack[r]{${start}\\\\${last}}`);
  const lines = rows.map((row) =>
    row.map(([text, value]) => (value === null ? latexText(text) : numeral(text))).join(" & "),
  );
  const parts = range(Math.ceil(lines.length / LIMITS.ROWS_ON_A_PAGE)).map((part) =>
    substitute(WORDS.latex_table, {
      caption: part ? latexCaption(`${title}, continued`, "", said) : latexCaption(title, caption, said),
      label: name.replaceAll("_", "-") + (part ? `-${part + 1}` : ""),
      alignment: numeric.map((own) => (own ? "r" : "l")).join(""),
      headings: headings.map((heading, index) => (numeric[index] ? stacked(heading) : latexText(heading))).join(" & "),
      rows: lines.slice(part * LIMITS.ROWS_ON_A_PAGE, (part + 1) * LIMITS.ROWS_ON_A_PAGE).join(" \\\\\n"),
    }),
  );
  return parts.join("\\clearpage\n");
}

function latexFigure({ name, title, caption, facts: said }, file) {
  return substitute(WORDS.latex_figure, {
    file,
    caption: latexCaption(title, caption, said),
    label: name.replaceAll("_", "-"),
  });
}

/** Every row with every digit. Text that a spreadsheet would run as a formula is protected, as in core/cells.py. */
function csvTable(table, { choices }) {
  const whose = {
    primary: choices.primary,
    seed: choices.seed,
    class: choices.class,
    dataset: choices.dataset,
    threshold: choices.threshold,
  };
  const rows = table.map((row) => ({ ...whose, ...row, synthetic: STUDY.synthetic }));
  const columns = unique(rows.flatMap(Object.keys)).filter((column) => !column.endsWith("label"));
  const cell = (value) => {
    if (typeof value === "string") return `"${value.replace(/^(?='*[=+\-@\t\r])/, "'").replaceAll('"', '""')}"`;
    return absent(value) ? "" : Number(value);
  };
  return [columns, ...rows.map((row) => columns.map((column) => cell(row[column])))]
    .map((line) => `${line.join(",")}\n`)
    .join("");
}
