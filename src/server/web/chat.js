// The open conversation, and what a visitor can do to it. Its id is the address's fragment.

import { doubtModels } from "./activity.js";
import { setBusy, touchScreen } from "./composer.js";
import { Conversation } from "./conversation.js";
import { byId } from "./dom.js";
import { drawHistory } from "./history.js";
import * as library from "./library.js";
import { chosenModel, takes } from "./models.js";
import { notify, withdraw } from "./notices.js";
import { answer } from "./reply.js";
import { drawThread, scrollToEnd, viewOf } from "./thread.js";

/** @import {Attachment, Message} from "./conversation.js" */

let current = new Conversation();
let frame = 0;

/** @type {() => void} */
export function draw() {
  cancelAnimationFrame(frame);
  frame = 0;
  drawThread(current, { edit, retry, turn });
  setBusy(current.run !== null);
  document.title = current.title ? `${current.title} – puna` : "puna";
}

/**
 * Tokens may come faster than frames.
 * @type {() => void}
 */
function drawSoon() {
  frame ||= requestAnimationFrame(draw);
}

/** @type {() => void} */
function focusPrompt() {
  if (!touchScreen.matches) byId("prompt").focus();
}

/** @type {(conversation: Conversation) => void} */
function show(conversation) {
  current = conversation;
  draw();
  scrollToEnd();
  drawHistory();
}

/**
 * The chosen model if it can answer now, and otherwise a notice of why not.
 * @type {(attachments: Attachment[]) => import("./models.js").Model | void}
 */
function modelFor(attachments) {
  const model = chosenModel();
  if (current.run) return notify("Wait for the reply, or stop it.");
  if (!model) return notify("There is no chat model to answer.");
  if (attachments.some(({ kind }) => kind === "image") && !takes(model, "image")) {
    return notify(`${model.id} cannot see images. Choose a model that sees, or remove the image.`);
  }
  withdraw();
  return model;
}

/** @type {(question: Message, model: import("./models.js").Model) => void} */
function startReply(question, model) {
  answer(current, question, model, drawSoon).then(doubtModels);
  draw();
  scrollToEnd();
  focusPrompt();
}

/** @type {(parent: string | null, text: string, attachments: Attachment[]) => boolean} */
function sendAfter(parent, text, attachments) {
  const model = modelFor(attachments);
  if (!model) return false;
  const question = current.add(parent, { role: "user", text, attachments });
  library.add(current);
  history.replaceState(null, "", `#${current.id}`);
  startReply(question, model);
  return true;
}

/** @type {(text: string, attachments: Attachment[]) => boolean} */
export const send = (text, attachments) => sendAfter(current.leaf?.id ?? null, text, attachments);

/** @type {(message: Message, text: string, attachments: Attachment[]) => boolean} */
function edit({ role, parent, model }, text, attachments) {
  if (role === "user") return sendAfter(parent, text, attachments);
  if (current.run) return false;
  current.add(parent, { role, text, model, ending: "edited" });
  library.save(current);
  draw();
  focusPrompt();
  return true;
}

/** @type {(reply: Message) => void} */
function retry(reply) {
  const question = current.messages.get(reply.parent);
  const model = question && modelFor(question.attachments);
  if (model) startReply(question, model);
}

/** @type {(message: Message, step: number) => void} */
function turn(message, step) {
  const versions = current.children(message.parent);
  const next = versions[versions.indexOf(message) + step];
  current.choose(next);
  draw();
  viewOf(next).focusTurn(step);
}

/** @type {() => void} */
export function stop() {
  current.run?.controller.abort();
}

/** @type {() => void} */
export function editLast() {
  if (!current.run) viewOf(current.branch().findLast(({ role }) => role === "user"))?.edit();
}

/** @type {() => void} */
export function startNew() {
  if (location.hash) history.pushState(null, "", location.pathname + location.search);
  show(new Conversation());
  focusPrompt();
}

/** @type {() => Promise<void>} */
export async function openFromAddress() {
  const address = location.hash;
  const conversation = address ? await library.open(address.slice(1)) : new Conversation();
  if (address !== location.hash) return;
  if (conversation) withdraw();
  else notify("This browser does not have that conversation.");
  show(conversation ?? new Conversation());
  focusPrompt();
}

/** @type {() => void} */
export function followLibrary() {
  if (current.leaf && !library.has(current)) {
    history.replaceState(null, "", location.pathname + location.search);
    current = new Conversation();
  }
  drawSoon();
  drawHistory();
}
