// Keeping the status, and the tab below it, in step with the doors and with other admins.

import { dialog, isBusy } from "./changes.js";
import { $, ask, guardAnswers, isRefreshing, pause, refresh, update } from "./page.js";

// Milliseconds between two requests
const CALM = 1500;
const BUSY = 300; // while a change is on its way

async function hearNews() {
  const shown = $("#status");
  const before = shown.outerHTML;
  const fresh = new DOMParser().parseFromString(await (await ask("news")).text(), "text/html");
  if (isBusy() || isRefreshing() || before !== shown.outerHTML) return; // What has come since is newer.
  update(shown, $("#status", fresh));
  update($("#pending"), $("#pending", fresh));
  guardAnswers($("#content"));
  const marks = $("[data-live]")?.dataset.live.split(" ") ?? [];
  const isStale = marks.some((mark) => shown.dataset[mark] !== $("main").dataset[mark]);
  if (isStale && !dialog.open) await refresh();
}

(async () => {
  for (let asked = 0; ; ) {
    await pause(BUSY);
    if (document.hidden || (!$("#status.busy") && performance.now() - asked < CALM)) continue;
    asked = performance.now();
    // Doors that can't be asked must not go on looking up to date.
    const trouble = await hearNews().then(() => null, (error) => error);
    if (trouble?.status === 403) location.reload(); // This device was signed out, so no face stays on its screen.
    document.body.classList.toggle("cut-off", Boolean(trouble));
  }
})();
