import { element } from "./dom.js";

/**
 * Asks in a dialog. Gives null if that is cancelled, and otherwise what was typed in its `field`, if it has one.
 * @param {{title: string, text?: string, action: string, field?: object}} question
 * @returns {Promise<string | null>}
 */
export function ask({ title, text = "", action, field }) {
  const input = field && element("input", { required: true, ...field });
  const cancel = element("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const accept = element("button", { className: "primary", value: "accepted" }, action);
  const form = element("form", { method: "dialog" }, element("h2", {}, title));
  if (text) form.append(element("p", {}, text));
  form.append(input ?? "", element("div", { className: "buttons" }, cancel, accept));
  const dialog = element("dialog", { className: "question", ariaLabel: title }, form);
  document.body.append(dialog);
  dialog.showModal();
  input?.select();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue ? (input?.value ?? "") : null);
    };
  });
}
