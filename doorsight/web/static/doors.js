// The live view, and aiming a door from it. The controls show what the door itself says is in force.

import { dialog, fail } from "./changes.js";
import { $, ask, formData, pause, post } from "./page.js";

const RETRY = 2000, STALE_AFTER = 3000; // milliseconds
const NEARNESS = 2 / 3; // of the height of the face in view, so that shorter and farther visitors count too
const LEAST_SIDE = 0.05; // of the picture; a smaller frame is a slip of the finger

let seen = null; // what came with the latest picture

function show(now) {
  seen = now;
  $("#frame").hidden = $("#aim").disabled = !now;
  $("#no-picture").hidden = Boolean(now);
  $("#in-view").textContent = now ? `In view: ${now.faces.join("; ") || "no face"}` : "";
  $("#picture-problem").textContent = now?.problem ?? "";
  $("#picture-problem").hidden = !now?.problem;
  if (!now) return;
  $("#min-face").textContent = now.minFace;
  $("#collect").checked = now.collects;
}

async function watch(view) {
  const picture = $("img", view), door = formData({ door: view.dataset.door });
  const isWanted = () => dialog.open && view.isConnected;
  let isLost = false;
  // An old picture must not pass for the present.
  const lose = (message) => {
    if (!isWanted()) return;
    isLost = true;
    show(null);
    fail(message);
  };
  while (isWanted()) {
    if (document.hidden) {
      lose("");
      await pause(200);
      continue;
    }
    const timer = setTimeout(() => lose("No new picture has come. If that lasts, switch the door's board off and on."), STALE_AFTER);
    try {
      const response = await ask("look", { method: "POST", body: door }), earlier = picture.src;
      picture.src = URL.createObjectURL(await response.blob());
      clearTimeout(timer);
      URL.revokeObjectURL(earlier);
      if (!isWanted()) break;
      show(JSON.parse(response.headers.get("Seen")));
      if (isLost) fail("");
      isLost = false;
    } catch (error) {
      clearTimeout(timer);
      lose(error.message);
      await pause(RETRY);
    }
  }
  URL.revokeObjectURL(picture.src);
  post("stop-looking", door).catch(() => {});
}

async function aim(changes) {
  fail("");
  await post("aim", formData({ door: $("#view").dataset.door, changes: JSON.stringify(changes) }));
}

function setDrawing(isOn) {
  $("#draw").ariaPressed = isOn;
  $("#draw").textContent = isOn ? "Now drag over the picture" : "Draw the frame";
  $("#region").hidden = true;
  if (isOn) $("#view").scrollIntoView({ block: "nearest" });
}

const controls = {
  draw: () => setDrawing($("#draw").ariaPressed !== "true"),
  near: () => (seen.tallest ? aim({ min_face: Math.round(NEARNESS * seen.tallest) }) : fail("Have someone stand where a visitor would.")),
  turn() {
    const [left, top, width, height] = seen.region; // The frame turns along.
    return aim({ rotation: (seen.rotation + 90) % 360, region: [Math.max(0, 1 - top - height), left, height, width] });
  },
  reset: () => aim({ region: null, min_face: null, rotation: null }),
  collect: () => aim({ collect: !seen.collects }),
};
const failed = (error) => dialog.open && fail(error.message);
dialog.addEventListener("click", ({ target }) => target.closest("#aim") && controls[target.id]?.()?.catch(failed));

function drawFrom(start) {
  const frame = $("#frame"), box = frame.getBoundingClientRect();
  const share = (pixels, whole) => Math.min(1, Math.max(0, pixels / whole));
  const regionTo = (end) => {
    const across = [start, end].map(({ clientX }) => share(clientX - box.left, box.width));
    const down = [start, end].map(({ clientY }) => share(clientY - box.top, box.height));
    const left = Math.min(...across), top = Math.min(...down);
    return [left, top, Math.max(...across) - left, Math.max(...down) - top].map((part) => Math.floor(1000 * part) / 1000);
  };
  frame.setPointerCapture(start.pointerId);
  frame.onpointermove = (event) => {
    const [left, top, width, height] = regionTo(event).map((part) => `${100 * part}%`);
    Object.assign($("#region").style, { left, top, width, height });
    $("#region").hidden = false;
  };
  frame.onpointerup = frame.onpointercancel = (event) => {
    frame.onpointermove = frame.onpointerup = frame.onpointercancel = null;
    const region = regionTo(event);
    $("#region").hidden = true;
    if (event.type === "pointercancel" || Math.min(region[2], region[3]) < LEAST_SIDE) return;
    setDrawing(false);
    aim({ region }).catch(failed);
  };
}
dialog.addEventListener("pointerdown", (event) => event.target.closest("#frame") && $("#draw").ariaPressed === "true" && drawFrom(event));

dialog.addEventListener("shown", () => $("#view") && watch($("#view")));
