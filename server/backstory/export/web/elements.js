// Making elements. Text only ever becomes a text node.

const PROSE_TAGS = new Set(
  "p h3 h4 ul ol li blockquote pre code em strong s span br hr table thead tbody tr th td".split(" "),
);

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {string} classes @param {Child[]} children
 */
function element(tag, classes, ...children) {
  const made = document.createElement(tag);
  if (classes) made.className = classes;
  for (const child of children) if (child) made.append(child);
  return made;
}

/**
 * @template {HTMLElement} Kind
 * @param {string} id @param {new () => Kind} kind
 */
function part(id, kind) {
  const found = document.getElementById(id);
  if (found instanceof kind) return found;
  throw new Error(`The page has no ${id}`);
}

/** A link to the web or within the page; with any other address, only its words. @param {string | null} address @param {Child[]} children */
function linkTo(address, ...children) {
  if (!address || !/^(https?:\/\/|#)/i.test(address)) return element("span", "", ...children);
  const link = element("a", "", ...children);
  link.href = address;
  if (!address.startsWith("#")) Object.assign(link, { target: "_blank", rel: "noopener noreferrer", title: address });
  return link;
}

/** @param {Prose} node @returns {Node | string} */
function prose(node) {
  if (typeof node === "string") return node;
  const children = childrenOf(node).map(prose);
  if (node[0] === "a") return linkTo(String(node[1]), ...children);
  const made = document.createElement(PROSE_TAGS.has(node[0]) ? node[0] : "span");
  if (made instanceof HTMLOListElement) made.start = Number(node[1]);
  for (const child of children) made.append(child);
  return made;
}

/** @param {string} text @param {string[]} words */
function marked(text, words) {
  if (!words.length) return [text];
  const any = new RegExp(`(${words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|")})`, "i");
  return text.split(any).map((piece, index) => (index % 2 ? element("mark", "", piece) : piece));
}

/** In a title, only backticks are markup. @param {Memory} memory @param {string[]} words */
function titleOf(memory, words = []) {
  const pieces = memory.title.split(/`([^`]+)`/).map((piece, index) => {
    return element(index % 2 ? "code" : "span", "", ...marked(piece, words));
  });
  return element("span", "title", ...pieces);
}

/** @param {Memory} memory */
function typeBadge(memory) {
  const badge = element("span", "type", memory.type);
  badge.dataset.type = memory.type;
  return badge;
}

/** @param {Memory} memory */
function warnings(memory) {
  return [
    memory.status !== "active" && element("span", "badge", memory.status),
    memory.needs_review && element("span", `badge ${memory.state}`, `code ${memory.state}`),
  ];
}

/** The link that opens a memory from a list. @param {Memory} memory @param {Child[]} children */
function memoryLink(memory, ...children) {
  const link = routeLink({ memory: memory.id }, ...children);
  link.className = isCurrent(memory) ? "memory" : "memory past";
  Object.assign(link.dataset, { id: memory.id, type: memory.type });
  return link;
}
