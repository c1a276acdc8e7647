// The list of cards, on screen and in print.
import { $, count, counted, element } from "./dom.js";

const CARD_HEIGHT = 54;
const MOST_PRINTED = 1000;
const SIGNS = { right: "✓", wrong: "✕", aside: "–" };
const rows = new Map();
let followed = {};

function tally(card, markOf) {
  const marks = card.frames.map(markOf);
  return Object.entries(SIGNS).flatMap(([mark, sign]) => {
    const number = marks.filter((other) => other === mark).length;
    return number ? [element("span", `${sign} ${marks.length > 1 ? `${number} ` : ""}${mark}`, mark)] : [];
  });
}

// Only the cards in sight exist, so the list's length does not matter. A row is kept, or a click on it would be lost.
export function drawCards({ cards, place, markOf, open }) {
  const { scrollTop, clientHeight } = $("scroller");
  const first = Math.floor(scrollTop / CARD_HEIGHT);
  const end = Math.min(cards.length, first + Math.ceil(clientHeight / CARD_HEIGHT) + 1);
  for (const [index, row] of rows) if ((index < first || index >= end) && rows.delete(index)) row.remove();
  for (let index = end - 1; index >= first; index--) {
    if (!rows.has(index)) rows.set(index, $("cards").insertBefore(element("button"), rows.get(index + 1) ?? null));
    const [card, row] = [cards[index], rows.get(index)];
    row.replaceChildren(element("span", card.title, "title"), element("span", "", "tally", ...tally(card, markOf)));
    if (card.note) row.append(element("span", card.note, "quiet"));
    row.style.top = `${index * CARD_HEIGHT}px`;
    const className = `${card.reason ?? ""} ${card.frames.length > 1 ? "stretch" : ""}`;
    Object.assign(row, { className, title: card.title, tabIndex: -1, ariaCurrent: index === place, onclick: () => open(index) });
  }
}

export function drawList(list) {
  const { cards, place, markOf } = list;
  const marks = cards.flatMap((card) => card.frames).map(markOf);
  const done = marks.filter(Boolean).length;
  const aside = marks.filter((mark) => mark === "aside").length;
  const extent = marks.length > cards.length ? counted(marks.length, "frame") : count(marks.length);
  const parts = [`${count(done - aside)} of ${extent} marked`, aside && `${count(aside)} set aside`, done && done === marks.length && "complete"];
  $("progress").textContent = parts.filter(Boolean).join(" · ");
  Object.assign($("bar"), { max: marks.length || 1, value: done });
  $("cards").style.height = `${cards.length * CARD_HEIGHT}px`;
  const { scrollTop, clientHeight } = $("scroller");
  // While one card stays open, the list is the reviewer's to scroll.
  if (followed.cards !== cards || followed.place !== place) {
    $("scroller").scrollTop = Math.max(Math.min(scrollTop, place * CARD_HEIGHT), (place + 2) * CARD_HEIGHT - clientHeight);
  }
  followed = { cards, place };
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
