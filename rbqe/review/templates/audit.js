// The dialog that says what an audit can certify before it is drawn.
import { $, counted, element, say } from "./dom.js";
import { get, post } from "./server.js";

const USUAL_SIZE = 300;
let attempt = null;

async function plan() {
  const size = $("size").valueAsNumber;
  Object.assign($("confirm"), { disabled: true, textContent: "Draw" });
  $("certifies").replaceChildren();
  say("audit-failure", $("size").validationMessage);
  if (!$("size").checkValidity()) return;
  const lines = await get("audit-plan", { size });
  if (size !== $("size").valueAsNumber) return;
  $("certifies").replaceChildren(...lines.map((line) => element("p", line)));
  Object.assign($("confirm"), { disabled: false, textContent: `Draw ${counted(size, "frame")}` });
}

export function askForAudit({ audit_size, frames }, onDrawn) {
  const refused = (error) => say("audit-failure", error.message);
  const least = Math.min(frames, audit_size + 1);
  Object.assign($("size"), { min: least, max: frames, value: Math.min(frames, audit_size ? 2 * audit_size : USUAL_SIZE) });
  $("size").oninput = () => plan().catch(refused);
  $("cancel").onclick = () => $("audit").close();
  $("audit").oncancel = (event) => $("cancel").disabled && event.preventDefault();
  attempt = null;
  $("draw").onsubmit = async (event) => {
    event.preventDefault();
    const mine = (attempt = { size: $("size").valueAsNumber });
    const wanted = () => attempt === mine && $("audit").open && mine.size === $("size").valueAsNumber;
    Object.assign($("confirm"), { disabled: true, textContent: "Looking for the pictures…" });
    try {
      // The slow part changes nothing, so it can be cancelled.
      await get("audit-pictures", mine);
      if (!wanted()) return;
      $("cancel").disabled = true;
      await post("audit", mine);
    } catch (error) {
      if (!wanted()) return;
      $("confirm").textContent = "Draw";
      return refused(error);
    } finally {
      $("cancel").disabled = false;
    }
    $("audit").close();
    await onDrawn();
  };
  $("audit").showModal();
  $("size").oninput();
}
