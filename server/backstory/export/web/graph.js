// Code on the left, its memories beside it, and their links as arcs on the right.
// Rows keep every label readable at any size, which a force layout does not.

const ROW = 40;
const SVG = "http://www.w3.org/2000/svg";

/** @typedef {{path: string, symbol: string, line: number | null, state: string}} Spot */

/** @param {Spot | undefined} a @param {Spot | undefined} b */
function inCodeOrder(a, b) {
  if (!a || !b) return Number(!a) - Number(!b);
  const line = (/** @type {Spot} */ spot) => (spot.symbol ? (spot.line ?? Number.MAX_SAFE_INTEGER) : 0);
  return a.path.localeCompare(b.path) || line(a) - line(b) || a.symbol.localeCompare(b.symbol);
}

/** Each memory stands beside its first anchor, and each symbol under its file. @param {Memory[]} memories */
function arrange(memories) {
  /** @type {Map<string, {spot: Spot, owned: Memory[], row: number}>} */
  const places = new Map();
  for (const memory of memories) {
    for (const anchor of memory.anchors) {
      for (const spot of [anchor, { path: anchor.path, symbol: "", line: null, state: "" }]) {
        if (!places.has(placeOf(spot))) places.set(placeOf(spot), { spot, owned: [], row: 0 });
      }
    }
    if (memory.anchors[0]) places.get(placeOf(memory.anchors[0]))?.owned.push(memory);
  }
  /** @type {Map<Memory, number>} */
  const rows = new Map();
  let [left, right] = [0, 0];
  for (const place of [...places.values()].sort((a, b) => inCodeOrder(a.spot, b.spot))) {
    if (place.owned.length || !place.spot.symbol) left = Math.max(left, right);
    if (place.owned.length) right = left;
    place.row = left++;
    for (const memory of place.owned) rows.set(memory, right++);
  }
  const loose = memories.filter((memory) => !memory.anchors.length);
  const looseRow = Math.max(left, right);
  loose.forEach((memory, index) => rows.set(memory, looseRow + index));
  return { places, rows, looseRow: loose.length ? looseRow : null, height: (looseRow + loose.length) * ROW };
}

/** @param {Memory[]} memories @param {Route} route @param {number} limit */
function graph(memories, route, limit) {
  const shown = [...memories].sort((a, b) => inCodeOrder(a.anchors[0], b.anchors[0])).slice(0, limit);
  const { places, rows, looseRow, height } = arrange(shown);
  const [code, notes] = [element("div", "column"), element("div", "column")];
  const [ties, arcs] = [drawing(height), drawing(height)];
  const middle = (/** @type {number} */ row) => (row + 0.5) * ROW;
  const span = (/** @type {number} */ a, /** @type {number} */ b) => (Math.abs(a - b) > 12 * ROW ? "far" : "near");
  /** @type {Map<string, HTMLElement>} */
  const placeNodes = new Map();
  /** @type {Map<Memory, HTMLElement>} */
  const memoryNodes = new Map();
  /** @type {Map<Element, Element[]>} */
  const touching = new Map();

  /** @param {SVGElement} parent @param {string} shape @param {string} classes @param {Element} one @param {Element} other */
  function connect(parent, shape, classes, one, other) {
    const edge = parent.appendChild(document.createElementNS(SVG, "path"));
    edge.setAttribute("d", shape);
    edge.setAttribute("class", classes);
    touching.set(one, [...(touching.get(one) ?? []), edge, other]);
    touching.set(other, [...(touching.get(other) ?? []), edge, one]);
  }

  for (const [name, { spot, row }] of [...places].sort(([, a], [, b]) => a.row - b.row)) {
    placeNodes.set(name, code.appendChild(inRow(placeNode(spot), row)));
  }
  if (looseRow !== null) code.append(inRow(element("span", "place loose", "No anchor"), looseRow));
  for (const [memory, row] of rows) {
    const node = memoryLink(memory, titleOf(memory, termsOf(route.q)), ...warnings(memory));
    node.title = `${memory.type}: ${memory.title}`;
    memoryNodes.set(memory, notes.appendChild(inRow(node, row)));
  }
  for (const [memory, node] of memoryNodes) {
    const y = middle(rows.get(memory) ?? 0);
    for (const anchor of memory.anchors) {
      const [from, place] = [middle(places.get(placeOf(anchor))?.row ?? 0), placeNodes.get(placeOf(anchor))];
      const classes = `${anchor.state} ${span(from, y)}`;
      if (place) connect(ties, `M0 ${from}C55 ${from} 45 ${y} 100 ${y}`, classes, node, place);
    }
    for (const link of memory.links) {
      const other = byId.get(link.target);
      const otherNode = other && memoryNodes.get(other);
      if (!other || !otherNode) continue;
      const to = middle(rows.get(other) ?? 0);
      const bulge = Math.min(128, 25 + 3.5 * Math.sqrt(Math.abs(to - y)));
      const head = link.kind === "related" ? "" : `m12 -5L0 ${to}l12 4`;
      connect(arcs, `M0 ${y}C${bulge} ${y} ${bulge} ${to} 0 ${to}${head}`, `${link.kind} ${span(y, to)}`, node, otherNode);
    }
  }

  const view = element("div", "graph", code, ties, notes, arcs);
  view.style.height = `${height}px`;
  lightOnAttention(view, touching);
  return element("div", "", legend(shown), view);
}

