// The branch of a conversation that is on the screen. It follows a growing reply until the visitor scrolls back.

import { byId, setChildren } from "./dom.js";
import { MessageView } from "./message_view.js";

/** @import {Conversation, Message} from "./conversation.js" */

const NEAR_THE_END = 24;
const scroller = byId("scroller");

/** @type {Map<Message, MessageView>} */
let views = new Map();
let follows = true;
let lastTop = 0;

/** @type {(message: Message) => MessageView | undefined} */
export const viewOf = (message) => views.get(message);

/** @type {() => void} */
function trackScrolling() {
  const isAtEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_THE_END;
  follows = isAtEnd || (follows && scroller.scrollTop >= lastTop);
  lastTop = scroller.scrollTop;
  byId("to-end").hidden = follows;
}

/** @type {() => void} */
export function scrollToEnd() {
  follows = true;
  scroller.scrollTop = scroller.scrollHeight;
  lastTop = scroller.scrollTop;
  byId("to-end").hidden = true;
}

/** @type {(conversation: Conversation, actions: import("./message_view.js").Actions) => void} */
export function drawThread(conversation, actions) {
  const branch = conversation.branch();
  views = new Map(branch.map((message) => [message, views.get(message) ?? new MessageView(message, actions)]));
  for (const [message, view] of views) view.update(conversation.children(message.parent), conversation.run);
  setChildren(
    byId("thread"),
    [...views.values()].map(({ node }) => node),
  );
  byId("welcome").hidden = branch.length > 0;
}

/** @type {() => void} */
export function setUpThread() {
  scroller.onscroll = trackScrolling;
  byId("to-end").onclick = scrollToEnd;
  // Whoever unfolds something means to read it from its start.
  scroller.onclick = ({ target }) => {
    if (target.matches("details:not([open]) > summary")) follows = false;
  };
  const observer = new ResizeObserver(() => (follows ? scrollToEnd() : trackScrolling()));
  observer.observe(byId("thread"));
  observer.observe(scroller);
}
