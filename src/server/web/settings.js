// A setting is the visitor's own choice, or else that of --ui-config, or else the one here.

import { readValue, writeValue } from "./local_values.js";

/**
 * @typedef {object} Setting
 * @property {string} name as in llama-server's page, where that has the setting
 * @property {string} label
 * @property {string | boolean} initial
 * @property {"text" | "json" | "number" | "choice" | "switch"} kind
 * @property {Record<string, string>} [choices]
 * @property {object} [range]
 */

/** @type {(name: string, label: string, range?: object) => Setting} */
const number = (name, label, range) => ({ name, label, kind: "number", initial: "", range: { step: "any", ...range } });

/** @type {Record<string, Setting[]>} */
export const SECTIONS = {
  Chat: [
    { name: "systemMessage", label: "System message", kind: "text", initial: "" },
    {
      name: "theme",
      label: "Theme",
      kind: "choice",
      initial: "system",
      choices: { system: "System", light: "Light", dark: "Dark" },
    },
    {
      name: "reasoning",
      label: "Reasoning",
      kind: "choice",
      initial: "auto",
      choices: { auto: "Default", on: "On", off: "Off" },
    },
    { name: "sendOnEnter", label: "Enter sends the message", kind: "switch", initial: true },
    { name: "showThoughtInProgress", label: "Unfold reasoning while it is written", kind: "switch", initial: false },
    { name: "showMessageStats", label: "Show the speed of each reply", kind: "switch", initial: true },
  ],
  Sampling: [
    number("temperature", "Temperature", { min: 0 }),
    number("max_tokens", "Most tokens", { min: -1, step: 1 }),
    number("seed", "Seed", { min: -1, step: 1 }),
    number("top_k", "Top k", { min: 0, step: 1 }),
    number("top_p", "Top p", { min: 0, max: 1 }),
    number("min_p", "Min p", { min: 0, max: 1 }),
    number("repeat_penalty", "Repeat penalty", { min: 0 }),
    number("presence_penalty", "Presence penalty"),
    number("frequency_penalty", "Frequency penalty"),
    { name: "custom", label: "More request fields, as JSON", kind: "json", initial: "" },
  ],
};

const SETTINGS = new Map(Object.values(SECTIONS).flatMap((list) => list.map((each) => [each.name, each])));
const configured = await (await fetch("ui-config.json")).json();

/** @type {(text: string) => boolean} */
function isJsonObject(text) {
  try {
    return JSON.parse(text).constructor === Object;
  } catch {
    return false;
  }
}

/** @type {(setting: Setting, value: unknown) => boolean} */
export function isValid({ kind, choices, initial }, value) {
  if (kind === "number") return value === "" || Number.isFinite(value);
  if (typeof value !== typeof initial) return false;
  if (kind === "json") return value === "" || isJsonObject(value);
  return kind !== "choice" || Object.hasOwn(choices, value);
}

/** @type {(name: string) => any} */
export function setting(name) {
  const entry = SETTINGS.get(name);
  return [readValue(name), configured[name], entry.initial].find((value) => isValid(entry, value));
}

/** @type {() => void} */
export function resetSettings() {
  for (const name of SETTINGS.keys()) writeValue(name, undefined);
}

/**
 * What the settings add to a request. An empty one leaves the server's default.
 * @type {() => object}
 */
export function requestFields() {
  const fields = {};
  for (const { name, kind } of SETTINGS.values()) {
    if (kind === "number" && setting(name) !== "") fields[name] = setting(name);
  }
  if (setting("reasoning") !== "auto") fields.chat_template_kwargs = { enable_thinking: setting("reasoning") === "on" };
  return { ...fields, ...JSON.parse(setting("custom") || "{}") };
}
