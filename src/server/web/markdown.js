// A model's Markdown as elements. marked is kept from passing HTML on, and DOMPurify checks what it makes.

import { copyButton } from "./copy_button.js";
import { element, scrollingTable, setChildren } from "./dom.js";

const { marked, DOMPurify } = globalThis;

// Without its security update, Debian 12's DOMPurify reads this undeclared name in every call (Debian bug 1155077).
globalThis.shadowNode = { __depth: 0 };

marked.use({
  breaks: true,
  headerIds: false,
  mangle: false,
  // A tag that is never recognized is escaped like any other text. A link's definition would hide its line.
  tokenizer: { html: () => undefined, tag: () => undefined, def: () => undefined },
  renderer: {
    // To fetch an image would tell its host what the address holds.
    image(address, title, text) {
      return this.link(address, title, text || "image");
    },
    checkbox: (isChecked) => (isChecked ? "☑ " : "☐ "),
  },
});

const ALLOWED = {
  ALLOWED_TAGS:
    "a blockquote br code del em h1 h2 h3 h4 h5 h6 hr li ol p pre strong table tbody td th thead tr ul".split(" "),
  ALLOWED_ATTR: ["align", "class", "href", "start", "title"],
  ADD_URI_SAFE_ATTR: ["align", "start"],
  ALLOWED_URI_REGEXP: /^(?:https?:\/\/|mailto:)/i,
  ALLOW_ARIA_ATTR: false,
  ALLOW_DATA_ATTR: false,
  RETURN_DOM_FRAGMENT: true,
};

/** @type {(code: HTMLElement) => HTMLElement} */
function makeCodeBlock(code) {
  code.textContent = code.textContent.replace(/\n$/, "");
  const language = element("span", {}, code.className.replace("language-", ""));
  const copy = copyButton("Copy the code", () => code.textContent);
  const head = element("div", { className: "code-head" }, language, copy);
  return element("div", { className: "code" }, head, element("pre", { tabIndex: 0 }, code));
}

/** @type {(html: string) => Node[]} */
function makeNodes(html) {
  const fragment = DOMPurify.sanitize(html, ALLOWED);
  for (const link of fragment.querySelectorAll("a")) {
    if (link.hasAttribute("href")) Object.assign(link, { target: "_blank", rel: "noopener noreferrer" });
    else link.replaceWith(...link.childNodes);
  }
  for (const code of fragment.querySelectorAll("pre > code")) code.parentNode.replaceWith(makeCodeBlock(code));
  for (const table of fragment.querySelectorAll("table")) table.replaceWith(scrollingTable(table.cloneNode(true)));
  for (const block of fragment.children) block.dir = "auto";
  return [...fragment.childNodes];
}

/**
 * @typedef {{html?: string, language?: string, nodes: Node[]}} Block only a block of code has a language
 * @type {(token: object, earlier?: Block) => Block}
 */
function makeBlock(token, earlier) {
  const html = marked.parser([token]);
  if (html === earlier?.html) return earlier;
  const language = token.type === "code" ? (token.lang ?? "") : undefined;
  if (language === undefined || language !== earlier?.language) return { html, language, nodes: makeNodes(html) };
  // Code grows in place, so that its button can be pressed meanwhile.
  earlier.nodes[0].querySelector("code").textContent = token.text;
  return { ...earlier, html };
}

/** Shows a text that grows. Blocks that are complete stay as they are, with their selection and focus. */
export class MarkdownView {
  node = element("div", { className: "markdown" });
  #text = "";
  #blocks = [];

  /** @param {string} text */
  show(text) {
    if (text === this.#text) return;
    this.#text = text;
    try {
      // marked sees a block of code that is still open only if its last line has ended.
      this.#blocks = marked.lexer(`${text}\n`).map((token, place) => makeBlock(token, this.#blocks[place]));
    } catch {
      // Thousands of nested quotes overflow the parser's stack.
      this.#blocks = [{ nodes: [element("p", { className: "plain" }, text)] }];
    }
    setChildren(
      this.node,
      this.#blocks.flatMap(({ nodes }) => nodes),
    );
  }
}
