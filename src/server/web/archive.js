// Conversations to and from a file.

import { Conversation, byAge } from "./conversation.js";
import { element } from "./dom.js";
import * as library from "./library.js";

const FORMAT = "puna-conversations";
const VERSION = 1;

/** @type {() => Promise<void>} */
export async function exportAll() {
  const conversations = [];
  const opening = (await library.list()).map(({ id }) => library.open(id));
  for (const { id, title, messages } of await Promise.all(opening)) {
    conversations.push(JSON.stringify({ id, title, messages: [...messages.values()] }));
  }
  // In pieces, since all the images together may be longer than a string can be.
  const pieces = conversations.flatMap((text, place) => [place > 0 ? ",\n" : "\n", text]);
  const file = new Blob([`{"format":"${FORMAT}","version":${VERSION},"conversations":[`, ...pieces, "\n]}\n"]);
  const href = URL.createObjectURL(file);
  element("a", { href, download: `puna-${new Date().toISOString().slice(0, 10)}.json` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @type {(...values: unknown[]) => boolean} */
const areTexts = (...values) => values.every((value) => typeof value === "string");

/** @type {(attachment: any) => boolean} */
const isAttachment = (attachment) =>
  areTexts(attachment?.name, attachment?.content) &&
  (attachment.kind === "image"
    ? attachment.content.startsWith("data:image/")
    : ["audio", "text"].includes(attachment.kind));

/** @type {(message: any) => boolean} */
const isMessage = (message) =>
  ["user", "assistant"].includes(message?.role) &&
  areTexts(message.id, message.text) &&
  areTexts(...["reasoning", "model", "ending", "error"].map((name) => message[name] ?? "")) &&
  Number.isFinite(message.created) &&
  Object.values(message.timings ?? {}).every(Number.isFinite) &&
  Array.isArray(message.attachments) &&
  message.attachments.every(isAttachment);

/**
 * A parent is older than its children, which rules out a loop.
 * @type {(messages: any[]) => boolean}
 */
function isTree(messages) {
  const earlier = new Set([null]);
  return messages.toSorted(byAge).every(({ id, parent }) => earlier.has(parent) && !earlier.has(id) && earlier.add(id));
}

/** @type {(entry: any) => boolean} */
const isConversation = (entry) =>
  areTexts(entry?.id, entry?.title) &&
  /^[\w-]+$/.test(entry.id) &&
  Array.isArray(entry.messages) &&
  entry.messages.length > 0 &&
  entry.messages.every(isMessage) &&
  isTree(entry.messages);

/**
 * Adds the messages that are not here yet.
 * @type {(entry: {id: string, title: string, messages: import("./conversation.js").Message[]}) => Promise<void>}
 */
async function importConversation({ id, title, messages }) {
  const known = await library.open(id);
  const conversation = known ?? new Conversation(id, title, messages);
  const added = messages.filter((message) => !known?.messages.has(message.id));
  conversation.merge(added);
  for (const message of added) conversation.unsaved.add(message.id);
  library.add(conversation);
  await library.save(conversation);
}

/**
 * An export has a line for each conversation, and is read so, since it may be longer than a string can be.
 * @type {(file: File) => Promise<any>}
 */
async function readArchive(file) {
  const lines = [""];
  const reader = file.stream().pipeThrough(new TextDecoderStream()).getReader();
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    const [more, ...others] = piece.value.split("\n");
    lines[lines.length - 1] += more;
    lines.push(...others);
  }
  const [head, ...rest] = lines.map((line) => line.trim()).filter(Boolean);
  if (!head.endsWith('"conversations":[') || rest.pop() !== "]}") return JSON.parse(lines.join("\n"));
  return { ...JSON.parse(`${head}]}`), conversations: rest.map((line) => JSON.parse(line.replace(/,$/, ""))) };
}

/**
 * Nothing is taken from a file with a fault.
 * @type {(file: File) => Promise<number>} the number of conversations in the file
 */
export async function importFile(file) {
  const archive = await readArchive(file).catch(() => null);
  if (archive?.format !== FORMAT || !Array.isArray(archive.conversations)) {
    throw new Error("it is not an export of this page");
  }
  if (archive.version !== VERSION) throw new Error(`it has version ${archive.version}, and this page reads ${VERSION}`);
  const damaged = archive.conversations.findIndex((entry) => !isConversation(entry));
  if (damaged >= 0) throw new Error(`its conversation ${damaged + 1} is damaged`);

  await Promise.all(archive.conversations.map(importConversation));
  return archive.conversations.length;
}
