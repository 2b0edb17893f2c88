// What the page has to say outside a conversation.

import { byId, element, iconButton } from "./dom.js";

const shown = new Map();

/** @type {(topic?: string) => void} */
export function withdraw(topic = "input") {
  shown.get(topic)?.remove();
  shown.delete(topic);
}

/**
 * A notice replaces the last one on its topic.
 * @type {(text: string, topic?: string) => void}
 */
export function notify(text, topic = "input") {
  if (shown.get(topic)?.textContent === text) return;
  withdraw(topic);
  const dismiss = iconButton("close", "Dismiss", () => notice.remove());
  const notice = element("div", { className: "notice" }, element("span", {}, text), dismiss);
  // The same mistake is pointed out again, but a lasting state stays dismissed.
  if (topic === "input") dismiss.onclick = () => withdraw(topic);
  shown.set(topic, notice);
  byId("notices").append(notice);
}

/**
 * For screen readers alone.
 * @type {(text: string) => void}
 */
export function announce(text) {
  byId("announcer").textContent = text;
}
