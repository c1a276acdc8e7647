// The reader's choices, and bringing the page into line with them.

const SUBSET_NAMES = {
  primary_nonempty: "The primary found something",
  all: "The truth holds an object",
  benchmark: "The paper's benchmark",
  both_nonempty: "Both models found something",
};
const WORK_AT_ONCE_MS = 40;
const byId = (id) => document.getElementById(id);
const [main, slider] = [document.querySelector("main"), byId("catch")];
let [findings, waiting, leftOut] = [null, [], new Map()];

/** For each choice, its [value, label] pairs. They depend on the choices before it, which `settled` fixes first. */
const OPTIONS = {
  primary: () => unique(STUDY.runs.map((run) => run.primary)).map((name) => [name, name]),
  seed: (choices) => unique(runsOf(choices, "primary").map((run) => run.seed)).map((seed) => [seed, seed]),
  class: (choices) => runsOf(choices, "primary", "seed").map((run) => [run.class, run.class ?? "The worst class"]),
  threshold: () =>
    sortedBy(unique([...range(19).map((step) => (step + 1) / 20), ...STUDY.thresholds]), Number).map((value) => [
      value,
      `True Dice below ${value}`,
    ]),
  signal: (choices) =>
    unique(runOf(choices).scores.map((score) => score.signal)).map((name) => [name, SIGNALS[name].title]),
  subset(choices) {
    const names = Object.keys(runOf(choices).subsets).filter(
      (name) => name !== "both_nonempty" || SIGNALS[choices.signal].needs_referee,
    );
    return names.map((name) => [name, `${SUBSET_NAMES[name]} (${name})`]);
  },
  dataset(choices) {
    const { datasets } = runOf(choices);
    return [
      [null, "All data sets"],
      ...(datasets.length > 1 || STUDY.opening.dataset !== null ? datasets : []).map((name) => [
        name,
        name || "unnamed",
      ]),
    ];
  },
};

const runsOf = (choices, ...names) => STUDY.runs.filter((run) => names.every((name) => run[name] === choices[name]));
const runOf = (choices) => runsOf(choices, "primary", "seed", "class")[0];

/** The wanted choices, each replaced by the command's or by the first where the others rule it out. */
function settled(wanted) {
  const choices = {};
  for (const [name, options] of Object.entries(OPTIONS)) {
    const values = options(choices).map(([value]) => value);
    const found = [wanted[name], STUDY.opening[name]].flatMap((own) =>
      values.filter((value) => String(value) === String(own)),
    );
    choices[name] = [...found, ...values][0];
  }
  return choices;
}

function showChoices(choices) {
  for (const [name, options] of Object.entries(OPTIONS)) {
    const [select, pairs] = [byId(`choose-${name}`), options(choices)];
    const option = ([value, label]) =>
      element("option", { value: String(value), selected: value === choices[name] }, label);
    const groups =
      name === "signal" &&
      groupedBy(pairs, ([signal]) => (SIGNALS[signal].needs_referee ? "With a referee" : "From the primary alone"));
    select.replaceChildren(
      ...(groups
        ? [...groups].map(([label, own]) => element("optgroup", { label }, ...own.map(option)))
        : pairs.map(option)),
    );
    const needsTruth = name === "threshold" || name === "subset";
    select.parentElement.hidden = pairs.length < 2 || (needsTruth && !runOf(choices).subsets.all.includes(1));
  }
  byId("reset").hidden = isOpening(findings);
}

/** The address keeps the choices, so that a reload or a bookmark shows the same page. */
function remember(choices) {
  const changed = Object.entries(choices).filter(([name, value]) => value !== STUDY.opening[name]);
  const address = new URL(location.href);
  address.search = new URLSearchParams(changed);
  try {
    history.replaceState(null, "", address);
  } catch {
    // A viewer that sandboxes the page forbids this, and nothing else depends on it.
  }
}

