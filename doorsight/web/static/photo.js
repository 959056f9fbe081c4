// Getting a photo into its dialog: by a drop, from a file or from the camera.

import { dialog, fail, send } from "./changes.js";
import { $, ask, complain, formData } from "./page.js";

let photo, stream;

function show(part) {
  for (const child of $("#stage").children) child.hidden = !child.matches(part);
  $("#shoot").hidden = part !== "video";
  $("#webcam").hidden = part === "video";
  if (part !== "video") stopCamera();
  fail("");
}

async function take(file) {
  const picture = $("#stage img");
  const draw = (blob) => {
    URL.revokeObjectURL(picture.src);
    picture.src = URL.createObjectURL(blob);
    return picture.decode();
  };
  photo = file;
  show("img");
  ($("[name=name]", dialog) ?? $("[formaction]", dialog)).focus();
  try {
    await draw(file).catch(async () => { // such as HEIC, which the trainer reads and a browser may not
      const preview = await (await ask("preview", { method: "POST", body: formData({ photo: file }) })).blob();
      if (photo === file) await draw(preview);
    });
  } catch (error) {
    if (photo !== file || !picture.isConnected) return;
    photo = null;
    show("p");
    fail(error.message);
  }
}

function stopCamera() {
  stream?.getTracks().forEach((track) => track.stop());
  stream = null;
}

async function startCamera() {
  const video = $("#stage video");
  try {
    const started = await navigator.mediaDevices.getUserMedia({ video: { width: { ideal: 1280 } } });
    stopCamera();
    video.srcObject = stream = started;
    if (!dialog.open || !video.isConnected) return stopCamera();
    await video.play();
    photo = null;
    show("video");
    $("#shoot").focus();
  } catch (error) {
    stopCamera();
    fail(error.name === "NotAllowedError"
      ? "The browser may not use the camera. Allow it in the address bar, or choose a photo."
      : "No camera is free. Plug one in, close other programs that use it, or choose a photo.");
  }
}

function shoot() {
  const video = $("#stage video");
  const canvas = Object.assign(document.createElement("canvas"), { width: video.videoWidth, height: video.videoHeight });
  canvas.getContext("2d").drawImage(video, 0, 0);
  canvas.toBlob((blob) => take(new File([blob], "webcam.jpg")), "image/jpeg", 0.95);
}

// A phone's own camera app can turn round, focus and use the flash.
const hasCameraApp = "capture" in HTMLInputElement.prototype;
const buttons = { choose: () => $("#file").click(), webcam: hasCameraApp ? () => $("#capture").click() : startCamera, shoot };
dialog.addEventListener("click", ({ target }) => buttons[target.id]?.());
dialog.addEventListener("change", ({ target }) => {
  if (!target.matches("#file, #capture") || !target.files.length) return;
  take(target.files[0]);
  target.value = "";
});
dialog.addEventListener("formdata", (event) => photo && event.formData.set("photo", photo));
for (const kind of ["shown", "close"]) {
  dialog.addEventListener(kind, () => {
    photo = null;
    stopCamera();
  });
}

const hasFiles = (event) => event.dataTransfer.types.includes("Files");
document.addEventListener("dragstart", (event) => event.target.matches?.("img") && event.preventDefault());
document.addEventListener("dragover", (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  $("#drop-hint").hidden = dialog.open;
});
document.addEventListener("dragleave", ({ relatedTarget }) => relatedTarget || ($("#drop-hint").hidden = true));
document.addEventListener("drop", async (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  $("#drop-hint").hidden = true;
  const [file, ...more] = event.dataTransfer.files;
  if (more.length) return complain(new Error("Drop one photo at a time. For many, put them in the people folder."));
  if (!dialog.open) await send("ask-photo", formData({ who: $("#person")?.dataset.who ?? "" }));
  if (dialog.open && $("#stage")) take(file);
});
