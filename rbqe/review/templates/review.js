// What the reviewer is looking at, and what each key and button does.
import { askForAudit } from "./audit.js";
import { $, counted, element, say, toast } from "./dom.js";
import { drawCards, drawList, drawPrintedList } from "./list.js";
import { Marks } from "./marks.js";
import { pictureToShow, preload } from "./pictures.js";
import { address, get } from "./server.js";
import { drawFrame, drawGlossary, drawMark, drawNothing, drawStretch } from "./viewer.js";

// Nobody judges a picture in less. A mark that comes sooner was meant for the frame before.
const GLANCE_MILLISECONDS = 250;
const PRELOADED = 4;
const filters = $("filters").elements;
const seen = new Set();
const CAUSES = ["Object overlooked", "False alarm", "Outline too large", "Outline too small", "Wrong class", "Poor picture"];

let table, marks;
let list = "queue";
let cards = [];
let place = 0;
let step = 0;
let stepping = false;
let view = { style: "overlay", class_name: null, slice: null };
let onScreen = null;
let playback = null;
let turn = 0;
let listings = 0;

const card = () => cards[place];
const frame = () => card()?.frames[step];
const blind = () => list === "audit";
const markOf = (id) => marks.shown(list, id);
const isMarked = (other) => other.frames.every(markOf);
const clamp = (value, length) => Math.max(0, Math.min(value, length - 1));
const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));
const listed = () => ({ cards, place, markOf, open: (index) => open(index).then(() => $("viewer").scrollIntoView({ block: "nearest" })) });

const wantedFrames = () => ({ ...Object.fromEntries(new FormData($("filters"))), stretches: filters.stretches.checked });

// Showing

const addressOf = (id, changes = {}) => address(`frames/${id}`, { ...view, blind: blind(), ...changes });

function upcoming() {
  const later = card().frames.slice(step + 1, step + 1 + PRELOADED).map((id) => addressOf(id));
  const opening = (other) => addressOf(other.frames[other.opens_at], { slice: null, class_name: null });
  const waiting = [];
  for (let index = place + 1; index < cards.length && waiting.length < PRELOADED; index++) {
    if (index === place + 1 || !isMarked(cards[index])) waiting.push(opening(cards[index]));
  }
  const { volume } = onScreen.shown;
  const slices = volume ? [1, -1, 2, -2].map((by) => addressOf(frame(), { slice: clamp(volume.slice + by, volume.slices) })) : [];
  // The server holds two volumes at a time.
  if (volume) return [...slices, ...waiting.slice(0, 1)];
  return playback || stepping ? [...later, ...waiting.slice(0, 1)] : [...waiting, ...later.slice(0, 1)];
}

function drawMarks() {
  drawList(listed());
  $("latest").classList.toggle("saving", marks.pending > 0);
  if (onScreen?.frame !== frame() || !card()) return;
  const mark = markOf(frame());
  drawMark(mark, marks.note(list, frame()), !blind() && (mark === "aside" || (!mark && Boolean(onScreen.shown.refusal))));
  drawStretch(card(), step, markOf, seen);
}

function setReady(ready) {
  document.body.classList.toggle("ready", ready);
}

function leaveFrame() {
  onScreen = null;
  setReady(false);
  return ++turn;
}

function whyEmpty() {
  if (blind()) return "No audit has been drawn yet.";
  if (table.flagged.length || filters.verdict.value !== "flagged") return "No frame matches these filters.";
  return table.held_back ? "Finish the audit to see its frames here." : "No frame is flagged. An audit checks the accepted ones.";
}

// The words and the picture change together, and only the frame on screen can be marked.
async function show() {
  const mine = onScreen && onScreen.frame === frame() ? ++turn : leaveFrame();
  drawMarks();
  sessionStorage.setItem(`${table.edition} place`, JSON.stringify({ list, frame: frame(), filters: wantedFrames() }));
  document.body.classList.toggle("loading", Boolean(card()));
  if (!card()) return drawNothing(whyEmpty());
  const shown = await pictureToShow(addressOf(frame()), () => mine === turn).catch((error) => ({ failure: error.message }));
  if (mine !== turn) return;
  document.body.classList.remove("loading");
  if (shown.failure) {
    leaveFrame();
    return drawNothing(shown.failure);
  }
  drawFrame(shown, card(), table.glossary);
  const pressed = { overlay: view.style !== "plain", primary: view.style === "primary", doubt: view.style === "doubt" };
  for (const [button, on] of Object.entries(pressed)) $(button).ariaPressed = on;
  const showing = Object.assign((onScreen ??= { frame: frame() }), { shown });
  if (view.style !== "plain" && !shown.refusal && !blind()) seen.add(frame());
  drawMarks();
  preload(upcoming());
  if (view.style !== "plain" && !showing.masked) {
    showing.masked = true;
    // The glance begins when the picture is painted, which a busy or hidden window puts off.
    requestAnimationFrame(() => setTimeout(() => showing === onScreen && setReady(!shown.refusal), GLANCE_MILLISECONDS));
  }
}

