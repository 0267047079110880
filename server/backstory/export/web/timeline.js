// Memories by month, the newest first. In a search, those with the words in their title come before the rest.

const MONTH = new Intl.DateTimeFormat("en", { month: "long", year: "numeric", timeZone: "UTC" });

/** @param {Memory[]} memories @param {Route} route @param {number} limit */
function timeline(memories, route, limit) {
  const terms = termsOf(route.q);
  const isTitled = (/** @type {Memory} */ memory) => terms.every((term) => folded(memory.title).includes(folded(term)));
  const ordered = terms.length ? [...memories.filter(isTitled), ...memories.filter((it) => !isTitled(it))] : memories;
  const view = element("div", "timeline");
  let heading = "";
  let list = element("ol", "");
  for (const memory of ordered.slice(0, limit)) {
    const month = memory.date ? MONTH.format(new Date(memory.date)) : "Undated";
    const group = !terms.length ? month : isTitled(memory) ? "In the title" : "In the text, code or tags";
    if (group !== heading) view.append(element("h2", "", (heading = group)), (list = element("ol", "")));
    list.append(element("li", "", timelineEntry(memory, terms)));
  }
  return view;
}

/** @param {Memory} memory @param {string[]} terms */
function timelineEntry(memory, terms) {
  const [first, ...others] = memory.anchors;
  const place = first && placeOf({ ...first, path: first.path.split("/").at(-1) ?? "" });
  const where = place && element("code", "", ...marked(place, terms), others.length > 0 && ` +${others.length}`);
  const summary = excerpt(memory, terms);
  return memoryLink(
    memory,
    titleOf(memory, terms),
    summary && element("span", "summary", ...marked(summary, terms)),
    element("span", "facts", typeBadge(memory), ...warnings(memory), memory.date && element("time", "", memory.date), where),
  );
}
