// Conversations in IndexedDB. A message is a record of its own, so two tabs never write over each other.

import { STORAGE_NAME } from "./local_values.js";

/** @import {Message, Summary} from "./conversation.js" */

const VERSION = 1;
let connection = null;

/** @type {(request: IDBRequest) => Promise<any>} */
const resultOf = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

/** @type {() => Promise<IDBDatabase>} */
async function connect() {
  const request = indexedDB.open(STORAGE_NAME, VERSION);
  request.onupgradeneeded = () => {
    request.result.createObjectStore("conversations", { keyPath: "id" });
    request.result.createObjectStore("messages");
  };
  const database = await resultOf(request);
  database.onclose = database.onversionchange = () => {
    database.close();
    connection = null;
  };
  return database;
}

/**
 * Settles once the transaction has ended, since a full quota shows only then.
 * @param {IDBTransactionMode} mode
 * @param {(summaries: IDBObjectStore, messages: IDBObjectStore) => any} work
 * @returns {Promise<any>}
 */
async function transact(mode, work) {
  connection ??= connect().catch((error) => {
    connection = null;
    throw error;
  });
  const transaction = (await connection).transaction(["conversations", "messages"], mode);
  const end = new Promise((resolve, reject) => {
    transaction.oncomplete = resolve;
    transaction.onabort = () => reject(transaction.error);
  });
  const working = async () => work(transaction.objectStore("conversations"), transaction.objectStore("messages"));
  return (await Promise.all([working(), end]))[0];
}

/**
 * A message's key is [conversation, message], and an array sorts after every string.
 * @type {(id: string) => IDBKeyRange}
 */
const messagesOf = (id) => IDBKeyRange.bound([id], [id, []]);

/** @type {() => Promise<Summary[]>} */
export const readSummaries = () => transact("readonly", (summaries) => resultOf(summaries.getAll()));

/** @type {(id: string) => Promise<[Summary | undefined, Message[]]>} */
export const read = (id) =>
  transact("readonly", (summaries, messages) =>
    Promise.all([summaries.get(id), messages.getAll(messagesOf(id))].map(resultOf)),
  );

/**
 * Writes the `changed` messages, or `all` if another tab has deleted the conversation. A stored title stays.
 * @type {(summary: Summary, changed: Message[], all: Message[]) => Promise<void>}
 */
export const write = (summary, changed, all) =>
  transact("readwrite", async (summaries, messages) => {
    const stored = await resultOf(summaries.get(summary.id));
    summaries.put({ ...(stored ?? summary), updated: Math.max(summary.updated, stored?.updated ?? 0) });
    for (const message of stored ? changed : all) messages.put(message, [summary.id, message.id]);
  });

/** @type {(id: string, title: string) => Promise<void>} */
export const writeTitle = (id, title) =>
  transact("readwrite", async (summaries) => {
    const stored = await resultOf(summaries.get(id));
    if (stored) summaries.put({ ...stored, title });
  });

/** @type {(ids: string[]) => Promise<void>} */
export const erase = (ids) =>
  transact("readwrite", (summaries, messages) => {
    for (const id of ids) {
      summaries.delete(id);
      messages.delete(messagesOf(id));
    }
  });