// Moving

function open(index, id) {
  stop();
  place = clamp(index, cards.length);
  step = id === undefined ? (unmarkedStep(card()?.opens_at ?? 0) ?? card()?.opens_at ?? 0) : card().frames.indexOf(id);
  stepping = false;
  // A new card always opens with its masks, so that none is marked without them.
  view = { style: view.style === "plain" ? "overlay" : view.style, class_name: null, slice: null };
  return show();
}

// The card's first frame without a mark from this step on, or else from its start.
function unmarkedStep(from) {
  const waiting = card()?.frames.map((id) => !markOf(id)) ?? [];
  return [waiting.indexOf(true, from), waiting.indexOf(true)].find((found) => found >= 0);
}

// A stretch is done only when each of its frames is.
function goOn() {
  const next = unmarkedStep(step + 1);
  return next === undefined ? openUnmarked() : stepTo(next);
}

function openUnmarked(from = place + 1) {
  const waiting = cards.map((other) => !isMarked(other));
  const index = [waiting.indexOf(true, from), waiting.indexOf(true)].find((found) => found >= 0);
  return index === undefined && from ? show() : open(index ?? 0);
}

function stepTo(index) {
  stop();
  step = clamp(index, card().frames.length);
  stepping = true;
  return show();
}

function scrollTo(slice) {
  view.slice = clamp(slice, onScreen.shown.volume.slices);
  return show();
}

function move(by) {
  if (onScreen?.shown.volume) return scrollTo((view.slice ?? onScreen.shown.volume.slice) + by);
  if (table.volumes && !onScreen) return;
  return card()?.frames.length > 1 ? stepTo(step + by) : open(place + by);
}

function stop() {
  playback = null;
  $("play").firstChild.textContent = "Play ";
}

// It slows down rather than skip a frame, since a frame that was not seen cannot be marked.
async function play() {
  if (playback || !(card()?.frames.length > 1)) return stop();
  const mine = (playback = {});
  $("play").firstChild.textContent = "Pause ";
  if (!stepping || step === card().frames.length - 1) step = 0;
  stepping = true;
  for (;;) {
    await Promise.all([show().then(() => new Promise(requestAnimationFrame)), pause(1000 * card().step_seconds)]);
    if (playback !== mine) return;
    if (step === card().frames.length - 1) return stop();
    step += 1;
  }
}

function setStyle(style) {
  if (style !== "plain" && (blind() || !table.referees.length)) return;
  view.style = view.style === style ? "overlay" : style;
  return show();
}

// Marking

function refusal() {
  if (!card()) return "There is no frame to mark.";
  if (playback) return "The stretch was playing. It is paused now.";
  if (!onScreen) return "The picture was still loading.";
  if (onScreen.shown.refusal) return onScreen.shown.refusal;
  if (!onScreen.masked) return "The mask is hidden. Press O to show it.";
  return document.body.classList.contains("ready") ? null : "This picture had only just appeared.";
}

function refuse(why) {
  stop();
  toast(`Not marked. ${why}`);
}

function acknowledge(text, choice) {
  for (const id of ["failure", "toast"]) say(id, "");
  say("latest", text);
  $("latest").className = choice ?? "";
}

function record(frames, choice, what, cause = "") {
  marks.set(list, frames, choice, choice ? { reviewer: $("reviewer").value.trim(), cause } : {}, frame());
  acknowledge(choice ? `Marked ${choice}: ${what}` : `Cleared the mark of ${what}`, choice);
}

function mark(choice, cause) {
  if (refusal()) return refuse(refusal());
  record(card().copies ?? [frame()], choice, $("name").textContent, cause);
  card().conflict = false;
  return goOn();
}

async function putAside() {
  const [id, aside] = [frame(), markOf(frame()) !== "aside"];
  await marks.putAside(id, aside);
  return aside && id === frame() ? goOn() : drawMarks();
}

