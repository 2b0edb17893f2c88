// The live view of the server. It polls, since a stream from each tab would use up a browser's six connections.

import { requestJson } from "./api.js";
import { byId, element, setText } from "./dom.js";
import { share, size, speed } from "./figures.js";
import { refreshModels } from "./models.js";
import { notify, withdraw } from "./notices.js";

const INTERVAL = 1000;
const rates = Array(61).fill(0);
let previous = null;
let statuses = null;

/** @type {(models: object[], name: string) => number} */
const total = (models, name) => models.reduce((sum, model) => sum + model[name], 0);

/** @type {(models: object[]) => string} */
function cacheHits(models) {
  const cached = total(models, "cached_tokens");
  return share(cached, cached + total(models, "prompt_tokens"));
}

/** @type {(models: object[]) => void} */
function recordRate(models) {
  const now = { time: performance.now(), tokens: total(models, "generated_tokens") };
  rates.push(previous ? Math.max(0, (1000 * (now.tokens - previous.tokens)) / (now.time - previous.time)) : 0);
  rates.shift();
  previous = now;
}

/** @type {(model: object) => HTMLElement} */
function makeRow(model) {
  const { id, status, running, waiting, bytes, generated_tokens: generated } = model;
  const cells = [id, status, running, waiting, size(bytes), generated.toLocaleString("en"), cacheHits([model])];
  return element("tr", {}, ...cells.map((cell) => element("td", {}, String(cell))));
}

/** @type {(activity: {memory: {used: number, budget: number}, models: object[]}) => void} */
function draw({ memory, models }) {
  setText(byId("speed"), speed(rates.at(-1)));
  setText(byId("queue"), `${total(models, "running")} running, ${total(models, "waiting")} waiting`);
  setText(byId("memory"), size(memory.used));
  setText(byId("cache"), cacheHits(models));

  const peak = Math.max(...rates);
  const points = rates.map((rate, place) => `${place},${19.5 - (19 * rate) / (peak || 1)}`);
  byId("speed-line").setAttribute("points", points.join(" "));
  setText(byId("peak"), `at most ${speed(peak)}`);
  setText(byId("memory-detail"), `${size(memory.used)} of ${size(memory.budget)}`);
  byId("memory-bar").value = memory.used / (memory.budget || 1);
  byId("activity-rows").replaceChildren(...models.map(makeRow));
}

/** @type {(isQuiet: boolean) => Promise<void>} */
async function poll(isQuiet) {
  try {
    const activity = await requestJson("activity", { isQuiet });
    recordRate(activity.models);
    draw(activity);
    const latest = JSON.stringify(activity.models.map(({ id, status }) => [id, status]));
    if (latest !== statuses) {
      statuses = latest;
      await refreshModels();
    }
    withdraw("server");
  } catch (error) {
    previous = statuses = null;
    for (const id of ["speed", "queue", "memory", "cache"]) setText(byId(id), "–");
    notify(error.status === 401 ? "The server needs an API key, and asks when you send." : error.message, "server");
  }
}

/**
 * For changes that the activity does not show: a new model, or one that failed to load.
 * @type {() => void}
 */
export function doubtModels() {
  statuses = null;
}

/** @type {() => Promise<never>} */
export async function watchActivity() {
  byId("open-activity").onclick = () => byId("activity").showModal();
  addEventListener("focus", doubtModels);
  await poll(false);
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, INTERVAL));
    if (document.hidden) previous = null;
    else await poll(true);
  }
}
