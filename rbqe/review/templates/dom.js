// Names come from users' files, so they only ever reach the page as textContent.
export const $ = (id) => document.getElementById(id);
export const count = (number) => number.toLocaleString("en");
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export function element(tag, text = "", className = "", ...children) {
  const made = Object.assign(document.createElement(tag), { textContent: text, className });
  made.append(...children);
  return made;
}

export function coloured(node, colour) {
  if (colour) node.style.setProperty("--colour", `rgb(${colour.join(" ")})`);
  return node;
}

// Sets an element's text, and hides it while it has none.
export function say(id, text) {
  Object.assign($(id), { textContent: text ?? "", hidden: !text });
}

const TOAST_MILLISECONDS = 4000;
let toastTimer;

export function toast(text) {
  say("toast", text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => say("toast", ""), TOAST_MILLISECONDS);
}