function markStretch(choice) {
  if (!card() || card().frames.length === 1) return mark(choice);
  const why = refusal() ?? (card().frames.every((id) => seen.has(id) || markOf(id)) ? null : "Play the stretch first, so that you have seen each frame.");
  if (why) return refuse(why);
  const unmarked = card().frames.filter((id) => !markOf(id));
  if (!unmarked.length) return refuse("Each frame of this stretch has its mark.");
  record(unmarked, choice, `${counted(unmarked.length, "frame")} of ${card().title}`);
  return openUnmarked();
}

function clear() {
  if (!onScreen || !marks.own(list, frame())) return toast(`This frame has no mark from the ${list} to clear.`);
  record(card().copies ?? [frame()], null, $("name").textContent);
  drawMarks();
}

// Shows a frame, whatever list and filters are open.
async function reveal({ list: name, onScreen: id }) {
  const find = () => cards.findIndex((other) => other.frames.includes(id));
  if (name !== list) await openList(name);
  if (find() < 0 && !blind()) {
    $("filters").reset();
    filters.verdict.value = table.flagged.includes(id) ? "flagged" : "";
    await openList(name);
  }
  if (find() >= 0) await open(find(), id);
}

async function undo() {
  const undone = marks.undo();
  if (!undone) return toast("There is no mark to take back.");
  acknowledge("Took back the last mark");
  await reveal(undone);
}

async function onFailure(failed, error) {
  leaveFrame();
  say("latest", "");
  say("failure", `Not saved. ${error.message}`);
  await refresh().catch(() => {});
  await reveal(failed);
}

async function onDiverted(notice) {
  say("latest", "");
  say("failure", notice);
  await refresh();
  drawMarks();
}

// Lists

async function refresh() {
  await marks.settled();
  table = await get("state");
  marks.adopt(table);
  $("notices").replaceChildren(...table.notices.map((notice) => element("li", notice, "warning")));
  $("plan").textContent = table.audit_size ? "Enlarge the audit" : "Start an audit";
  $("plan").hidden = table.audit_size >= table.frames;
  const held = `Left out until marked in the audit: ${counted(table.held_back, "frame")}, flagged or not.`;
  say("held-back", table.held_back ? held : "");
}

async function openList(name, at) {
  stop();
  const mine = ++listings;
  leaveFrame();
  await refresh();
  const fetched = await get(`cards/${name}`, name === "queue" ? wantedFrames() : {});
  if (mine !== listings) return;
  leaveFrame();
  if (name === "audit" && list !== name) say("latest", "");
  [list, cards] = [name, fetched];
  history.replaceState(null, "", `#${name}`);
  document.body.classList.toggle("blind", blind());
  for (const tab of ["queue", "audit"]) $(`${tab}-tab`).ariaPressed = tab === name;
  const index = cards.findIndex((other) => other.frames.includes(at));
  await (index < 0 ? openUnmarked(0) : open(index, at));
}

function offerChoices() {
  const { choices, classes, referees } = table;
  for (const name of ["group", "video", "reason"]) {
    filters[name].append(...choices[name].map((value) => new Option(name === "reason" ? table.glossary.Reasons[value].title : value, value)));
    filters[name].hidden = choices[name].length < 2;
  }
  for (const option of [...filters.verdict.options].slice(1, -1)) if (!choices.verdict.includes(option.value)) option.remove();
  filters.stretches.parentElement.hidden = table.volumes;
  $("class").append(...classes.map((name) => new Option(name, name)));
  $("class").hidden = classes.length < 2;
  const causes = CAUSES.map((cause, index) => element("button", `${cause} `, "", element("kbd", String(index + 1))));
  $("causes").append(...causes.map((button, index) => Object.assign(button, { id: `cause-${index + 1}` })));
  document.body.classList.toggle("no-referee", !referees.length);
}

function prepareForPrint() {
  const chosen = [...$("filters").querySelectorAll("select")].filter((select) => select.value).map((select) => select.selectedOptions[0].text);
  const narrowed = [...chosen, filters.search.value && `“${filters.search.value}”`].filter(Boolean).join(", ");
  drawPrintedList(listed(), blind() ? "Audit" : `Queue: ${narrowed || "all frames"}`);
  $("printed").append($("glossary").cloneNode(true));
}

// Keys and buttons

