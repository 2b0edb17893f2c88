// A conversation is a tree of messages. An edit, a retry and a second tab each add a branch, and replace nothing.

/**
 * @typedef {object} Attachment
 * @property {"image" | "audio" | "text"} kind
 * @property {string} name
 * @property {string} content a data address, a transcript or the file's text
 *
 * @typedef {object} Message
 * @property {string} id
 * @property {string | null} parent
 * @property {number} created in milliseconds since 1970
 * @property {"user" | "assistant"} role
 * @property {string} text
 * @property {Attachment[]} attachments
 * @property {string} [reasoning]
 * @property {string} [model]
 * @property {string} [ending] the server's finish_reason, "stopped", "failed" or "edited"; absent while unfinished
 * @property {string} [error]
 * @property {Record<string, number>} [timings]
 *
 * @typedef {{id: string, title: string, updated: number}} Summary
 * @typedef {{reply: Message, controller: AbortController, phase: string}} Run
 */

/**
 * crypto.randomUUID is missing over plain http.
 * @type {() => string}
 */
const newId = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(12)), (byte) => byte.toString(16).padStart(2, "0")).join("");

/** @type {(left: Message, right: Message) => number} */
export const byAge = (left, right) => left.created - right.created;

export class Conversation {
  /** @param {string} [id] @param {string} [title] @param {Message[]} [messages] */
  constructor(id = newId(), title = "", messages = []) {
    this.id = id;
    this.title = title;
    this.messages = new Map(messages.toSorted(byAge).map((message) => [message.id, message]));
    /** @type {Message | undefined} the end of the branch that is shown */
    this.leaf = [...this.messages.values()].at(-1);
    /** @type {Set<string>} messages that the browser's storage lacks */
    this.unsaved = new Set();
    /** @type {Run | null} the reply that this tab is receiving */
    this.run = null;
  }

  /** @returns {Summary} */
  get summary() {
    const updated = [...this.messages.values()].reduce((latest, { created }) => Math.max(latest, created), 0);
    return { id: this.id, title: this.title, updated };
  }

  /** @param {string | null} parent @param {Partial<Message>} fields @returns {Message} */
  add(parent, fields) {
    // Younger than all the others, even if the clock was set back.
    const created = Math.max(Date.now(), this.summary.updated + 1);
    const message = { text: "", attachments: [], ...fields, id: newId(), parent, created };
    this.title ||= [...(message.text.trim() || message.attachments[0].name).replace(/\s+/g, " ")].slice(0, 80).join("");
    this.messages.set(message.id, message);
    this.unsaved.add(message.id);
    this.leaf = message;
    return message;
  }

  /**
   * Takes what another tab wrote, and follows it if it continues the branch that is shown.
   * @param {Message[]} messages
   */
  merge(messages) {
    for (const message of messages.toSorted(byAge)) {
      if (this.unsaved.has(message.id) || message.id === this.run?.reply.id) continue;
      const known = this.messages.get(message.id);
      if (known) Object.assign(known, message);
      else this.messages.set(message.id, message);
      if (!known && !this.run && message.parent === this.leaf.id) this.leaf = message;
    }
  }

  /** @param {Message} [last] @returns {Message[]} */
  branch(last = this.leaf) {
    const messages = [];
    for (let message = last; message; message = this.messages.get(message.parent)) messages.push(message);
    return messages.reverse();
  }

  /** @param {string | null} parent @returns {Message[]} */
  children(parent) {
    return [...this.messages.values()].filter((message) => message.parent === parent).sort(byAge);
  }

  /**
   * Shows the latest branch through this message.
   * @param {Message} message
   */
  choose(message) {
    for (let next = message; next; next = this.children(next.id).at(-1)) this.leaf = next;
  }
}
