// The reader's choices, and bringing the page into line with them.

const NAMES = Object.keys(STUDY.options);
const OPENING = STUDY.views[0].choices;
const keyOf = (choices) => JSON.stringify(NAMES.map((name) => choices[name]));
const VIEWS = new Map(STUDY.views.map((view) => [keyOf(view.choices), view]));
const publicName = (name) => name.replace("_name", "");
const selectOf = (name) => byId(`choose-${publicName(name)}`);
let chosen = null;

/** The options of a choice that the choices before it allow. */
function optionsOf(name, choices) {
  const earlier = NAMES.slice(0, NAMES.indexOf(name));
  const offers = STUDY.offers.filter((offer) => earlier.every((each) => offer[each].includes(choices[each])));
  return STUDY.options[name].filter(({ value }) => offers.some((offer) => offer[name].includes(value)));
}

/** The wanted choices, each replaced by the command's or by the first where the others rule it out. */
function settled(wanted) {
  const choices = {};
  for (const name of NAMES) {
    const values = optionsOf(name, choices).map(({ value }) => value);
    const found = [wanted[name], OPENING[name]].flatMap((own) => values.filter((value) => `${value}` === `${own}`));
    choices[name] = [...found, ...values][0];
  }
  return choices;
}

function showChoices() {
  for (const name of NAMES) {
    const [select, options, groups] = [selectOf(name), optionsOf(name, chosen), new Map()];
    select.replaceChildren();
    for (const { value, label, group } of options) {
      if (group && !groups.has(group)) groups.set(group, select.appendChild(element("optgroup", { label: group })));
      const held = VIEWS.has(keyOf(settled({ ...chosen, [name]: value })));
      const attributes = { value: `${value}`, selected: value === chosen[name] };
      (groups.get(group) ?? select).append(element("option", attributes, held ? label : `${label} (by command)`));
    }
    select.parentElement.hidden = options.length < 2;
  }
  byId("reset").hidden = keyOf(chosen) === keyOf(OPENING);
}

function showSlider() {
  byId("catch-percent").textContent = `${slider.value}%`;
  byId("bars").replaceChildren(...reviewBars(VIEWS.get(keyOf(chosen)).review));
}

function showView(view, suffix) {
  byId("chosen").replaceChildren(...items(view.facts));
  byId("whose").textContent = `When ${view.label} fails`;
  byId("key-figures").replaceChildren(...view.key_figures.map(keyFigure));
  byId("verdicts").replaceChildren(...statements(view.verdicts));
  byId("statements").replaceChildren(...statements(view.answer));
  byId("notices").replaceChildren(...items(shared(view.notices)));
  showSlider();
  forgetCharts();
  for (const holder of document.querySelectorAll("[data-part]")) {
    const name = holder.dataset.part;
    holder.replaceChildren(...(name in view.parts ? partOf(shared(view.parts[name]), view.files[name] ?? [], suffix) : []));
  }
  const reason = ([why, titles]) => element("li", {}, element("strong", {}, `${why}: `), `${titles}.`);
  byId("left-out").replaceChildren(...shared(view.left_out).map(reason));
  byId("left-out").parentElement.hidden = !shared(view.left_out).length;
}

function show(wanted) {
  chosen = settled(wanted);
  const view = VIEWS.get(keyOf(chosen));
  const suffix = Object.values(chosen).filter(Boolean).join("-").replace(/[^\w-]+/g, "_");
  const argument = (name) => STUDY.options[name].find(({ value }) => value === chosen[name]).argument ?? [];
  byId("command").textContent = [STUDY.command, ...NAMES.flatMap(argument), `--out study-${suffix}`].join(" ");
  [byId("not-held").hidden, byId("view").hidden] = [!!view, !view];
  showChoices();
  if (view) showView(view, suffix);
  for (const section of document.querySelectorAll("section[data-question]")) {
    const link = document.querySelector(`nav a[href="#${section.id}"]`);
    section.hidden = link.hidden = !view || !section.querySelector("[data-part] > *");
  }
}

/** The address keeps the choices, so that Back, a reload and a bookmark show the page as it was. */
function choose(wanted) {
  show(wanted);
  const changed = NAMES.filter((name) => chosen[name] !== OPENING[name]);
  const address = new URL(location.href);
  address.search = new URLSearchParams(changed.map((name) => [publicName(name), chosen[name]]));
  try {
    history.pushState(null, "", address);
  } catch {
    // A viewer that sandboxes the page forbids this, and nothing else depends on it.
  }
}

function followAddress() {
  const asked = new URLSearchParams(location.search);
  const wanted = settled(Object.fromEntries(NAMES.map((name) => [name, asked.get(publicName(name)) ?? OPENING[name]])));
  if (!chosen || keyOf(wanted) !== keyOf(chosen)) show(wanted);
}

for (const name of NAMES) {
  selectOf(name).addEventListener("change", ({ target }) => choose({ ...chosen, [name]: target.value }));
}
byId("reset").addEventListener("click", () => choose(OPENING));
slider.addEventListener("input", showSlider);
addEventListener("popstate", followAddress);
document.documentElement.classList.add("live");
followAddress();
document.querySelector("main").ariaBusy = "false";