const ACTIONS = {
  right: () => mark("right"),
  wrong: () => mark("wrong"),
  "all-right": () => markStretch("right"),
  "all-wrong": () => markStretch("wrong"),
  ...Object.fromEntries(CAUSES.map((cause, index) => [`cause-${index + 1}`, () => mark("wrong", cause)])),
  aside: putAside,
  undo,
  clear,
  previous: () => open(place - 1),
  next: () => open(place + 1),
  back: () => move(-1),
  forward: () => move(1),
  unmarked: () => (card() && !onScreen?.shown.refusal ? goOn() : openUnmarked()),
  play,
  overlay: () => setStyle("plain"),
  primary: () => setStyle("primary"),
  doubt: () => setStyle("doubt"),
  help: () => $("guide").showModal(),
  plan: () => askForAudit(table, () => openList("audit")),
  "queue-tab": () => openList("queue"),
  "audit-tab": () => openList("audit"),
};
const MARKING = ["right", "wrong", "all-right", "all-wrong"];
const KEYS = {
  r: "right", w: "wrong", u: "undo", c: "clear", n: "unmarked", p: "play", " ": "play", "?": "help",
  o: "overlay", m: "primary", d: "doubt", arrowup: "previous", arrowdown: "next", arrowleft: "back", arrowright: "forward",
};

function onClick(event) {
  const { id } = event.currentTarget;
  // After a click the keys go back to the page. Someone who tabbed here keeps the focus.
  if (event.detail) event.currentTarget.blur();
  if ((MARKING.includes(id) || id.startsWith("cause")) && event.detail > 1) return toast("The second click of a double click marks nothing.");
  return ACTIONS[id]();
}

function onKey(event) {
  const key = event.key.toLowerCase();
  const presses = key === "enter" || (key === " " && event.target.matches("button, a, [type=checkbox]"));
  if (presses && event.repeat) event.preventDefault();
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  if (event.target === filters.search && key === "escape" && filters.search.value) {
    filters.search.value = "";
    openList("queue");
  }
  if (event.target.matches("input[type=search], #reviewer")) return ["enter", "escape"].includes(key) && event.target.blur();
  if (presses || event.target.matches("select")) return;
  const action = event.shiftKey && MARKING.includes(KEYS[key]) ? `all-${KEYS[key]}` : (KEYS[key] ?? (CAUSES[key - 1] && `cause-${key}`));
  if (action || key === "/") event.preventDefault();
  if (key === "/") filters.search.focus();
  // A held key may leaf through frames, but does nothing else.
  if (action && (!event.repeat || key.startsWith("arrow"))) ACTIONS[action]();
}

function listen() {
  for (const id of Object.keys(ACTIONS)) $(id).onclick = onClick;
  document.addEventListener("keydown", onKey);
  $("filters").onsubmit = (event) => event.preventDefault();
  $("filters").oninput = () => openList("queue");
  // A list that was just chosen from would take the next R or W for its own.
  document.onchange = ({ target }) => target.matches("select") && target.blur();
  $("class").oninput = () => {
    view.class_name = $("class").value;
    return show();
  };
  $("reviewer").value = sessionStorage.getItem("reviewer") ?? "";
  $("reviewer").oninput = () => sessionStorage.setItem("reviewer", $("reviewer").value);
  $("step").oninput = () => stepTo($("step").valueAsNumber);
  $("slice").oninput = () => onScreen && scrollTo($("slice").valueAsNumber);
  $("stage").onwheel = (event) => {
    if (event.ctrlKey || !event.deltaY || !(onScreen?.shown.volume || card()?.frames.length > 1)) return;
    event.preventDefault();
    move(Math.sign(event.deltaY));
  };
  $("scroller").onscroll = window.onresize = () => drawCards(listed());
  window.onfocus = () => refresh().then(drawMarks);
  window.onbeforeprint = prepareForPrint;
  window.onafterprint = () => $("printed").replaceChildren();
  window.onbeforeunload = (event) => {
    if (marks.pending) event.preventDefault();
  };
}

window.onunhandledrejection = (event) => say("failure", event.reason.message);
table = await get("state");
marks = new Marks(table, drawMarks, onFailure, onDiverted);
const checked = table.referees.length ? `, checked by ${table.referees.join(", ")}` : "";
$("source").textContent = `${table.table} · ${counted(table.frames, table.volumes ? "volume" : "frame")} · ${table.primary || "the model"}${checked}`;
drawGlossary(table.glossary);
offerChoices();
listen();
const left = JSON.parse(sessionStorage.getItem(`${table.edition} place`) ?? "{}");
for (const [name, value] of Object.entries(left.filters ?? {})) filters[name][name === "stretches" ? "checked" : "value"] = value;
const opened = location.hash === "#audit" ? "audit" : "queue";
await openList(opened, left.list === opened ? left.frame : undefined);
