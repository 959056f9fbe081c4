// The live view.

import { dialog, fail } from "./changes.js";
import { $, ask, formData, pause, post } from "./page.js";

const RETRY = 2000; // milliseconds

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
