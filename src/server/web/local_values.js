// Small values in localStorage. Each has an entry of its own, so that two tabs cannot undo each other's changes.

import { notify } from "./notices.js";

/** Servers behind one proxy share an origin, and differ in their path. */
export const STORAGE_NAME = `puna:${new URL(".", location).pathname}`;

const PREFIX = `${STORAGE_NAME}:1:`;
const unsaved = new Map();

/** @type {(name: string) => unknown} */
export function readValue(name) {
  if (unsaved.has(name)) return unsaved.get(name);
  try {
    return JSON.parse(localStorage.getItem(PREFIX + name)) ?? undefined;
  } catch {
    return undefined;
  }
}

/**
 * `undefined` removes the value.
 * @type {(name: string, value: unknown) => void}
 */
export function writeValue(name, value) {
  try {
    if (value === undefined) localStorage.removeItem(PREFIX + name);
    else localStorage.setItem(PREFIX + name, JSON.stringify(value));
    unsaved.delete(name);
  } catch {
    unsaved.set(name, value);
    notify("The browser does not store settings now, so they last until this tab closes.", "settings");
  }
}
