// Clicks, keys and drops.

import { addPhoto, nameSightings } from "./naming.js";
import { $, $$, cards, complain, followTraining, post, refresh, select, toast, view } from "./page.js";

// Only a face that is on the screen can be vouched for.
function shown(card) {
  const pictures = $$(".sighting.open img", card).filter((picture) => picture.naturalWidth);
  if (pictures.length) return pictures;
  throw new Error($(".lost", card) ? "These files have moved or changed. Retrain to find them again." : "Wait for the pictures.");
}

const idOf = (element) => element.closest(".sighting").dataset.id;
const personOf = (card) => card?.dataset.person ?? "";
const fields = (name, ids) => [[name, ids.join(" ")]];

async function change(path, data, undo = true) {
  const message = await post(path, data);
  await refresh();
  toast(message, { undo });
}

const answer = (card, verdict, ids) => change("answer", [["person", personOf(card)], ...fields(verdict, ids)]);

const actions = {
  yes: (card) => answer(card, "yes", shown(card).map(idOf)),
  no: (card) => answer(card, "no", card.dataset.group.split(" ")),
  strike: (card, button) => answer(card, "no", [idOf(button)]),
  restore: (card, button) => answer(card, "yes", [idOf(button)]),
  name: (card) => nameSightings(fields("yes", shown(card).map(idOf)), shown(card)),
  add: (card) => addPhoto(personOf(card)),
  undo: () => change("undo", [], false),
  async retrain() {
    await post("retrain");
    await refresh();
    scrollTo({ top: 0 });
  },
};

async function turnTo({ dataset, value }) {
  view.set(dataset.set, value);
  $("#search").value = view.get("search") ?? "";
  await refresh();
}

let busy = false;
document.addEventListener("click", async ({ target, detail }) => {
  const card = target.closest(".card[tabindex]"), button = target.closest("[data-action], [data-set]");
  if (card) select(card);
  // The second half of a double click would land on the next question.
  if (!button || busy || (detail > 1 && button.dataset.action)) return;
  busy = true;
  try {
    const section = button.closest("section");
    await (button.dataset.set ? turnTo(button) : actions[button.dataset.action](card, button));
    if (button.dataset.set && section.id !== "questions") section.scrollIntoView();
  } catch (error) {
    complain(error);
  } finally {
    busy = false;
  }
});

function move(step) {
  const all = cards(), card = all[Math.max(0, all.indexOf($(".current")) + step)];
  if (!card) return;
  select(card);
  card.focus({ preventScroll: true });
  card.scrollIntoView({ block: "nearest" });
}

function inSight(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > $("#bar").offsetHeight && top < innerHeight;
}

document.addEventListener("keydown", (event) => {
  if (event.target.matches("input") || $("dialog[open]") || event.altKey) return;
  const command = event.ctrlKey || event.metaKey;
  const key = command ? { z: "u" }[event.key] : event.key.toLowerCase();
  const button = $$(".current [data-key], #bar [data-key]").find(({ dataset }) => dataset.key === key);
  if (key === "j" || key === "k") move(key === "j" ? 1 : -1);
  else if (key === "/") $("#search").focus();
  else if (!button || event.repeat) return;
  else if (button.closest("#bar") || inSight($(".current"))) button.click();
  else $(".current").scrollIntoView({ block: "nearest" });
  event.preventDefault();
});

$("#search").addEventListener("input", ({ target }) => {
  view.set("search", target.value);
  view.delete("people");
  refresh().catch(complain);
});

const hasFiles = (event) => event.dataTransfer.types.includes("Files");
document.addEventListener("dragstart", (event) => event.target.matches?.("img") && event.preventDefault());
document.addEventListener("dragover", (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  $("#drop-hint").hidden = Boolean($("dialog[open]"));
});
document.addEventListener("dragleave", ({ relatedTarget }) => relatedTarget || ($("#drop-hint").hidden = true));
document.addEventListener("drop", (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  $("#drop-hint").hidden = true;
  const { files } = event.dataTransfer;
  if (files.length > 1) complain(new Error("Drop one photo at a time. For many, put them in the people folder and retrain."));
  else addPhoto("", files[0]);
});

const markLost = (picture) => picture.closest?.(".sighting")?.classList.add("lost");
document.addEventListener("error", ({ target }) => markLost(target), true);
$$(".sighting img").filter((picture) => picture.complete && !picture.naturalWidth).forEach(markLost);

select($(".question"));
followTraining();
