import { byId, element } from "./dom.js";
import { readValue, writeValue } from "./local_values.js";
import { SECTIONS, isValid, resetSettings, setting } from "./settings.js";

/** @type {(entry: import("./settings.js").Setting) => HTMLElement} */
function makeControl({ name, kind, choices, range }) {
  const value = setting(name);
  if (kind === "switch") return element("input", { type: "checkbox", checked: value });
  if (kind === "number") return element("input", { type: "number", placeholder: "Default", ...range, value });
  if (kind === "text") return element("textarea", { rows: 3, dir: "auto", value });
  if (kind === "json")
    return element("textarea", { rows: 2, spellcheck: false, placeholder: '{"stop": "END"}', value });
  const options = Object.entries(choices).map(([key, label]) => new Option(label, key, false, key === value));
  return element("select", {}, ...options);
}

/** @type {(entry: import("./settings.js").Setting, changed: () => void) => HTMLElement} */
function makeField(entry, changed) {
  const control = makeControl(entry);
  control.oninput = () => {
    let value = entry.kind === "switch" ? control.checked : control.value;
    if (entry.kind === "number" && value !== "") value = control.valueAsNumber;
    if (entry.kind === "json") control.setCustomValidity(isValid(entry, value) ? "" : "Write a JSON object.");
    if (!control.validity.valid) return;
    writeValue(entry.name, value);
    changed();
  };
  return element("label", { className: entry.kind }, element("span", {}, entry.label), control);
}

/** @type {(changed: () => void) => void} */
export function setUpSettings(changed) {
  const fill = () => {
    const sections = Object.entries(SECTIONS).map(([title, entries]) =>
      element("fieldset", {}, element("legend", {}, title), ...entries.map((entry) => makeField(entry, changed))),
    );
    byId("setting-fields").replaceChildren(...sections);
    byId("forget-key").hidden = readValue("key") === undefined;
  };
  byId("open-settings").onclick = () => {
    fill();
    byId("settings").showModal();
  };
  byId("reset-settings").onclick = () => {
    resetSettings();
    fill();
    changed();
  };
  byId("forget-key").onclick = () => {
    writeValue("key", undefined);
    byId("settings").close();
  };
}
