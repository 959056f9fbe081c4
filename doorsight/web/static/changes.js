// Sending forms, the dialogs that the server answers with, and this tab's own Undo.

import { $, $$, allowAnswers, complain, follow, formData, post, refresh, setAddress, toast } from "./page.js";

export const dialog = $("#dialog");
let busy = false; // one change at a time
export const isBusy = () => busy;
let unfinished = []; // the undo tokens of what an open dialog has done so far

const done = JSON.parse(sessionStorage.undo ?? "[]");
export function showUndo() {
  sessionStorage.undo = JSON.stringify(done);
  $("#undo").disabled = !done.length;
}

export async function undo() {
  if (busy || !done.length) return;
  busy = true;
  try {
    await post("undo", formData({ tokens: done.at(-1).tokens.join(" ") }));
    const { text } = done.pop();
    await refresh();
    toast(`Undone: ${text}`);
  } catch (error) {
    if (error.status === 409) done.length = 0;
    complain(error);
  } finally {
    busy = false;
    showUndo();
  }
}

async function cancel() {
  const tokens = unfinished.splice(0);
  if (!tokens.length) return;
  busy = true;
  try {
    await post("undo", formData({ tokens: tokens.join(" ") }));
    await refresh();
    toast("Cancelled. Nothing was changed.");
  } catch (error) {
    done.push({ tokens, text: "the cancelled change." });
    await refresh().catch(() => {});
    toast(`That could not be cancelled, and is saved. ${error.message}`, { bad: true, undo: true });
  } finally {
    busy = false;
  }
}

export function fail(message) {
  const alert = $("[role=alert]", dialog);
  alert.textContent = message;
  alert.hidden = !message;
  if (message) alert.scrollIntoView({ block: "nearest" });
}

function show(html) {
  dialog.innerHTML = html; // rendered and escaped by the server
  toast("");
  if (!dialog.open) dialog.showModal();
  ($("[autofocus]", dialog) ?? $("h2", dialog)).focus();
  $("[name=name]", dialog)?.select();
  allowAnswers(dialog);
  dialog.dispatchEvent(new Event("shown"));
}

async function finish(reply) {
  const tokens = unfinished.splice(0);
  if (tokens.length && !reply.report && !reply.warnings) done.push({ tokens, text: reply.text });
  dialog.close();
  if (reply.go) setAddress(reply.go);
  const reports = Boolean(reply.report || reply.warnings);
  await refresh();
  toast(reports ? "" : reply.text ?? "", { undo: Boolean(reply.undo), bad: reply.bad });
  if (reports) $("#report")?.focus();
  if (reports) scrollTo({ top: 0 });
}

function setWorking(button, working) {
  button?.toggleAttribute("data-working", working);
  if (!dialog.open) return;
  $(".working", dialog).hidden = !working;
  $("[data-cancel]", dialog).disabled = working && button?.hasAttribute("data-lasting");
}

export async function send(path, body, button) {
  if (busy) return;
  busy = true;
  const inDialog = dialog.open;
  if (inDialog) fail("");
  setWorking(button, true);
  try {
    let reply = await post(path, body);
    const isJob = Boolean(reply.job);
    if (isJob && !inDialog) { // the page stays in use meanwhile
      following = reply.job;
      toast("");
      await refresh();
      scrollTo({ top: 0 });
      busy = false;
    }
    if (isJob) reply = await follow(reply.job);
    if (isJob && button?.hasAttribute("data-lasting")) done.length = 0; // they may name someone who is now erased
    if (reply.undo) unfinished.push(reply.undo);
    if (inDialog && !dialog.open && !isJob && (reply.undo || reply.dialog)) await cancel(); // it was closed during the save
    else if (isJob && !inDialog && dialog.open) await refresh();
    else if (!reply.dialog) await finish(reply);
    else if (isJob) await refresh().then(() => show(reply.dialog));
    else show(reply.dialog);
  } catch (error) {
    await refresh().catch(() => {});
    if (inDialog && dialog.open) fail(error.message);
    else if (inDialog) await cancel().then(() => complain(error));
    else complain(error);
  } finally {
    busy = false;
    setWorking(button, false);
  }
}

// A job that another tab has started, or this one before it was reloaded.
let following;
export function followOthers() {
  const { job } = $("#status").dataset;
  if (!job || job === following || busy) return;
  following = job;
  follow(job).catch(() => {}).then(refresh).catch(complain); // the page itself tells how it ended
}

document.addEventListener("submit", (event) => {
  event.preventDefault();
  const { target: form, submitter: button } = event;
  if (!button?.hasAttribute("formaction") || button.hasAttribute("aria-disabled")) return;
  const body = new FormData(form, button);
  const drawn = $$(".sighting.open", form).filter((sighting) => $("img", sighting).naturalWidth);
  if (drawn.length) body.set("shown", drawn.map(({ dataset }) => dataset.id).join(" "));
  send(button.getAttribute("formaction"), body, button);
});

dialog.addEventListener("click", ({ target }) => target.closest("[data-cancel]") && dialog.close());
dialog.addEventListener("cancel", (event) => $("[data-cancel]:disabled", dialog) && event.preventDefault());
dialog.addEventListener("close", () => busy || dialog.open || cancel());
dialog.addEventListener("input", ({ target }) => {
  if (target.name !== "name" || !$("[data-known]", dialog)) return;
  const plain = (name) => name.trim().replace(/\s+/g, " ").normalize().toLowerCase();
  const known = $$("#names option").some((option) => plain(option.value) === plain(target.value));
  $("[data-known]", dialog).hidden = !known;
  $("[data-new]", dialog).hidden = known;
});