function command({ choices, hasTruth }) {
  const quoted = new Map(STUDY.command.quoted);
  const { own, higher } = SIGNALS[choices.signal];
  const options = {
    threshold: choices.threshold,
    subset: hasTruth ? choices.subset : null,
    dataset: quoted.get(choices.dataset),
    signal: own ? `${choices.signal}:${higher ? "higher" : "lower"}` : choices.signal,
    class: quoted.get(choices.class),
    out: "study",
  };
  return [
    STUDY.command.start,
    ...Object.entries(options).flatMap(([name, value]) => (value ? `--${name} ${value}` : [])),
  ].join(" ");
}

/** Put what `make` returns into `part`. If the part is left out, hide it and note the reason. */
function show(part, make, title) {
  forgetPlots(part);
  try {
    part.replaceChildren(...make());
  } catch (error) {
    part.replaceChildren();
    if (!(error instanceof LeftOut)) throw error;
    if (title) cached(leftOut, worded(error.message), () => []).push(worded(title));
  }
}

function showReviewBars() {
  byId("catch-percent").textContent = `${slider.value}%`;
  show(byId("bars"), () => reviewBars(findings, Number(slider.value)));
}

function showPart(part) {
  const [name, suffix] = part.dataset.part.split(".");
  const [make, { title }] = suffix === "csv" ? [tablePart, WORDS.sheets[name]] : [figurePart, WORDS.plots[name]];
  show(part, () => make(name, findings), title);
  part.classList.remove("stale");
}

function finish() {
  for (const section of document.querySelectorAll("section[data-question]")) {
    section.hidden = document.querySelector(`nav a[href="#${section.id}"]`).hidden =
      !section.querySelector("[data-part] > *");
  }
  const reasons = [...leftOut].map(([reason, titles]) =>
    element("li", {}, element("strong", {}, `${reason[0].toUpperCase()}${reason.slice(1)}: `), `${titles.join("; ")}.`),
  );
  byId("left-out").replaceChildren(...reasons);
  byId("left-out").parentElement.hidden = !reasons.length;
  main.ariaBusy = "false";
}

/** Work through the waiting parts, and let the browser answer the reader in between. */
function work(until = performance.now() + WORK_AT_ONCE_MS) {
  if (!waiting.length) return;
  while (waiting.length && performance.now() < until) showPart(waiting.shift());
  if (waiting.length) setTimeout(() => work());
  else finish();
}

function choose(wanted) {
  const choices = settled(wanted);
  [findings, leftOut, main.ariaBusy] = [findingsFor(choices), new Map(), "true"];
  showChoices(choices);
  remember(choices);
  const said = facts(findings, findings.hasTruth ? [choices.subset] : [], "");
  byId("chosen").replaceChildren(...said.map((fact) => element("li", {}, fact)));
  byId("whose").textContent = `When ${findings.run.label} fails`;
  byId("command").textContent = command(findings);
  show(byId("key-figures"), () => keyFigures(findings));
  show(byId("statements"), () => statements(answer(findings)));
  show(byId("verdicts"), () => statements(primaryVerdicts(findings)));
  showReviewBars();
  const parts = [...document.querySelectorAll("[data-part]")];
  parts.forEach((part) => part.classList.add("stale"));
  waiting = sortedBy(parts, (part) => part.getBoundingClientRect().bottom < 0);
  work();
}

for (const name of Object.keys(OPTIONS)) {
  byId(`choose-${name}`).addEventListener("change", ({ target }) =>
    choose({ ...findings.choices, [name]: target.value }),
  );
}
byId("reset").addEventListener("click", () => choose(STUDY.opening));
slider.value = LIMITS.USUAL_CATCH_PERCENT;
slider.addEventListener("input", showReviewBars);
addEventListener("resize", drawAgain);
addEventListener("afterprint", drawAgain);
addEventListener("beforeprint", () => {
  work(Infinity);
  for (const plot of plots.keys()) draw(plot, PRINT_WIDTH);
});
document.documentElement.classList.add("live");
choose({ ...STUDY.opening, ...Object.fromEntries(new URLSearchParams(location.search)) });
