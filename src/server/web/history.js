// The list of conversations: beside the chat, or over it on a narrow screen.

import { exportAll, importFile } from "./archive.js";
import { byId, element, iconButton } from "./dom.js";
import { counted } from "./figures.js";
import * as library from "./library.js";
import { notify } from "./notices.js";
import { ask } from "./question.js";

/** @import {Summary} from "./conversation.js" */

const narrow = matchMedia("(max-width: 800px)");
let drawn = "";
let isReading = false;
let isStale = false;

/** @type {(isOpen: boolean) => void} */
function setOpen(isOpen) {
  const hadFocus = byId("history").contains(document.activeElement);
  byId("history").hidden = !isOpen;
  byId("toggle-history").ariaExpanded = String(isOpen);
  byId("main").inert = isOpen && narrow.matches;
  if (byId("main").inert) byId("close-history").focus();
  else if (hadFocus && !isOpen) byId("toggle-history").focus();
}

/** @type {() => void} */
function uncoverChat() {
  if (narrow.matches) setOpen(false);
}

/** @type {() => void} */
export function focusSearch() {
  setOpen(true);
  byId("search").focus();
}

/** @type {(time: number) => string} */
function periodOf(time) {
  const days = Math.ceil((new Date().setHours(0, 0, 0, 0) - time) / 86_400_000);
  if (days <= 1) return days <= 0 ? "Today" : "Yesterday";
  return days <= 7 ? "Last week" : "Earlier";
}

/** @type {(summary: Summary) => HTMLElement} */
function makeRow({ id, title }) {
  const link = element("a", { href: `#${id}`, title, dir: "auto", onclick: uncoverChat }, title);
  if (location.hash === `#${id}`) link.ariaCurrent = "page";
  const rename = iconButton("pencil", `Rename ${title}`, async () => {
    const answer = await ask({ title: "Rename", action: "Rename", field: { value: title, ariaLabel: "Title" } });
    if (answer?.trim()) await library.rename(id, answer.trim());
  });
  const remove = iconButton("trash", `Delete ${title}`, async () => {
    if ((await ask({ title: "Delete this conversation?", text: title, action: "Delete" })) === null) return;
    await library.remove([id]);
  });
  return element("div", { className: "row" }, link, rename, remove);
}

/** @type {(all: Summary[]) => void} */
function drawList(all) {
  const wanted = byId("search").value.trim().toLowerCase();
  const summaries = all.filter(({ title }) => title.toLowerCase().includes(wanted));
  const state = JSON.stringify([summaries, all.length, location.hash, new Date().getDate()]);
  if (state === drawn) return;
  drawn = state;

  const list = byId("conversations");
  const focused = list.contains(document.activeElement) && document.activeElement.closest(".row").firstChild.hash;
  list.replaceChildren();
  let period = "";
  for (const summary of summaries) {
    if (period !== periodOf(summary.updated)) list.append(element("h2", {}, (period = periodOf(summary.updated))));
    list.append(makeRow(summary));
  }
  if (summaries.length === 0) list.append(element("p", {}, wanted ? "No title has that." : "No conversations yet."));
  if (focused) (list.querySelector(`[href="${focused}"]`) ?? byId("search")).focus();
  byId("export").disabled = byId("delete-all").disabled = all.length === 0;
}

/**
 * Calls that come in a burst, as in an import, share their readings.
 * @type {() => Promise<void>}
 */
export async function drawHistory() {
  isStale = true;
  if (isReading) return;
  isReading = true;
  while (isStale) {
    isStale = false;
    drawList(await library.list());
  }
  isReading = false;
}

/** @type {() => Promise<void>} */
async function deleteAll() {
  const ids = (await library.list()).map(({ id }) => id);
  const title = `Delete ${counted(ids.length, "conversation")}?`;
  if ((await ask({ title, text: "This cannot be undone.", action: "Delete" })) !== null) await library.remove(ids);
}

/** @type {() => Promise<void>} */
async function importChosen() {
  const [file] = byId("archive-file").files;
  byId("archive-file").value = "";
  try {
    notify(`Imported ${counted(await importFile(file), "conversation")}.`);
  } catch (error) {
    notify(`${file.name} was not imported: ${error.message}.`);
  }
  uncoverChat();
}

/** @type {() => void} */
export function setUpHistory() {
  narrow.onchange = () => setOpen(!narrow.matches);
  setOpen(!narrow.matches);
  byId("toggle-history").onclick = () => setOpen(byId("history").hidden);
  byId("close-history").onclick = byId("shade").onclick = () => setOpen(false);
  byId("history").onkeydown = (event) => {
    if (event.key !== "Escape" || !narrow.matches) return;
    event.stopPropagation();
    setOpen(false);
  };
  byId("search").oninput = drawHistory;
  byId("export").onclick = () => exportAll().catch((error) => notify(`Nothing was exported: ${error.message}`));
  byId("import").onclick = () => byId("archive-file").click();
  byId("archive-file").onchange = importChosen;
  byId("delete-all").onclick = deleteAll;
}
