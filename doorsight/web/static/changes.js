// Sending forms, and the dialogs that the server answers with.

import { $, $$, ask, complain, formData, guardAnswers, post, refresh, setAddress, toast } from "./page.js";

export const dialog = $("#dialog");
let busy = false; // one change at a time
export const isBusy = () => busy;
let unsettled = null; // the token that takes back what was done before the open dialog's question

async function cancel() {
  const token = unsettled;
  unsettled = null;
  if (!token) return;
  busy = true;
  try {
    const reply = await post("cancel", formData({ unsettled: token }));
    await refresh();
    toast(reply.text);
  } catch (error) {
    await refresh().catch(() => {});
    toast(`That could not be cancelled, and is saved. ${error.message}`, { bad: true });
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
  dialog.scrollTop = 0;
  ($("[autofocus]", dialog) ?? $("h2", dialog)).focus();
  $("input[name=name]", dialog)?.select();
  guardAnswers(dialog);
  dialog.dispatchEvent(new Event("shown"));
}

function setWorking(button, working) {
  button?.toggleAttribute("data-working", working);
  if (!dialog.open) return;
  $(".working", dialog).hidden = !working;
  $("[data-cancel]", dialog).disabled = working && button?.hasAttribute("data-lasting");
}

async function save(response) {
  const download = response.headers.get("Content-Disposition").split("filename=")[1];
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  return { text: `Downloaded ${download}.` };
}

export async function send(path, body, button) {
  if (busy) return;
  busy = true;
  const inDialog = dialog.open;
  if (inDialog) fail("");
  setWorking(button, true);
  try {
    const response = await ask(path, { method: "POST", body });
    const reply = response.headers.has("Content-Disposition") ? await save(response) : await response.json();
    const isLasting = button?.hasAttribute("data-lasting");
    unsettled = reply.cancel ?? null;
    if (reply.go) setAddress(reply.go);
    if (reply.dialog && inDialog && !dialog.open && !isLasting) return await cancel(); // It was closed meanwhile.
    if (reply.dialog && reply.go) await refresh();
    if (reply.dialog) return show(reply.dialog);
    dialog.close();
    if (path.endsWith("-several")) $$("[name=ticked]").forEach((box) => (box.checked = false));
    await refresh();
    toast(reply.text ?? "", { bad: reply.bad });
  } catch (error) {
    await refresh().catch(() => {});
    if (inDialog && dialog.open) fail(error.message);
    else await cancel().then(() => complain(error));
  } finally {
    busy = false;
    setWorking(button, false);
  }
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
dialog.addEventListener("close", () => {
  if (dialog.open) return;
  dialog.replaceChildren(); // It may hold a passphrase, or a sign-in link.
  if (!busy) (unsettled ? cancel() : refresh()).catch(complain);
});
dialog.addEventListener("input", ({ target }) => {
  if (target.name !== "name" || !$("[data-known]", dialog)) return;
  const plain = (name) => name.trim().replace(/\s+/g, " ").normalize().toLowerCase();
  const known = $$("#names option").some((option) => plain(option.value) === plain(target.value));
  $("[data-known]", dialog).hidden = !known;
  $$("[data-new]", dialog).forEach((part) => (part.hidden = known));
});
