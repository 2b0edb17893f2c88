import { element, iconButton, setIcon } from "./dom.js";
import { announce, notify } from "./notices.js";

/** @type {(text: string) => Promise<void>} */
async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // Over plain http there is only the old way.
  const focused = document.activeElement;
  const area = element("textarea", { className: "unseen", readOnly: true, value: text });
  document.body.append(area);
  area.select();
  const isCopied = document.execCommand("copy");
  area.remove();
  focused.focus();
  if (!isCopied) throw new Error("the browser refused");
}

/** @type {(label: string, read: () => string) => HTMLElement} */
export function copyButton(label, read) {
  const button = iconButton("copy", label, async () => {
    try {
      await copy(read());
    } catch (error) {
      return notify(`Nothing was copied: ${error.message}`);
    }
    announce("Copied");
    setIcon(button, "check", label);
    setTimeout(() => setIcon(button, "copy", label), 1500);
  });
  return button;
}
