// One message, with its buttons and its editor.

import { showAttachment } from "./attachments.js";
import { asksToSend } from "./composer.js";
import { copyButton } from "./copy_button.js";
import { element, fitHeight, iconButton, setChildren, setText } from "./dom.js";
import { counted, speed } from "./figures.js";
import { MarkdownView } from "./markdown.js";
import { setting } from "./settings.js";

/**
 * @typedef {import("./conversation.js").Message} Message
 * @typedef {object} Actions
 * @property {(message: Message, text: string, attachments: object[]) => boolean} edit says whether it took the text
 * @property {(message: Message) => void} retry
 * @property {(message: Message, step: number) => void} turn to an earlier or later version
 */

const ENDINGS = new Map([
  [undefined, "Unfinished"],
  ["stopped", "Stopped"],
  ["length", "Cut off at the limit of tokens"],
  ["edited", "Edited"],
]);

/** @type {(message: Message) => string} */
function describeReply({ model, timings }) {
  if (!timings || !setting("showMessageStats")) return model ?? "";
  const { predicted_n: tokens = 0, predicted_per_second: rate = 0, cache_n: cached = 0, prompt_n: read = 0 } = timings;
  return [model, counted(tokens, "token"), speed(rate), `${cached} of ${cached + read} cached`].join(" · ");
}

export class MessageView {
  #message;
  #actions;
  #editor = null;
  #wasThinking = false;
  #text = new MarkdownView();
  #thought = new MarkdownView();
  #summary = element("summary");
  #reasoning = element("details", { className: "reasoning" }, this.#summary, this.#thought.node);
  #note = element("p");
  #place = element("span", { className: "place" });
  #facts = element("span", { className: "facts" });
  #bar = element("div", { className: "bar" });
  #body;
  #buttons;

  /** @param {Message} message @param {Actions} actions */
  constructor(message, actions) {
    this.#message = message;
    this.#actions = actions;
    const { role, text, attachments } = message;
    this.node = element("article", { className: role, ariaLabel: role === "user" ? "You" : "The model" });
    this.#body = role === "user" ? [] : [this.#text.node];
    if (attachments.length > 0) {
      const chips = attachments.map((each) => element("div", { className: "chip" }, showAttachment(each)));
      this.#body.push(element("div", { className: "attachments" }, ...chips));
    }
    if (role === "user" && text) this.#body.push(element("p", { className: "plain bubble", dir: "auto" }, text));
    this.#reasoning.ontoggle = () => this.#thought.show(message.reasoning ?? "");
    this.#buttons = {
      earlier: iconButton("left", "Earlier version", () => actions.turn(message, -1)),
      later: iconButton("right", "Later version", () => actions.turn(message, 1)),
      copy: copyButton("Copy", () => message.text),
      edit: iconButton("pencil", "Edit", () => this.edit()),
      retry: iconButton("retry", "Retry", () => actions.retry(message)),
    };
  }

  /** @param {Message[]} versions @param {import("./conversation.js").Run | null} run */
  update(versions, run) {
    if (this.#editor) return setChildren(this.node, [this.#editor]);
    const message = this.#message;
    const isLive = run?.reply === message;
    const parts = [...this.#body];
    if (message.role === "assistant") {
      this.#text.show(message.text);
      this.#updateReasoning(isLive && !message.text);
      this.#updateNote(isLive ? run.phase : null);
      setText(this.#facts, describeReply(message));
      if (message.reasoning?.trim()) parts.unshift(this.#reasoning);
      if (this.#note.textContent) parts.push(this.#note);
    }
    this.#updateBar(versions, run !== null);
    this.node.ariaBusy = String(isLive);
    setChildren(this.node, [...parts, this.#bar]);
  }

  /** @param {boolean} isThinking */
  #updateReasoning(isThinking) {
    if (this.#reasoning.open) this.#thought.show(this.#message.reasoning);
    setText(this.#summary, isThinking ? "Thinking" : "Reasoning");
    this.#summary.className = isThinking ? "working" : "";
    if (isThinking !== this.#wasThinking && setting("showThoughtInProgress")) this.#reasoning.open = isThinking;
    this.#wasThinking = isThinking;
  }

  /** @param {string | null} phase of a reply that is on its way */
  #updateNote(phase) {
    const { text, reasoning, ending, error } = this.#message;
    if (phase) setText(this.#note, text || reasoning ? "" : phase);
    else setText(this.#note, error ?? ENDINGS.get(ending) ?? (text ? "" : "The reply has no text"));
    this.#note.className = phase ? "note working" : error ? "note error" : "note";
  }

  /** @param {Message[]} versions @param {boolean} isBusy */
  #updateBar(versions, isBusy) {
    const { earlier, later, copy, edit, retry } = this.#buttons;
    const place = versions.indexOf(this.#message);
    setText(this.#place, `${place + 1} / ${versions.length}`);
    earlier.disabled = isBusy || place === 0;
    later.disabled = isBusy || place === versions.length - 1;
    edit.disabled = retry.disabled = isBusy;
    setChildren(this.#bar, [
      ...(versions.length > 1 ? [earlier, this.#place, later] : []),
      copy,
      edit,
      ...(this.#message.role === "assistant" ? [retry, this.#facts] : []),
    ]);
  }

  /** @param {number} step the direction in which the visitor came to this version */
  focusTurn(step) {
    const { earlier, later } = this.#buttons;
    (step < 0 ? [earlier, later] : [later, earlier]).find((button) => !button.disabled)?.focus();
  }

  edit() {
    if (this.#editor) return;
    const message = this.#message;
    const shown = [...this.node.children];
    const close = () => {
      this.#editor = null;
      setChildren(this.node, shown);
      this.#buttons.edit.focus();
    };
    const kept = new Set(message.attachments);
    const chips = message.attachments.map((attachment) => {
      const remove = iconButton("close", `Remove ${attachment.name}`, () => {
        kept.delete(attachment);
        chip.remove();
        area.focus();
      });
      const chip = element("div", { className: "chip" }, showAttachment(attachment), remove);
      return chip;
    });
    const area = element("textarea", { value: message.text, dir: "auto", ariaLabel: "Edited message" });
    const cancel = element("button", { type: "button", onclick: close }, "Cancel");
    const accept = element("button", { className: "primary" }, message.role === "user" ? "Send again" : "Save");
    const buttons = element("div", { className: "buttons" }, cancel, accept);
    const files = element("div", { className: "attachments" }, ...chips);
    const form = element("form", { className: "editor" }, files, area, buttons);
    form.onsubmit = (event) => {
      event.preventDefault();
      if ((area.value.trim() || kept.size > 0) && this.#actions.edit(message, area.value, [...kept])) close();
    };
    form.onkeydown = (event) => {
      if (event.key === "Escape" && !event.isComposing) close();
      else if (event.target === area && asksToSend(event)) form.requestSubmit();
      else return;
      event.preventDefault();
    };
    area.oninput = () => fitHeight(area);
    this.#editor = form;
    setChildren(this.node, [form]);
    fitHeight(area);
    area.focus();
  }
}
