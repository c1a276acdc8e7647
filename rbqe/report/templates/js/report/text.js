// Numbers and names as text. It mirrors report/text.py and report/facts.py.

const BLANK = "-";

/** `toFixed`, but an exact half goes to the even digit, as it does in Python. */
function fixed(value, digits) {
  const [, kept, rest] = value.toFixed(digits + 40).match(/^(.*)(\d{40})$/) ?? [];
  const down = kept?.replace(/\.$/, "");
  return /^50*$/.test(rest) && down.at(-1) % 2 === 0 ? down : value.toFixed(digits);
}

/** The part of Python's format language that the templates use. */
function formatted(value, form) {
  if (form === "g") return String(Number(value.toPrecision(6)));
  const [, plus, commas, digits, kind] = form.match(/^(\+?)(,?)\.(\d)([fe%])$/);
  const size = Math.abs(value);
  let text =
    kind === "e"
      ? size.toExponential(digits).replace(/([+-])(\d)$/, "$10$2")
      : fixed(kind === "%" ? 100 * size : size, +digits);
  if (commas) text = text.replace(/^\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ","));
  return (value < 0 || Object.is(value, -0) ? "-" : plus) + text + (kind === "%" ? "%" : "");
}

function number(value, form = ".3f") {
  if (absent(value)) return BLANK;
  if (form === "p") form = value >= 0.001 ? ".3f" : ".1e";
  const text = formatted(+value, form);
  if (form.endsWith("%") && value > 0 && value < 1 && [0, 100].includes(parseFloat(text))) {
    const step = 10 ** -(2 + Number(form[1]));
    return value < 0.5 ? `<${formatted(step, form)}` : `>${formatted(1 - step, form)}`;
  }
  return text;
}

const count = (value) => number(value, ",.0f");
const printable = (text) => text.replace(/[\p{C}\p{Z}]/gu, " ");
const listed = (items) => [items.slice(0, -1).join(", "), items.at(-1)].filter(Boolean).join(" and ");

/** Our own text, with "volume" for "frame" in a study of volumes. Names must be filled in afterwards. */
function worded(text) {
  if (!STUDY.volumes) return text;
  const noun = (word) => (word[0] === "f" ? "volume" : "Volume");
  return text.replace(/videos? or (a )?/g, "").replace(/(?<![{\w])[Ff]rame(?=s?\b)/g, noun);
}

function fill(template, values) {
  return worded(template).replace(/\{(\w+)(?::([^}]+))?\}/g, (_, name, form) =>
    form ? number(values[name], form) : values[name],
  );
}

/** The choices behind a table or a figure, less those that it `ignores`. */
function facts(findings, subsets, ignores, changes = {}) {
  const { run, choices } = findings;
  const values = {
    ...choices,
    primary: run.primary && run.label,
    threshold: findings.hasTruth ? choices.threshold : null,
    subset: subsets.join(", "),
    signal: SIGNALS[choices.signal].title,
    ...changes,
  };
  const shown = Object.entries(WORDS.facts).filter(([name]) => values[name] && !ignores.split(" ").includes(name));
  return shown.map(([, template]) => fill(template, values));
}
