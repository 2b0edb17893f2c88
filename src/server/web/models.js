// The server's models, and the picker among those that chat.

import { post, requestJson } from "./api.js";
import { byId, setText } from "./dom.js";
import { readValue, writeValue } from "./local_values.js";

/**
 * @typedef {object} Model
 * @property {string} id
 * @property {{value: string, failed?: boolean, error?: string}} status
 * @property {{input_modalities: string[], output_modalities: string[]}} architecture
 */

/** @type {Model[]} */
let models = [];
let wanted = readValue("model");

/** @type {(model: Model, modality: string) => boolean} */
export const takes = (model, modality) => model.architecture.input_modalities.includes(modality);

/** @type {(model: Model) => boolean} */
const chats = (model) => takes(model, "text") && model.architecture.output_modalities.includes("text");

/**
 * One that is in memory already, if there is one.
 * @type {(list: Model[]) => Model | undefined}
 */
const readiest = (list) => list.find((model) => model.status.value === "loaded") ?? list[0];

/** @type {() => Model | undefined} */
export const chosenModel = () => models.find((model) => model.id === byId("model").value);

/** @type {() => Model | undefined} */
export const speechModel = () => readiest(models.filter((model) => takes(model, "audio")));

/** @type {() => void} */
function drawStatus() {
  const model = chosenModel();
  const status = model?.status.failed ? "failed" : (model?.status.value ?? "");
  const label = byId("model-status");
  setText(label, status);
  label.dataset.status = status;
  label.title = model?.status.error ?? status;
  let note = "Conversations are kept in this browser.";
  if (!model && speechModel()) note = "No model here chats. Attach audio to read its transcript.";
  else if (!model) note = "No model here chats. “puna pull” fetches one.";
  setText(byId("welcome-note"), note);
}

/** @type {() => void} */
function drawPicker() {
  const picker = byId("model");
  const list = models.filter(chats);
  const options = list.map((model) => new Option(model.id + (takes(model, "image") ? " · sees" : ""), model.id));
  if (list.length === 0) options.push(new Option("No chat model", ""));
  // New options would close a picker that is open.
  if (options.map(({ text }) => text).join("") !== picker.textContent) picker.replaceChildren(...options);
  if (!list.some(({ id }) => id === wanted)) wanted = readiest(list)?.id ?? wanted;
  if (list.length > 0) picker.value = wanted;
  picker.disabled = list.length === 0;
  drawStatus();
}

/** @type {() => Promise<void>} */
export async function refreshModels() {
  models = (await requestJson("models")).data;
  drawPicker();
}

/**
 * Runs a request, and loads its model first if the server does not do that on demand.
 * @type {<Result>(id: string, signal: AbortSignal, send: () => Promise<Result>) => Promise<Result>}
 */
export async function withModel(id, signal, send) {
  try {
    return await send();
  } catch (error) {
    if (error.status !== 400 || !error.message.startsWith("model is not loaded")) throw error;
    await post("models/load", { model: id }, signal);
    return send();
  }
}

/** @type {() => void} */
export function setUpPicker() {
  byId("model").onchange = () => {
    wanted = byId("model").value;
    writeValue("model", wanted);
    drawStatus();
  };
}
