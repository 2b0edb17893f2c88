// Requests to the server. Addresses are relative, so that they follow --api-prefix.

import { readValue, writeValue } from "./local_values.js";
import { ask } from "./question.js";

export class ServerError extends Error {
  /** @param {string} message @param {number} [status] */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

let keyQuestion = null;

/** @type {() => Promise<boolean>} */
async function askForKey() {
  const key = await ask({
    title: "API key",
    text: readValue("key") ? "The server did not accept that key." : "This server needs a key. This browser keeps it.",
    action: "Connect",
    field: { type: "password", ariaLabel: "Key", autocomplete: "off", pattern: "[ -~]+" },
  });
  keyQuestion = null;
  if (key !== null) writeValue("key", key.trim());
  return key !== null;
}

/**
 * Gives a good response or throws. A quiet request does not ask for a key that it lacks.
 * @type {(path: string, options?: RequestInit & {isQuiet?: boolean}) => Promise<Response>}
 */
export async function request(path, { isQuiet = false, ...options } = {}) {
  for (;;) {
    const key = readValue("key");
    // Authorization is left to a proxy that asks for a password.
    const headers = { ...options.headers, ...(key && { "X-Api-Key": key }) };
    const response = await fetch(path, { ...options, headers }).catch((error) => {
      throw options.signal?.aborted ? error : new ServerError("The server cannot be reached.");
    });
    if (response.ok) return response;
    const body = await response.json().catch(() => null);
    if (response.status === 401 && !isQuiet && (await (keyQuestion ??= askForKey()))) continue;
    throw new ServerError(body?.error?.message ?? `The server answered ${response.status}.`, response.status);
  }
}

/** @type {(path: string, options?: object) => Promise<any>} */
export const requestJson = async (path, options) => (await request(path, options)).json();

/** @type {(path: string, body: object, signal?: AbortSignal) => Promise<Response>} */
export const post = (path, body, signal) =>
  request(path, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
    signal,
  });

/**
 * The server-sent events of a reply. Throws unless the stream reaches its proper end.
 * @param {Response} response
 * @returns {AsyncGenerator<any>}
 */
export async function* eventsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (;;) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    if (done) throw new ServerError("The connection was lost before the reply ended.");
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    for (const line of lines.filter((each) => each.startsWith("data:"))) {
      const data = line.slice("data:".length).trim();
      if (data === "[DONE]") return;
      const event = JSON.parse(data);
      if (event.error) throw new ServerError(event.error.message);
      yield event;
    }
  }
}
