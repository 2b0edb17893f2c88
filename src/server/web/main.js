// Joins the parts of the page.

import { watchActivity } from "./activity.js";
import * as chat from "./chat.js";
import { setUpComposer } from "./composer.js";
import { byId, setIcon } from "./dom.js";
import { focusSearch, setUpHistory } from "./history.js";
import { changes } from "./library.js";
import { refreshModels, setUpPicker } from "./models.js";
import { notify } from "./notices.js";
import { setting } from "./settings.js";
import { setUpSettings } from "./settings_dialog.js";
import { setUpThread } from "./thread.js";

/** @type {() => void} */
function applySettings() {
  document.documentElement.dataset.theme = setting("theme");
  chat.draw();
}

/** @type {(event: KeyboardEvent) => void} */
function handleShortcut(event) {
  if (event.defaultPrevented || event.isComposing || document.querySelector("dialog[open]")) return;
  const key = event.ctrlKey || event.metaKey ? event.key.toLowerCase() : "";
  if (event.key === "Escape") return chat.stop();
  if (key === "o" && event.shiftKey) chat.startNew();
  else if (key === "k" && !event.shiftKey) focusSearch();
  else return;
  event.preventDefault();
}

for (const button of document.querySelectorAll("[data-icon]")) setIcon(button, button.dataset.icon, button.ariaLabel);
setUpComposer(chat);
setUpHistory();
setUpPicker();
setUpSettings(applySettings);
setUpThread();
byId("new-chat").onclick = chat.startNew;
changes.addEventListener("change", chat.followLibrary);
addEventListener("hashchange", chat.openFromAddress);
addEventListener("keydown", handleShortcut);
addEventListener("storage", applySettings);

applySettings();
await refreshModels().catch((error) => notify(error.message, "server"));
byId("app").hidden = false;
await chat.openFromAddress();
watchActivity();
