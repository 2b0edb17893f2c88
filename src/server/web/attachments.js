// Turning a file into what a chat model takes, and showing it.

import { requestJson } from "./api.js";
import { element } from "./dom.js";
import { size } from "./figures.js";
import { refreshModels, speechModel, withModel } from "./models.js";

/** @import {Attachment} from "./conversation.js" */

// The server takes 64 MiB in a request, and an image grows by a third on the way.
const MOST_BYTES = { image: 32 * 2 ** 20, audio: 63 * 2 ** 20, text: 4 * 2 ** 20 };

/** @type {(file: File) => Attachment["kind"]} */
export function kindOf({ type }) {
  if (type.startsWith("image/") && type !== "image/svg+xml") return "image";
  // Recorders often write sound alone into these two.
  return type.startsWith("audio/") || ["video/webm", "video/ogg"].includes(type) ? "audio" : "text";
}

/** @type {(file: File) => Promise<string>} */
async function readImage(file) {
  const bitmap = await createImageBitmap(file).catch(() => {
    throw new Error("the browser cannot read this image");
  });
  if (!["image/jpeg", "image/png"].includes(file.type)) {
    // The server reads no GIF, AVIF, HEIC or animated WebP.
    const canvas = element("canvas", { width: bitmap.width, height: bitmap.height });
    canvas.getContext("2d").drawImage(bitmap, 0, 0);
    return canvas.toDataURL("image/png");
  }
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}

/** @type {(file: File, signal: AbortSignal) => Promise<string>} */
async function transcribe(file, signal) {
  await refreshModels();
  const model = speechModel();
  if (!model) {
    throw new Error(
      "this server has no speech model to transcribe it. " +
        "Run “puna pull openai/whisper-base”, and then “puna serve” without a model",
    );
  }
  const body = new FormData();
  body.set("model", model.id);
  body.set("file", file);
  const send = () => requestJson("v1/audio/transcriptions", { method: "POST", body, signal });
  const { text } = await withModel(model.id, signal, send);
  if (!text.trim()) throw new Error("no speech was heard in it");
  return text;
}

/** @type {(file: File) => Promise<string>} */
async function readText(file) {
  const text = await file.text();
  if (/[\0\ufffd]/.test(text)) throw new Error("it is not an image, audio or UTF-8 text");
  return text;
}

/** @type {(file: File, signal: AbortSignal) => Promise<Attachment>} */
export async function readAttachment(file, signal) {
  const kind = kindOf(file);
  if (file.size > MOST_BYTES[kind]) throw new Error(`it is larger than ${size(MOST_BYTES[kind])}`);
  const read = { image: readImage, audio: transcribe, text: readText }[kind];
  return { kind, name: file.name, content: await read(file, signal) };
}

/** @type {(attachment: Attachment) => string} */
export const captionOf = ({ kind, name }) => (kind === "audio" ? `Transcript of ${name}` : `File ${name}`);

/** @type {(attachment: Attachment) => HTMLElement} */
export function showAttachment(attachment) {
  const { kind, name, content } = attachment;
  if (kind === "image") return element("img", { src: content, alt: name, title: name });
  const text = element("p", { className: "plain", dir: "auto", tabIndex: 0 }, content);
  return element("details", { open: kind === "audio" }, element("summary", {}, captionOf(attachment)), text);
}
