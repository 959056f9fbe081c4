// The dialog that gives a name to sightings, to a photo or to a picture from the webcam.

import { $, $$, post, refresh, toast } from "./page.js";

const dialog = $("#naming"), name = $("#name"), video = $("#stage video"), preview = $("#stage img");
let subject; // { fields } for sightings, { photo } for a file, null while there is neither

export function nameSightings(fields, pictures) {
  open("Who is this?", "");
  subject = { fields };
  $("#source").hidden = true;
  $("#naming-faces").append(...pictures.map((picture) => picture.cloneNode()));
}

export function addPhoto(person = "", photo = null) {
  if (!dialog.open) open(person ? "Add a photo" : "Add a person", person);
  if (photo && !$("#source").hidden) take(photo);
}

function open(title, person) {
  subject = null;
  $("#naming-title").textContent = title;
  $("#naming-faces").replaceChildren();
  $("#source").hidden = false;
  name.value = person;
  show($("#stage p"));
  explain();
  dialog.showModal();
}

function show(element) {
  for (const child of $("#stage").children) child.hidden = child !== element;
  $("#shoot").hidden = element !== video;
  $("#webcam").hidden = element === video;
  if (element !== video) stopWebcam();
  fail("");
}

function fail(message) {
  $("#naming-error").textContent = message;
  $("#naming-error").hidden = !message;
}

function explain() {
  const typed = name.value.trim().normalize().toLowerCase();
  const known = $$("#names option").find((option) => option.value.toLowerCase() === typed);
  $("#save").textContent = known ? "Add to this person" : "Enroll";
  $("#naming-hint").textContent = known
    ? `${known.value} is enrolled already. If this is another person, give them another name.`
    : "The door will let this person in once you retrain.";
}

function take(photo) {
  subject = { photo };
  URL.revokeObjectURL(preview.src);
  preview.alt = photo.name; // shown for formats such as HEIC, which the trainer reads and a browser may not
  preview.src = URL.createObjectURL(photo);
  show(preview);
  name.focus();
}

function stopWebcam() {
  video.srcObject?.getTracks().forEach((track) => track.stop());
  video.srcObject = null;
}

async function startWebcam() {
  try {
    const stream = await navigator.mediaDevices.getUserMedia({ video: { width: { ideal: 1280 } } });
    stopWebcam();
    video.srcObject = stream;
    if (!dialog.open) return stopWebcam();
    await video.play();
    subject = null;
    show(video);
    $("#shoot").focus();
  } catch (error) {
    stopWebcam();
    fail(error.name === "NotAllowedError"
      ? "The browser may not use the webcam. Allow it in the address bar, or choose a photo."
      : "No webcam is free. Plug one in, close other programs that use it, or choose a photo.");
  }
}

function shoot() {
  const canvas = Object.assign(document.createElement("canvas"), { width: video.videoWidth, height: video.videoHeight });
  canvas.getContext("2d").drawImage(video, 0, 0);
  canvas.toBlob((blob) => take(new File([blob], "webcam.jpg")), "image/jpeg", 0.95);
}

async function save(event) {
  event.preventDefault();
  if (!subject) return fail(video.hidden ? "Choose a photo first, or use the webcam." : "Take the photo first.");
  $("#save").disabled = true;
  try {
    const person = ["person", name.value];
    const message = await (subject.photo
      ? post("photo", [person, ["photo", subject.photo]])
      : post("name", [person, ...subject.fields]));
    await refresh();
    dialog.close();
    toast(message, { undo: true });
  } catch (error) {
    fail(error.message);
  } finally {
    $("#save").disabled = false;
  }
}

name.addEventListener("input", explain);
dialog.addEventListener("close", stopWebcam);
dialog.addEventListener("submit", save);
$("#cancel").addEventListener("click", () => dialog.close());
$("#choose").addEventListener("click", () => $("#file").click());
$("#webcam").addEventListener("click", startWebcam);
$("#shoot").addEventListener("click", shoot);
$("#file").addEventListener("change", ({ target }) => {
  if (target.files.length) take(target.files[0]);
  target.value = "";
});
