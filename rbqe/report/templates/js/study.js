// The views that report/page/views.py packed into the page, and the means to show them.

const byId = (id) => document.getElementById(id);
const bytes = (base64) => Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
const unpacked = new Blob([bytes(byId("study").textContent)]).stream().pipeThrough(new DecompressionStream("gzip"));
const STUDY = await new Response(unpacked).json();

const shared = (place) => STUDY.shared[place];
const array = (place) => [...new Float32Array(bytes(shared(place)).buffer)];

/** Users' text only ever becomes a text node. */
function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") made.addEventListener(name, value);
    else if (value !== null && value !== false) made.setAttribute(name, value);
  }
  made.append(...children.filter(Boolean));
  return made;
}
