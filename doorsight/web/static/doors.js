// News of the doors, and the live view.

import { dialog, fail, isBusy } from "./changes.js";
import { $, ask, formData, isRefreshing, post, refresh, update } from "./page.js";

const NEWS_EVERY = 1500, RETRY = 2000; // milliseconds
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

async function hearNews() {
  const { pending } = await post("news", formData({ mark: $("#pending").dataset.mark }));
  if (!pending || isBusy() || isRefreshing() || dialog.open) return;
  if ($("[data-live]")) await refresh();
  else update($("#pending"), $("#pending", new DOMParser().parseFromString(pending, "text/html")));
}

(async () => {
  for (;;) {
    await pause(NEWS_EVERY);
    // Doors that can't be asked must not go on looking up to date.
    if (!document.hidden) document.body.classList.toggle("cut-off", await hearNews().then(() => false, () => true));
  }
})();

async function watch(view) {
  const picture = $("img", view), door = formData({ door: view.dataset.door });
  const isWanted = () => dialog.open && view.isConnected;
  const showPicture = (shown) => ([picture.hidden, $("p", view).hidden] = [!shown, shown]);
  while (isWanted()) {
    if (document.hidden) { // no one watches, and an old picture must not pass for the present
      showPicture(false);
      await pause(200);
      continue;
    }
    try {
      const response = await ask("look", { method: "POST", body: door }), earlier = picture.src;
      picture.src = URL.createObjectURL(await response.blob());
      URL.revokeObjectURL(earlier);
      if (!isWanted()) break;
      $("#in-view").textContent = `In view: ${JSON.parse(response.headers.get("Faces")).join("; ") || "no face"}`;
      showPicture(true);
      fail("");
    } catch (error) {
      if (!isWanted()) break;
      showPicture(false);
      $("#in-view").textContent = "";
      fail(error.message);
      await pause(RETRY);
    }
  }
  URL.revokeObjectURL(picture.src);
  post("stop-looking", door).catch(() => {});
}

dialog.addEventListener("shown", () => $("#view") && watch($("#view")));
