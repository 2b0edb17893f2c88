// All conversations: those that are stored, those that only this tab has, and what other tabs do to them.

import { Conversation } from "./conversation.js";
import * as database from "./database.js";
import { STORAGE_NAME } from "./local_values.js";
import { notify, withdraw } from "./notices.js";

/** @type {Map<string, Conversation>} */
const opened = new Map();
const otherTabs = new BroadcastChannel(STORAGE_NAME);

/** Sends "change". */
export const changes = new EventTarget();

/** @type {() => void} */
const changed = () => void changes.dispatchEvent(new Event("change"));

/** @type {(conversation: Conversation) => boolean} */
const isAtRisk = (conversation) => conversation.unsaved.size > 0 || conversation.run !== null;

/** @type {(error: Error) => void} */
function reportFailure(error) {
  const cause =
    error.name === "QuotaExceededError"
      ? "The browser's storage is full. Delete some conversations to make room."
      : `The browser's storage failed: ${error.message}`;
  notify(`${cause} What is new stays in this tab until it closes, and Export includes it.`, "storage");
}

/**
 * The latest first.
 * @type {() => Promise<import("./conversation.js").Summary[]>}
 */
export async function list() {
  const stored = (await database.readSummaries().catch(reportFailure)) ?? [];
  const own = [...opened.values()].filter(isAtRisk).map(({ summary }) => summary);
  const summaries = new Map([...stored, ...own].map((summary) => [summary.id, summary]));
  return [...summaries.values()].sort((left, right) => right.updated - left.updated);
}

/** @type {(id: string) => Promise<Conversation | undefined>} */
export async function open(id) {
  if (opened.has(id)) return opened.get(id);
  const [summary, messages] = (await database.read(id).catch(reportFailure)) ?? [];
  if (summary && !opened.has(id)) opened.set(id, new Conversation(id, summary.title, messages));
  return opened.get(id);
}

/** @type {(conversation: Conversation) => boolean} */
export const has = (conversation) => opened.get(conversation.id) === conversation;

/** @type {(conversation: Conversation) => void} */
export function add(conversation) {
  opened.set(conversation.id, conversation);
}

/**
 * What cannot be written stays marked, and is tried again with the next change.
 * @type {(conversation: Conversation) => Promise<void>}
 */
export async function save(conversation) {
  if (!has(conversation)) return;
  const { id, unsaved } = conversation;
  const messages = [...unsaved].map((key) => conversation.messages.get(key));
  const endings = messages.map(({ ending }) => ending);
  try {
    await database.write(conversation.summary, messages, [...conversation.messages.values()]);
    // A reply may have grown, or ended, while it was being stored.
    const isFinal = (message, place) => message !== conversation.run?.reply && message.ending === endings[place];
    for (const message of messages.filter(isFinal)) unsaved.delete(message.id);
    otherTabs.postMessage({ id, messages });
    if (![...opened.values()].some((each) => each.unsaved.size > (each.run ? 1 : 0))) withdraw("storage");
  } catch (error) {
    reportFailure(error);
  }
  changed();
}

/** @type {(id: string, title: string) => Promise<void>} */
export async function rename(id, title) {
  if (opened.has(id)) opened.get(id).title = title;
  await database.writeTitle(id, title).catch(reportFailure);
  otherTabs.postMessage({ id, title });
  changed();
}

/** @type {(ids: string[]) => Promise<void>} */
export async function remove(ids) {
  for (const id of ids) {
    opened.get(id)?.run?.controller.abort();
    opened.delete(id);
  }
  withdraw("storage");
  await database.erase(ids).catch(reportFailure);
  for (const id of ids) otherTabs.postMessage({ id, isRemoved: true });
  changed();
  await Promise.all([...opened.values()].filter(isAtRisk).map(save));
}

otherTabs.onmessage = ({ data: { id, messages = [], title, isRemoved } }) => {
  const conversation = opened.get(id);
  if (conversation) {
    conversation.merge(messages);
    conversation.title = title ?? conversation.title;
    if (isRemoved && !isAtRisk(conversation)) opened.delete(id);
  }
  changed();
};

addEventListener("beforeunload", (event) => {
  if ([...opened.values()].some(isAtRisk)) event.preventDefault();
});
