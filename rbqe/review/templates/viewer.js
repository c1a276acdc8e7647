// The picture, and all that is said about it.
import { $, coloured, count, counted, element, say } from "./dom.js";

const MARKED = { right: "✓ Marked right", wrong: "✕ Marked wrong", aside: "Set aside" };

function regionBox({ status, box }, number, { title, colour }, [height, width]) {
  const [left, top, wide, tall] = box.map((pixels, axis) => (100 * pixels) / (axis % 2 ? height : width));
  const edges = [top < 5 && "high", top + tall > 95 && "low", left > 60 && "late"];
  const outline = element("div", "", [status, ...edges].filter(Boolean).join(" "), element("span", `${number} ${title}`));
  Object.assign(outline.style, { left: `${left}%`, top: `${top}%`, width: `${wide}%`, height: `${tall}%` });
  return coloured(outline, colour);
}

function drawRegions({ regions, size }, terms) {
  const term = (region) => terms[region.status];
  $("boxes").replaceChildren(...regions.map((region, index) => regionBox(region, index + 1, term(region), size)));
  $("findings").hidden = !regions.length;
  const kinds = [...new Set(regions.map(term))].map(({ title, meaning, colour }) => {
    const numbers = regions.flatMap((region, index) => (term(region).title === title ? [index + 1] : []));
    return coloured(element("li", "", "", element("b", `${numbers.join(", ")} ${title}.`), ` ${meaning}`), colour);
  });
  $("regions").replaceChildren(...kinds);
}

function drawVolume(volume) {
  $("volume").hidden = !volume;
  $("sides").replaceChildren(...(volume?.sides ?? []).map((side) => element("span", side)));
  if (!volume) return;
  Object.assign($("slice"), { max: volume.slices - 1, value: volume.slice });
  $("slice-label").textContent = `Slice ${count(volume.slice + 1)} of ${count(volume.slices)}`;
  const most = Math.max(1, ...volume.disagreement);
  const bars = volume.disagreement.map((voxels) => {
    const bar = element("i");
    bar.style.height = `${(100 * voxels) / most}%`;
    return bar;
  });
  $("disagreement").replaceChildren(...bars);
}

function blindWords({ primary_empty, refusal, volume }, card) {
  if (refusal) return "";
  if (volume && !card.conflict) return "Scroll through the slices, and judge the model's mask on its own.";
  const conflict = card.conflict ? "This picture has several names, and was marked both right and wrong. Which is it? " : "";
  return conflict + (primary_empty ? "The model found nothing here. That is right if there is nothing to find." : "Judge the model's mask on its own.");
}

export function drawFrame(shown, card, { Reasons, Regions }) {
  if (shown.image) {
    $("picture").replaceWith(shown.image);
    $("figure").style.setProperty("--aspect", shown.size[1] / shown.size[0]);
  }
  $("figure").hidden = !shown.image;
  say("blank", shown.image ? "" : "There is no picture of this frame.");
  $("name").textContent = shown.name ?? card.title;
  say("badge", Reasons[shown.reason]?.title);
  $("badge").className = `badge ${shown.reason ?? ""}`;
  $("reason").textContent = shown.name === undefined ? blindWords(shown, card) : Reasons[shown.reason].meaning;
  $("problems").replaceChildren(...shown.problems.map((problem) => element("li", problem, "warning")));
  const facts = [...(shown.facts ?? []), ...(shown.volume ? [["Plane", shown.volume.plane], ["Window", shown.volume.window]] : [])];
  $("facts").replaceChildren(...facts.flatMap(([name, value]) => (value ? [element("dt", name), element("dd", value)] : [])));
  $("legend").replaceChildren(...shown.legend.map(([colour, meaning]) => coloured(element("li", meaning, "swatch"), colour)));
  $("class").value = shown.class_name ?? "";
  drawRegions(shown, Regions);
  drawVolume(shown.volume);
  $("frame").hidden = false;
}

export function drawNothing(why) {
  for (const id of ["frame", "figure", "stretch", "volume"]) $(id).hidden = true;
  say("blank", why);
}

export function drawMark(mark, { reviewer, cause }, canSetAside) {
  say("note", [cause, reviewer && `Marked by ${reviewer}`].filter(Boolean).join(" · "));
  Object.assign($("aside"), { hidden: !canSetAside, textContent: mark === "aside" ? "Put it back in the queue" : "Set this frame aside" });
  for (const button of ["right", "wrong"]) $(button).ariaPressed = mark === button;
  say("marked", MARKED[mark]);
  $("marked").className = `badge ${mark ?? ""}`;
}

export function drawStretch({ frames }, step, markOf, seen) {
  $("stretch").hidden = $("whole").hidden = frames.length === 1;
  if (frames.length === 1) return;
  Object.assign($("step"), { max: frames.length - 1, value: step });
  $("step-label").textContent = `${count(step + 1)} of ${count(frames.length)}`;
  $("ticks").replaceChildren(...frames.map((frame) => element("i", "", markOf(frame) ?? (seen.has(frame) ? "seen" : ""))));
  const unseen = frames.filter((frame) => !seen.has(frame) && !markOf(frame)).length;
  $("whole-hint").textContent = unseen
    ? `Play it to mark all its frames at once. You have yet to see ${counted(unseen, "frame")}.`
    : "You have seen all its frames. These buttons mark those that have no mark yet.";
  $("all-right").ariaDisabled = $("all-wrong").ariaDisabled = unseen > 0;
}

export function drawGlossary(glossary) {
  const sections = Object.entries(glossary).map(([heading, terms]) => {
    const entries = Object.entries(terms).flatMap(([key, { title, meaning, colour }]) => [
      coloured(element("dt", title, colour ? "swatch" : heading === "Reasons" ? `swatch ${key}` : ""), colour),
      element("dd", meaning),
    ]);
    return element("section", "", "", element("h3", heading), element("dl", "", "", ...entries));
  });
  $("glossary").replaceChildren(...sections);
}
