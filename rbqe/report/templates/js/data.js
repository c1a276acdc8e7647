// The study's data, as report/page/data.py wrote it.
//
// These scripts share one scope, in the order that report/page/html.py gives. Each mirrors the Python modules that
// its first line names, and tests/report/test_page_numbers.py holds the two to the same results.

const ARRAYS = { "<f8": Float64Array, "<i4": Int32Array, u1: Uint8Array };

function unpacked(_, value) {
  if (typeof value?.packed !== "string") return value;
  const text = atob(value.bytes);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new ARRAYS[value.packed](bytes.buffer);
}

const STUDY = JSON.parse(document.getElementById("study").textContent, unpacked);
const { limits: LIMITS, words: WORDS, signals: SIGNALS } = STUDY;

/** A part of the study cannot be made under these choices. The message is the reason, as a clause. */
class LeftOut extends Error {}

function some(rows, otherwise) {
  if (!rows.length) throw new LeftOut(otherwise);
  return rows;
}

function cached(map, key, make) {
  if (!map.has(key)) map.set(key, make());
  return map.get(key);
}

const range = (count) => Array.from({ length: count }, (_, index) => index);
const unique = (values) => [...new Set(values)];
const at = (values, places) => places.map((place) => values[place]);
const absent = (value) => (typeof value !== "number" && typeof value !== "boolean") || Number.isNaN(value);

/** A stable sort by each key in turn. A missing number goes last. */
function sortedBy(items, ...keys) {
  const keyed = items.map((item) => [
    item,
    keys.map((key) => key(item)).map((value) => (absent(value) ? Infinity : value)),
  ]);
  const order = (one, other) =>
    one.reduce((found, value, index) => found || (value > other[index]) - (value < other[index]), 0);
  return keyed.sort((one, other) => order(one[1], other[1])).map(([item]) => item);
}

const bestBy = (items, key) => sortedBy(items, (item) => -key(item))[0];

function groupedBy(items, key) {
  const groups = new Map();
  for (const item of items) cached(groups, key(item), () => []).push(item);
  return groups;
}
