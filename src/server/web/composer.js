// The box in which a message is written.

import { kindOf, readAttachment, showAttachment } from "./attachments.js";
import { byId, element, fitHeight, iconButton } from "./dom.js";
import { notify, withdraw } from "./notices.js";
import { setting } from "./settings.js";

/** @import {Attachment} from "./conversation.js" */

/** Its keyboard has no Shift+Enter, and covers half of the page. */
export const touchScreen = matchMedia("(pointer: coarse)");

/** @type {Map<HTMLElement, Attachment | null>} null while the file is being read */
const attachments = new Map();

/** @type {(event: KeyboardEvent) => boolean} */
export function asksToSend(event) {
  // Safari ends a composition before the Enter that confirms it, which only the key code gives away.
  if (event.key !== "Enter" || event.isComposing || event.keyCode === 229) return false;
  return event.ctrlKey || event.metaKey || (!event.shiftKey && setting("sendOnEnter") && !touchScreen.matches);
}

/** @type {(chip: HTMLElement) => void} */
function detach(chip) {
  attachments.delete(chip);
  chip.remove();
}

/** @type {(file: File) => Promise<void>} */
async function attach(file) {
  const controller = new AbortController();
  const verb = kindOf(file) === "audio" ? "Transcribing" : "Reading";
  const waiting = element("span", { className: "working" }, `${verb} ${file.name}`);
  const remove = iconButton("close", `Remove ${file.name}`, () => {
    controller.abort();
    detach(chip);
    byId("prompt").focus();
  });
  const chip = element("div", { className: "chip" }, waiting, remove);
  attachments.set(chip, null);
  byId("attachments").append(chip);
  try {
    const attachment = await readAttachment(file, controller.signal);
    if (controller.signal.aborted) return;
    attachments.set(chip, attachment);
    waiting.replaceWith(showAttachment(attachment));
  } catch (error) {
    detach(chip);
    if (!controller.signal.aborted) notify(`${file.name} was not attached: ${error.message.replace(/\.$/, "")}.`);
  }
}

/** @type {(files: FileList) => void} */
function attachAll(files) {
  withdraw();
  for (const file of files) attach(file);
}

/** @type {() => void} */
function acceptFiles() {
  byId("attach").onclick = () => byId("files").click();
  byId("files").onchange = ({ target }) => {
    attachAll(target.files);
    target.value = "";
  };
  byId("prompt").onpaste = (event) => {
    // A spreadsheet offers a picture of the cells beside their text.
    if (event.clipboardData.files.length === 0 || event.clipboardData.types.includes("text/rtf")) return;
    event.preventDefault();
    attachAll(event.clipboardData.files);
  };
  document.ondragover = document.ondrop = (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    if (event.type === "drop") attachAll(event.dataTransfer.files);
  };
}

/** @type {(isBusy: boolean) => void} */
export function setBusy(isBusy) {
  const [shown, hidden] = isBusy ? [byId("stop"), byId("send")] : [byId("send"), byId("stop")];
  const hadFocus = document.activeElement === hidden;
  shown.hidden = false;
  hidden.hidden = true;
  if (hadFocus) (touchScreen.matches ? shown : byId("prompt")).focus();
}

/**
 * `send` says whether it took the message.
 * @param {{send: (text: string, attachments: Attachment[]) => boolean, stop: () => void, editLast: () => void}} actions
 */
export function setUpComposer({ send, stop, editLast }) {
  const prompt = byId("prompt");
  acceptFiles();
  byId("stop").onclick = stop;
  prompt.oninput = () => fitHeight(prompt);
  prompt.onkeydown = (event) => {
    if (asksToSend(event)) byId("composer").requestSubmit();
    else if (event.key === "ArrowUp" && prompt.value === "") editLast();
    else return;
    event.preventDefault();
  };
  byId("composer").onsubmit = (event) => {
    event.preventDefault();
    const attached = [...attachments.values()];
    if (attached.includes(null)) return notify("An attachment is not ready yet.");
    if ((prompt.value.trim() === "" && attached.length === 0) || !send(prompt.value, attached)) return;
    for (const chip of attachments.keys()) detach(chip);
    prompt.value = "";
    fitHeight(prompt);
  };
}
