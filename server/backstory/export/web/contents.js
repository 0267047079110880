// The data that contents.py wrote into the page. The scripts of this folder are joined into one, and share a scope.

/**
 * @typedef {string | Branch} Prose
 * @typedef {{0: string, 1?: Prose, slice(start: number): Prose[]}} Branch
 * @typedef {{path: string, symbol: string, line: number | null, state: string, was: string, url: string | null}} Anchor
 * @typedef {object} Memory
 * @property {string} id
 * @property {string} title
 * @property {string} type
 * @property {string} status
 * @property {string} source
 * @property {string} date
 * @property {boolean} dated_by_git
 * @property {number | null} confidence
 * @property {string[]} tags
 * @property {string} summary
 * @property {Prose[]} body
 * @property {string} state
 * @property {boolean} needs_review
 * @property {Anchor[]} anchors
 * @property {{kind: string, back: string, target: string}[]} links
 * @property {string} file
 * @property {string | null} url
 */

/** @type {{project: string, commit: string, exported: string, memories: Memory[]}} */
const contents = JSON.parse(document.getElementById("contents")?.textContent ?? "");
const byId = new Map(contents.memories.map((memory) => [memory.id, memory]));

/**
 * Each memory's links in both directions: the other memory, and the words for the link.
 * @type {Map<Memory, Map<Memory, Set<string>>>}
 */
const neighbours = new Map(contents.memories.map((memory) => [memory, new Map()]));
for (const memory of contents.memories) {
  for (const link of memory.links) {
    const other = byId.get(link.target);
    if (other) {
      addNeighbour(memory, other, link.kind);
      addNeighbour(other, memory, link.back);
    }
  }
}

/** @param {Memory} memory @param {Memory} other @param {string} kind */
function addNeighbour(memory, other, kind) {
  const known = neighbours.get(memory);
  known?.set(other, (known.get(other) ?? new Set()).add(kind));
}

/** @param {{path: string, symbol: string}} anchor */
function placeOf(anchor) {
  return anchor.symbol ? `${anchor.path}::${anchor.symbol}` : anchor.path;
}

/** @param {Memory} memory */
function isCurrent(memory) {
  return memory.status === "active" || memory.status === "proposed";
}

/** @param {Branch} branch */
function childrenOf(branch) {
  return branch.slice(branch[0] === "a" || branch[0] === "ol" ? 2 : 1);
}