/** @param {Spot} spot */
function placeNode(spot) {
  const cut = spot.symbol ? spot.symbol.lastIndexOf(".") : spot.path.lastIndexOf("/");
  const name = spot.symbol || spot.path;
  const owner = cut > 0 && element("small", "", name.slice(0, cut + 1));
  const node = routeLink({ at: placeOf(spot), memory: "" }, owner, element("span", "", name === "." ? "(project)" : name.slice(cut + 1)));
  node.className = `place ${spot.symbol ? "symbol" : "file"} ${spot.state === "lost" ? "lost" : ""}`;
  node.title = placeOf(spot);
  return node;
}

/** @param {HTMLElement} node @param {number} row */
function inRow(node, row) {
  node.style.top = `${row * ROW + 3}px`;
  return node;
}

/** @param {number} height */
function drawing(height) {
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", `0 0 100 ${height}`);
  svg.setAttribute("preserveAspectRatio", "none");
  svg.setAttribute("aria-hidden", "true");
  svg.style.height = `${height}px`;
  return svg;
}

/** Brings out what touches the node that is pointed at, or else the open one. @param {HTMLElement} view @param {Map<Element, Element[]>} touching */
function lightOnAttention(view, touching) {
  /** @type {Element[]} */
  let lit = [];
  const light = (/** @type {Event} */ event) => {
    const pointed = event.target instanceof Element ? event.target.closest("a") : null;
    const node = pointed ?? view.querySelector("[aria-current]");
    for (const each of lit) each.classList.remove("lit");
    lit = node ? [node, ...(touching.get(node) ?? [])] : [];
    for (const each of lit) each.classList.add("lit");
  };
  for (const name of ["pointerover", "pointerleave", "focusin", "selected"]) view.addEventListener(name, light);
}

/** @param {Memory[]} memories */
function legend(memories) {
  const types = new Map(memories.map((memory) => [memory.type, memory]));
  const kinds = new Set(memories.flatMap((memory) => memory.links.map((link) => link.kind)));
  const states = new Set(memories.flatMap((memory) => memory.anchors.map((anchor) => anchor.state)));
  return element(
    "p",
    "facts legend",
    ...[...types.values()].map(typeBadge),
    ...["changed", "lost"].map((state) => states.has(state) && element("span", `line ${state}`, `code ${state}`)),
    ...[...kinds].map((kind) => element("span", `line ${kind}`, kind)),
  );
}
