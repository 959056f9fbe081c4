// Talking to the server, and keeping the page in step with it. The server renders everything.

export const $ = (selector, within = document) => within.querySelector(selector);
export const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];

const LOOK = 500; // milliseconds for which faces are on the screen before they can be answered for

async function reach(path, options) {
  return fetch(path, options).catch(() => {
    throw new Error("doorsight can't be reached, so that may not have been done. Check the network.");
  });
}

export async function ask(path, options) {
  const response = await reach(path, options);
  if (!response.ok) throw Object.assign(new Error(await response.text()), { status: response.status });
  return response;
}

export function formData(fields) {
  const body = new FormData();
  for (const [name, value] of Object.entries(fields)) body.append(name, value);
  return body;
}

export const post = async (path, body) => (await ask(path, { method: "POST", body })).json();

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

let toastTimer;
export function toast(text, { bad = false } = {}) {
  const box = $("#toast > div");
  $("span", box).textContent = text;
  box.className = bad ? "bad" : "";
  box.hidden = !text;
  clearTimeout(toastTimer);
  if (!bad) toastTimer = setTimeout(() => (box.hidden = true), Math.max(3000, 90 * text.length));
}

export const complain = (error) => toast(error.message, { bad: true });

// The card that the keys act on.
export const cards = (within) => $$(".card[tabindex]", within);
export function select(card) {
  $(".current")?.classList.remove("current");
  card?.classList.add("current");
}

// A tap or key that was meant for something else must not answer unseen. So a careful button works only once its
// question has stood still, with its pictures, for a moment. `anew` is for when something that covered it has gone.
const looks = new WeakMap();
const questionIn = (form) => [
  Math.round(form.getBoundingClientRect().top + scrollY),
  ...$$("input[type=hidden]:not([name=seen])", form).map((field) => field.value),
  ...$$("img", form).map((picture) => picture.src),
  ...$$("[data-careful]", form).map((button) => button.getAttribute("formaction")),
].join();

export function guardAnswers(root, { anew = false } = {}) {
  for (const form of $$("form:has([data-careful])", root)) {
    const setSeen = (isSeen) => $$("[data-careful]", form).forEach((button) => (button.ariaDisabled = isSeen ? null : "true"));
    if (anew || looks.get(form)?.question !== questionIn(form)) {
      const look = { question: questionIn(form), isSeen: false };
      looks.set(form, look);
      Promise.allSettled($$("img", form).map((picture) => picture.decode())).then(() => pause(LOOK)).then(() => {
        look.isSeen = true;
        if (looks.get(form) === look) setSeen(true);
      });
    }
    setSeen(looks.get(form).isSeen);
  }
}

// What is unchanged is left alone, so that pictures don't flicker, and typing and the focus are not disturbed.
const identity = (node) => [node.nodeName, node.id, node.dataset?.id, node.getAttribute?.("src"), node.name].join();

export function update(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = fresh.nodeValue);
  if (old.tagName === "IMG") return;
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);

  const spare = Map.groupBy(old.childNodes, identity);
  const pairs = [...fresh.childNodes].map((child) => [spare.get(identity(child))?.shift(), child]);
  for (const node of [...spare.values()].flat()) node.remove();
  let place = old.firstChild;
  for (const [kept, child] of pairs) {
    if (kept) update(kept, child);
    if (kept && kept === place) place = place.nextSibling;
    else old.insertBefore(kept ?? child, place);
  }
}

// Returns what moves the focus to the nearest thing of its kind, should its element have gone.
function rememberFocus() {
  const focused = document.activeElement, form = focused.closest("form"), section = focused.closest("section");
  if (!focused.closest("#content")) return () => {};
  const alike = () => $$("button", form ?? focused).filter((button) => button.className === focused.className);
  const place = alike().indexOf(focused);
  return () => {
    if (document.activeElement === focused) return;
    const near = [focused, alike()[place], alike().at(-1), form, $(".current"), section && $("button, a", section), $("h1")];
    near.find((element) => element?.isConnected && (element.focus({ preventScroll: true }), element === document.activeElement));
  };
}

// A search stays out of the address, as the browser's history would keep the name beyond an erasure.
export const address = () => new URL(history.state ?? location.href);
export function setAddress(target, { push = false } = {}) {
  const whole = new URL(target, location.href), shown = new URL(whole);
  shown.searchParams.delete("search");
  history[push ? "pushState" : "replaceState"](whole.href, "", shown);
}

let latest = null;
export const isRefreshing = () => Boolean(latest);

// Of several that overlap, only the last is shown, and all wait for it.
export function refresh() {
  const mine = reach(address()).then((response) => response.text()).then(
    (text) => (mine === latest ? ((latest = null), show(text)) : latest),
    (error) => {
      if (mine === latest) latest = null;
      throw error;
    },
  );
  return (latest = mine);
}

function show(text) {
  const fresh = new DOMParser().parseFromString(text, "text/html");
  if (!$("#content", fresh)) throw new Error(text);

  const section = $(".current")?.closest("section"), place = section ? cards(section).indexOf($(".current")) : 0;
  const restoreFocus = rememberFocus(), sameTab = $("section").id === $("section", fresh).id;
  const asked = $(".question [name=group]")?.value;
  document.title = fresh.title;
  update($("#content"), $("#content", fresh));
  for (const field of $$("[data-filters] [name]:not(:focus)")) field.value = address().searchParams.get(field.name) ?? "";
  // Never move on to another section: one key too many would answer for a card that is out of sight.
  const left = section && sameTab ? (section.isConnected ? cards(section) : []) : $$(".question");
  select(left[place] ?? left.at(-1));
  const isNextQuestion = asked && $(".question.current") && asked !== $(".question [name=group]").value;
  if (isNextQuestion) scrollTo({ top: 0 }); // It starts with the name that it asks about.
  guardAnswers($("#content"));
  restoreFocus();
}
