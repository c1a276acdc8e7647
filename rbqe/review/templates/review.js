// Names come from users' files, so they only ever reach the page as textContent.
const $ = (id) => document.getElementById(id);
const ROW_HEIGHT = 48;
const REASONS = {
  agree: "Agree", disagree: "Disagree", possible_miss: "Possible miss", unconfirmed: "Unconfirmed",
  error: "Not checked", both_empty: "Nothing found",
};
const LESIONS = {
  confirmed: ["Confirmed", "the model and the referee both drew it"],
  unconfirmed: ["Unconfirmed", "the referee drew little or none of it"],
  possibly_missed: ["Possibly missed", "a referee drew it, and the model little or none"],
};
const LEGENDS = {
  overlay: [["confirmed", "Model and referee"], ["unconfirmed", "Model only"], ["possibly_missed", "Referee only"]],
  doubt: [["doubted", "Where the referee doubts the model"], ["unconfirmed", "The model's outline"]],
  primary: [["unconfirmed", "The model's mask"]],
  plain: [],
};

let state;
let queueName = "flagged";
let place = 0;
let overlaid = true;
let doubting = false;
let onScreen = null;
let showings = 0;
let saving = false;

const queue = () => state[queueName];
const current = () => queue()[place];
const blind = () => queueName === "audit";
const view = () => (!overlaid ? "plain" : blind() ? "primary" : doubting ? "doubt" : "overlay");
const count = (number) => number.toLocaleString("en");

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

