// Links, filters, keys and enlarging.

import { $, $$, address, cards, complain, guardAnswers, refresh, select, setAddress, toast } from "./page.js";
import "./doors.js";
import "./news.js";
import "./photo.js";

async function go(target, { stay = false, section = null } = {}) {
  setAddress(target, { push: !stay });
  await refresh();
  if (stay) return;
  if (section && section !== $("section")) return section.scrollIntoView();
  $("h1").focus({ preventScroll: true });
  scrollTo({ top: 0 });
}

document.addEventListener("click", (event) => {
  const { target } = event, link = target.closest("a[href]:not([download])"), card = target.closest(".card[tabindex]");
  if (card) select(card);
  if (target.closest("#toast .close")) toast("");
  else if (target.closest("#zoom")) $("#zoom").close();
  else if (target.closest(".zoom")) {
    const { src, alt } = $("img", target.closest(".zoom"));
    $("#zoom img").replaceWith(Object.assign(new Image(), { src, alt }));
    $("#zoom").showModal();
  } else if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    const section = link.closest(".pager") && link.closest("section");
    go(link.href, { stay: "stay" in link.dataset, section }).catch(complain);
  }
});
addEventListener("popstate", () => refresh().catch(complain));

document.addEventListener("input", ({ target }) => {
  if (!target.closest("[data-filters]")) return;
  const filtered = address();
  filtered.searchParams.set(target.name, target.value);
  filtered.searchParams.delete("page");
  go(filtered, { stay: true }).catch(complain);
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

async function search() {
  if (!$("#search")) await go("people");
  $("#search")?.focus();
}

document.addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter") return event.preventDefault(); // A held key presses once.
  if (event.target.matches("input:not([type=checkbox]), select") || $("dialog[open]") || event.altKey) return;
  const command = event.ctrlKey || event.metaKey;
  const key = command ? { z: "u" }[event.key] : event.key.toLowerCase();
  const button = $$(".current [data-key], #bar [data-key]").find(({ dataset }) => dataset.key === key);
  if (key === "j" || key === "k") move(key === "j" ? 1 : -1);
  else if (key === "/") search().catch(complain);
  else if (!button || event.repeat) return;
  else if (button.closest("#bar") || inSight($(".current"))) button.click();
  else $(".current").scrollIntoView({ block: "nearest" });
  event.preventDefault();
});
document.addEventListener("focusin", ({ target }) => target.closest?.(".card[tabindex]") && select(target.closest(".card[tabindex]")));

const markLost = (picture) => picture.matches?.(".face") && picture.classList.add("lost");
document.addEventListener("error", ({ target }) => markLost(target), true);
$$("img").filter((picture) => picture.complete && !picture.naturalWidth).forEach(markLost);

// The second tap of a double one lands on whatever lay behind.
for (const cover of $$("dialog")) {
  new MutationObserver(() => guardAnswers($("dialog[open]:not(#zoom)") ?? $("#content"), { anew: true })).observe(cover, { attributeFilter: ["open"] });
}

setAddress(location.href);
select($(".question"));
guardAnswers($("#content"));
