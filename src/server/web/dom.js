// Making elements. A string always becomes a text node, never markup.

const ICONS = {
  check: "m5 12.5 4.5 4.5L19 7.5",
  clip: "m19 11.5-7 7a4.6 4.6 0 0 1-6.5-6.5l7.5-7.5a3.1 3.1 0 0 1 4.4 4.4L10 16.3a1.5 1.5 0 0 1-2.2-2.2l6.7-6.6",
  close: "m6 6 12 12M18 6 6 18",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  down: "M12 5v14m-6-6 6 6 6-6",
  left: "m14 6-6 6 6 6",
  pencil: "m4 20 1-4.5L16.5 4 20 7.5 8.5 19zM14 6.5l3.5 3.5",
  plus: "M12 5v14M5 12h14",
  retry: "M19.5 13a7.5 7.5 0 1 1-2.2-6.3L20 9.5M20 4.5v5h-5",
  right: "m10 6 6 6-6 6",
  sidebar: "M4 5h16v14H4zM9.5 5v14",
  sliders: "M4 8h9m4 0h3M4 16h3m4 0h9M13 8a2 2 0 1 0 4 0 2 2 0 1 0-4 0M7 16a2 2 0 1 0 4 0 2 2 0 1 0-4 0",
  stop: "M7.5 7.5h9v9h-9z",
  trash: "M4.5 7h15M9.5 7V4.5h5V7m-8 0 1 13h9l1-13",
  up: "M12 19V5m-6 6 6-6 6 6",
};

/** @type {(id: string) => HTMLElement} */
export const byId = (id) => document.getElementById(id);

/** @type {(tag: string, properties?: object, ...children: (Node | string)[]) => HTMLElement} */
export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/**
 * Leaves an equal text alone, which keeps a selection in it.
 * @type {(node: Node, text: string) => void}
 */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/**
 * Moves only what differs, which keeps the focus and the scroll positions in the rest.
 * @type {(parent: Element, children: Node[]) => void}
 */
export function setChildren(parent, children) {
  const kept = new Set(children);
  for (const child of [...parent.childNodes]) if (!kept.has(child)) child.remove();
  children.forEach((child, place) => {
    if (parent.childNodes[place] !== child) parent.insertBefore(child, parent.childNodes[place] ?? null);
  });
}

/** @type {(button: HTMLElement, name: string, label: string) => HTMLElement} */
export function setIcon(button, name, label) {
  const [drawing, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  drawing.setAttribute("viewBox", "0 0 24 24");
  drawing.ariaHidden = "true";
  path.setAttribute("d", ICONS[name]);
  drawing.append(path);
  button.replaceChildren(drawing);
  button.dataset.icon = name;
  return Object.assign(button, { title: label, ariaLabel: label });
}

/** @type {(name: string, label: string, onclick: () => unknown) => HTMLElement} */
export const iconButton = (name, label, onclick) =>
  setIcon(element("button", { type: "button", onclick }), name, label);

/**
 * One wider than the page scrolls, which a keyboard can do only once it has the focus.
 * @type {(table: Node) => HTMLElement}
 */
export const scrollingTable = (table) => element("div", { className: "table", tabIndex: 0 }, table);

/** @type {(area: HTMLTextAreaElement) => void} */
export function fitHeight(area) {
  area.style.height = "auto";
  area.style.height = `${area.scrollHeight}px`;
}