async function ask(path, body) {
  const post = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, post).catch(() => {
    throw new Error("rbqe review has stopped. Start it again, and open the address that it prints.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

function report(message) {
  $("failure").textContent = message;
  $("failure").hidden = !message;
}

function frameAt(id) {
  const [name, verdict, reason, score, dice, low, high, seconds] = state.frames[id];
  return { name, verdict, reason, score, dice, low, high, seconds };
}

// Only the rows in sight exist, so the queue's length does not matter.
function drawRows() {
  const { scrollTop, clientHeight } = $("scroller");
  const first = Math.floor(scrollTop / ROW_HEIGHT);
  const rows = queue().slice(first, first + Math.ceil(clientHeight / ROW_HEIGHT) + 1).map((id, offset) => {
    const { name, reason, score } = frameAt(id);
    const mark = state.marks[id] ?? "";
    const position = `${count(first + offset + 1)} of ${count(queue().length)}`;
    const note = blind() ? [position] : [REASONS[reason], ["disagree", ""].includes(reason) && score?.toFixed(2)];
    const row = element("button");
    row.append(element("span", name), element("span", mark, mark));
    row.append(element("span", note.filter(Boolean).join(" · "), "quiet"));
    row.style.top = `${(first + offset) * ROW_HEIGHT}px`;
    row.tabIndex = -1;
    row.ariaCurrent = first + offset === place;
    row.onclick = () => go(first + offset);
    return row;
  });
  $("rows").replaceChildren(...rows);
}

function drawQueue() {
  const marked = queue().filter((id) => state.marks[id]).length;
  const done = marked && marked === queue().length ? " · complete" : "";
  $("progress").textContent = `${count(marked)} of ${count(queue().length)} marked${done}`;
  Object.assign($("bar"), { max: queue().length || 1, value: marked });
  $("rows").style.height = `${queue().length * ROW_HEIGHT}px`;
  const { scrollTop, clientHeight } = $("scroller");
  $("scroller").scrollTop = Math.max(Math.min(scrollTop, place * ROW_HEIGHT), (place + 2) * ROW_HEIGHT - clientHeight);
  drawRows();
}

function drawWords(id, details) {
  const { name, reason, score, dice, low, high, seconds } = frameAt(id);
  const numbers = [seconds === null ? "" : `At ${new Date(1000 * seconds).toISOString().slice(11, 22)}`];
  if (!blind() && score !== null) numbers.push(`${state.signal} ${score.toFixed(2)}`);
  if (!blind() && dice !== null) numbers.push(`Estimated Dice ${dice.toFixed(2)} (${low?.toFixed(2)} to ${high?.toFixed(2)})`);
  const drew = details.primary_empty ? "The model found nothing here." : "The model drew the blue mask.";
  const why = state.reasons[reason] ?? "The model and its referee both found something.";
  $("name").textContent = name;
  $("reason").textContent = !blind() ? why : details.primary_empty === null ? "" : drew;
  $("numbers").textContent = numbers.filter(Boolean).join("\n");
  $("problems").replaceChildren(...details.problems.map((problem) => element("li", problem)));
  $("legend").replaceChildren(...LEGENDS[view()].map(([colour, meaning]) => element("li", meaning, colour)));
  $("findings").hidden = !details.lesions.length;
  $("lesions").replaceChildren(...details.lesions.map(({ status }) => element("li", LESIONS[status].join(": "), status)));
  const pressed = { right: state.marks[id] === "right", wrong: state.marks[id] === "wrong", overlay: overlaid, doubt: view() === "doubt" };
  for (const [button, on] of Object.entries(pressed)) $(button).ariaPressed = on;
}

function lesionBox({ status, box }, number, [height, width]) {
  const [left, top, wide, tall] = box.map((pixels, axis) => (100 * pixels) / (axis % 2 ? height : width));
  const edges = [top < 5 && "high", top + tall > 95 && "low", left > 75 && "late"];
  const outline = element("div", "", [status, ...edges].filter(Boolean).join(" "));
  Object.assign(outline.style, { left: `${left}%`, top: `${top}%`, width: `${wide}%`, height: `${tall}%` });
  outline.append(element("span", `${number} ${LESIONS[status][0]}`));
  return outline;
}

// The words and the picture change together, and a mark is taken only for the frame on screen.
async function show() {
  const id = current();
  const showing = ++showings;
  drawQueue();
  if (id === undefined) {
    onScreen = null;
    $("frame").hidden = $("figure").hidden = true;
    $("blank").hidden = false;
    $("blank").textContent = blind() ? "No audit has been drawn yet." : "No frame is flagged. An audit checks the accepted ones.";
    return;
  }
  const picture = Object.assign(new Image(), { id: "picture", alt: $("picture").alt });
  const details = await ask(`frames/${id}`);
  if (showing !== showings) return;
  if (details.size) await Object.assign(picture, { src: `frames/${id}/${view()}.jpg` }).decode();
  if (showing !== showings) return;
  $("picture").replaceWith(picture);
  $("figure").hidden = !details.size;
  $("figure").style.setProperty("--aspect", details.size ? details.size[1] / details.size[0] : 1);
  Object.assign($("blank"), { hidden: Boolean(details.size), textContent: "There is no picture of this frame." });
  const boxed = view() === "overlay" ? details.lesions : [];
  $("boxes").replaceChildren(...boxed.map((lesion, index) => lesionBox(lesion, index + 1, details.size)));
  drawWords(id, details);
  $("frame").hidden = false;
  onScreen = id;
  if (place + 1 < queue().length) ask(`frames/${queue()[place + 1]}`).catch(() => {});
}

function go(to) {
  place = Math.max(0, Math.min(to, queue().length - 1));
  return show();
}

function goToUnmarked(from = place + 1) {
  const waiting = queue().map((id) => !state.marks[id]);
  return go([waiting.indexOf(true, from), waiting.indexOf(true), place].find((index) => index >= 0));
}

async function mark(choice) {
  const id = current();
  if (saving || id !== onScreen) return;
  saving = true;
  await ask("mark", { edition: state.edition, frame: id, mark: choice })
    .catch((error) => Promise.reject(new Error(`Not saved. ${error.message}`)))
    .finally(() => (saving = false));
  report("");
  state.marks[id] = choice;
  await (choice && id === current() ? goToUnmarked() : show());
}

function openQueue(name) {
  queueName = name;
  history.replaceState(null, "", `#${name}`);
  document.body.classList.toggle("blind", blind());
  for (const tab of ["flagged", "audit"]) $(`${tab}-tab`).ariaPressed = tab === name;
  $("draw").hidden = !blind();
  $("draw-button").textContent = state.audit.length ? "Enlarge" : "Draw";
  const size = state.audit.length || Math.min(300, state.frames.length);
  Object.assign($("size"), { min: Math.max(1, state.audit.length), max: state.frames.length, value: size });
  place = 0;
  return goToUnmarked(0);
}

async function load(name) {
  state = await ask("state");
  const models = `${state.primary || "the model"}, checked by ${state.referees.join(", ")}`;
  $("source").textContent = `${state.table} · ${count(state.frames.length)} frames · ${models}`;
  $("notices").replaceChildren(...state.notices.map((notice) => element("li", notice)));
  await openQueue(name);
}

const ACTIONS = {
  right: () => mark("right"),
  wrong: () => mark("wrong"),
  clear: () => mark(null),
  previous: () => go(place - 1),
  next: () => go(place + 1),
  unmarked: () => goToUnmarked(),
  overlay() {
    overlaid = !overlaid;
    return show();
  },
  doubt() {
    doubting = view() !== "doubt";
    overlaid = true;
    return show();
  },
  "flagged-tab": () => openQueue("flagged"),
  "audit-tab": () => openQueue("audit"),
};
const KEYS = {
  r: "right", w: "wrong", u: "clear", n: "unmarked", o: "overlay", d: "doubt",
  arrowleft: "previous", arrowup: "previous", arrowright: "next", arrowdown: "next",
};

for (const [id, action] of Object.entries(ACTIONS)) $(id).onclick = action;
$("scroller").onscroll = window.onresize = () => state && drawRows();
$("draw").onsubmit = async (event) => {
  event.preventDefault();
  document.activeElement.blur();
  await ask("audit", { size: $("size").valueAsNumber });
  await load("audit");
};
document.onkeydown = (event) => {
  const action = KEYS[event.key.toLowerCase()];
  if (!action || !state || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input")) return;
  event.preventDefault();
  // A held key may leaf through frames, but must not mark them unseen.
  if (!event.repeat || event.key.startsWith("Arrow")) ACTIONS[action]();
};
window.onunhandledrejection = (event) => report(event.reason.message);
load(location.hash === "#audit" ? "audit" : "flagged");
