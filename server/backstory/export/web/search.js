// Which memories a route shows.

/** @type {[value: string, label: string, test: (memory: Memory) => boolean][]} */
const STATES = [
  ["review", "Needs review", (memory) => memory.needs_review],
  ["current", "Current", isCurrent],
  ["proposed", "Proposed", (memory) => memory.status === "proposed"],
  ["superseded", "Superseded", (memory) => memory.status === "superseded"],
  ["archived", "Archived", (memory) => memory.status === "archived"],
  ["fresh", "Code unchanged", (memory) => memory.state === "fresh"],
  ["moved", "Code moved", (memory) => memory.anchors.some((anchor) => anchor.state === "moved")],
  ["changed", "Code changed", (memory) => memory.anchors.some((anchor) => anchor.state === "changed")],
  ["lost", "Code lost", (memory) => memory.state === "lost"],
  ["unanchored", "No anchor", (memory) => memory.state === "unanchored"],
];

/** @param {Prose} node @returns {string} */
function wordsOf(node) {
  if (typeof node === "string") return node;
  return childrenOf(node).map(wordsOf).join("") + (["a", "code", "em", "strong", "span"].includes(node[0]) ? "" : " ");
}

/** @param {string} text */
function folded(text) {
  return text.normalize("NFKD").replace(/\p{M}|`/gu, "").toLowerCase();
}

/** @type {Map<Memory, string>} */
const searchable = new Map();

/** @param {Memory} memory */
function searchText(memory) {
  let text = searchable.get(memory);
  if (text === undefined) {
    const fields = [memory.title, memory.id, memory.type, memory.summary, ...memory.tags, ...memory.anchors.map(placeOf)];
    searchable.set(memory, (text = folded([...fields, ...memory.body.map(wordsOf)].join(" "))));
  }
  return text;
}

/** Words, and phrases in quotes. @param {string} query */
function termsOf(query) {
  return [...query.matchAll(/"([^"]+)"|[^\s"]+/g)].map((found) => found[1] ?? found[0]);
}

/** @param {Anchor} anchor @param {string} place */
function liesIn(anchor, place) {
  const own = placeOf(anchor);
  return own === place || (place.includes("::") ? ["."] : ["::", "/"]).some((joint) => own.startsWith(place + joint));
}

/** @param {Route} route */
function matching(route) {
  const terms = termsOf(route.q).map(folded);
  const inState = STATES.find(([value]) => value === route.state)?.[2] ?? (() => true);
  return contents.memories.filter(
    (memory) =>
      (!route.type || memory.type === route.type) &&
      inState(memory) &&
      (!route.at || memory.anchors.some((anchor) => liesIn(anchor, route.at))) &&
      terms.every((term) => searchText(memory).includes(term)),
  );
}

/** The passage that shows why a memory was found, or else its summary. @param {Memory} memory @param {string[]} terms */
function excerpt(memory, terms) {
  const shown = folded(`${memory.title} ${memory.summary}`);
  const unseen = terms.filter((term) => !shown.includes(folded(term)));
  if (!unseen.length) return memory.summary;
  const text = memory.body.map(wordsOf).join(" ");
  const at = unseen.map((term) => text.toLowerCase().indexOf(term.toLowerCase())).find((index) => index >= 0) ?? -1;
  if (at < 0) return memory.summary;
  const start = at > 50 ? text.indexOf(" ", at - 50) + 1 : 0;
  const from = start > at ? at : start;
  return `${from ? "…" : ""}${text.slice(from, at + 160)}${at + 160 < text.length ? "…" : ""}`;
}
