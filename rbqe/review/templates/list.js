// The list of cards, on screen and in print.
import { $, count, counted, element } from "./dom.js";

const CARD_HEIGHT = 54;
const MOST_PRINTED = 1000;
const SIGNS = { right: "✓", wrong: "✕" };

function tally(card, markOf) {
  const marks = card.frames.map(markOf);
  return Object.entries(SIGNS).flatMap(([mark, sign]) => {
    const number = marks.filter((other) => other === mark).length;
    return number ? [element("span", `${sign} ${marks.length > 1 ? `${number} ` : ""}${mark}`, mark)] : [];
  });
}

// Only the cards in sight exist, so the list's length does not matter.
export function drawCards({ cards, place, markOf, open }) {
  const { scrollTop, clientHeight } = $("scroller");
  const first = Math.floor(scrollTop / CARD_HEIGHT);
  const inSight = cards.slice(first, first + Math.ceil(clientHeight / CARD_HEIGHT) + 1).map((card, offset) => {
    const row = element("button", "", `${card.reason ?? ""} ${card.frames.length > 1 ? "stretch" : ""}`);
    row.append(element("span", card.title, "title"), element("span", "", "tally", ...tally(card, markOf)));
    if (card.note) row.append(element("span", card.note, "quiet"));
    row.style.top = `${(first + offset) * CARD_HEIGHT}px`;
    Object.assign(row, { title: card.title, tabIndex: -1, ariaCurrent: first + offset === place });
    row.onclick = () => open(first + offset);
    return row;
  });
  $("cards").replaceChildren(...inSight);
}

export function drawList(list) {
  const { cards, place, markOf } = list;
  const marked = cards.filter((card) => card.frames.some(markOf)).length;
  const frames = cards.reduce((sum, card) => sum + card.frames.length, 0);
  const extent = frames > cards.length ? `${counted(cards.length, "card")} marked · ${counted(frames, "frame")}` : `${count(frames)} marked`;
  $("progress").textContent = `${count(marked)} of ${extent}${marked && marked === cards.length ? " · complete" : ""}`;
  Object.assign($("bar"), { max: cards.length || 1, value: marked });
  $("cards").style.height = `${cards.length * CARD_HEIGHT}px`;
  const { scrollTop, clientHeight } = $("scroller");
  $("scroller").scrollTop = Math.max(Math.min(scrollTop, place * CARD_HEIGHT), (place + 2) * CARD_HEIGHT - clientHeight);
  drawCards(list);
}

export function drawPrintedList({ cards, markOf }, title) {
  const head = element("tr", "", "", ...["", "Frames", "Why listed", "Marks"].map((text) => element("th", text)));
  const rows = cards.slice(0, MOST_PRINTED).map((card, index) => {
    const cells = [count(index + 1), card.title, card.note].map((text) => element("td", text));
    return element("tr", "", "", ...cells, element("td", "", "tally", ...tally(card, markOf)));
  });
  const cut = cards.length > MOST_PRINTED ? `. Only the first ${count(MOST_PRINTED)} cards are printed` : "";
  $("printed").replaceChildren(
    element("h2", title),
    element("p", `${$("progress").textContent}${cut}.`, "quiet"),
    element("table", "", "", element("thead", "", "", head), element("tbody", "", "", ...rows)),
  );
}
