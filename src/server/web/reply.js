// Asking the model for a reply, and taking it down as it comes.

import { eventsOf, post } from "./api.js";
import { captionOf } from "./attachments.js";
import { share } from "./figures.js";
import * as library from "./library.js";
import { withModel } from "./models.js";
import { announce } from "./notices.js";
import { requestFields, setting } from "./settings.js";

/** @import {Message, Run} from "./conversation.js" */

const SAVE_INTERVAL = 1000;

/** @type {(message: Message) => object} */
function turnOf({ role, text, reasoning, attachments }) {
  const files = attachments
    .filter(({ kind }) => kind !== "image")
    .map((file) => `${captionOf(file)}:\n${file.content}`);
  const words = [...files, text].filter(Boolean).join("\n\n");
  const images = attachments
    .filter(({ kind }) => kind === "image")
    .map(({ content }) => ({ type: "image_url", image_url: { url: content } }));
  const content = images.length > 0 ? [...images, { type: "text", text: words }] : words;
  return { role, content, ...(reasoning && { reasoning_content: reasoning }) };
}

/**
 * Replies without text are left out. The messages around one are joined, since many templates insist on turns.
 * @type {(branch: Message[]) => object[]}
 */
function turnsOf(branch) {
  const messages = [];
  for (const message of branch.filter(({ role, text }) => role === "user" || text)) {
    if (messages.at(-1)?.role === message.role) {
      const { role, text, attachments } = messages.pop();
      messages.push({
        role,
        text: `${text}\n\n${message.text}`,
        attachments: [...attachments, ...message.attachments],
      });
    } else {
      messages.push(message);
    }
  }
  const system = setting("systemMessage").trim();
  return [...(system ? [{ role: "system", content: system }] : []), ...messages.map(turnOf)];
}

/** @type {(run: Run, event: any) => void} */
function takeDown(run, { choices: [choice] = [], prompt_progress: progress, timings }) {
  if (choice?.index > 0) return;
  if (progress) run.phase = `Reading the conversation, ${share(progress.processed, progress.total)}`;
  run.reply.text += choice?.delta.content ?? "";
  run.reply.reasoning += choice?.delta.reasoning_content ?? "";
  if (choice?.finish_reason) run.reply.ending = choice.finish_reason;
  if (timings) run.reply.timings = timings;
}

/**
 * @param {import("./conversation.js").Conversation} conversation
 * @param {Message} question
 * @param {import("./models.js").Model} model
 * @param {() => void} changed
 */
export async function answer(conversation, question, model, changed) {
  const body = {
    ...requestFields(),
    model: model.id,
    messages: turnsOf(conversation.branch(question)),
    stream: true,
    timings_per_token: true,
    return_progress: true,
  };
  const reply = conversation.add(question.id, { role: "assistant", model: model.id, reasoning: "" });
  const phase = model.status.value === "loaded" ? "Waiting for the model" : "Loading the model";
  const run = { reply, phase, controller: new AbortController() };
  const { signal } = run.controller;
  conversation.run = run;
  announce("The model is replying");
  changed();
  library.save(conversation);
  const saving = setInterval(() => library.save(conversation), SAVE_INTERVAL);
  try {
    const response = await withModel(model.id, signal, () => post("v1/chat/completions", body, signal));
    for await (const event of eventsOf(response)) {
      takeDown(run, event);
      changed();
    }
  } catch (error) {
    Object.assign(reply, signal.aborted ? { ending: "stopped" } : { ending: "failed", error: error.message });
  }
  clearInterval(saving);
  conversation.run = null;
  announce(reply.error ?? `The reply: ${reply.text}`);
  changed();
  await library.save(conversation);
}
