// The dialog that says what an audit can certify before it is drawn.
import { $, counted, element, say } from "./dom.js";
import { get, post } from "./server.js";

const USUAL_SIZE = 300;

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
  $("draw").onsubmit = async (event) => {
    event.preventDefault();
    Object.assign($("confirm"), { disabled: true, textContent: "Looking for the pictures…" });
    try {
      await post("audit", { size: $("size").valueAsNumber });
    } catch (error) {
      $("confirm").textContent = "Draw";
      return refused(error);
    }
    $("audit").close();
    await onDrawn();
  };
  $("audit").showModal();
  $("size").oninput();
}
