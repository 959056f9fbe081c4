// Talking to the server, and keeping the page in step with it. The server renders everything.

export const $ = (selector, within = document) => within.querySelector(selector);
export const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];
export const view = new URLSearchParams(location.search);

export async function ask(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new Error("doorsight review is no longer running. Start it again; your answers are saved.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export async function post(path, fields = []) {
  const body = new FormData();
  for (const [name, value] of fields) body.append(name, value);
  return (await ask(path, { method: "POST", body })).text();
}

let toastTimer;
export function toast(text, { bad = false, undo = false } = {}) {
  const box = $("#toast");
  $("span", box).textContent = text;
  $("button", box).hidden = !undo;
  box.classList.toggle("bad", bad);
  box.hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (box.hidden = true), Math.max(5000, 90 * text.length));
}

export const complain = (error) => toast(error.message, { bad: true });

// The card that the keys act on.
export const cards = () => $$(".card[tabindex]");
export function select(card) {
  $(".current")?.classList.remove("current");
  card?.classList.add("current");
}

// Unchanged parts are left alone, so that their pictures don't flicker and the focus stays where it is.
const rendered = new WeakMap();
const remember = (root) => $$("[data-part], [data-list] > *", root).forEach((part) => rendered.set(part, part.outerHTML));
remember(document);

function update(old, fresh) {
  if (rendered.get(old) === rendered.get(fresh)) return;
  if ("list" in old.dataset) {
    const kept = new Map([...old.children].map((card) => [rendered.get(card), card]));
    old.replaceChildren(...[...fresh.children].map((card) => kept.get(rendered.get(card)) ?? card));
    old.className = fresh.className;
    rendered.set(old, rendered.get(fresh));
  } else {
    old.replaceWith(fresh);
  }
}

let latest = 0;
export async function refresh() {
  const mine = ++latest;
  const fresh = document.createElement("template");
  fresh.innerHTML = await (await ask(`content?${view}`)).text();
  if (mine !== latest) return;
  history.replaceState(null, "", `?${view}`);

  const section = $(".current")?.closest("section") ?? $("#questions");
  const place = $$(".card[tabindex]", section).indexOf($(".current"));
  remember(fresh.content);
  for (const part of $$("[data-part]", fresh.content)) update($(`[data-part="${part.dataset.part}"]`), part);
  // Never move on to another section: one key too many would answer for a card that is out of sight.
  const left = $$(".card[tabindex]", section);
  select(left[Math.max(place, 0)] ?? left.at(-1));
  followTraining();
}

let following = false;
export async function followTraining() {
  if (following || $("#status").dataset.state !== "running") return;
  following = true;
  try {
    for (;;) {
      const progress = await (await ask("progress")).json();
      const bar = $("#status progress");
      if (progress.state !== "running" || !bar) break;
      $("#stage-text").textContent = progress.text;
      if (progress.share === null) bar.removeAttribute("value");
      else bar.value = progress.share;
      await new Promise((resolve) => setTimeout(resolve, 300));
    }
    following = false;
    view.delete("question");
    await refresh();
    toast($("#status").textContent.trim(), { bad: $("#status").dataset.state === "failed" });
  } catch (error) {
    following = false;
    complain(error);
  }
}
