// One memory in full.

/** @type {Record<string, string>} */
const SOURCES = {
  person: "Written by a person",
  record: "A decision record",
  learn: "Found by Backstory while learning",
  debug: "Found by Backstory while debugging",
  audit: "Found by Backstory in an audit",
  agent: "Written by a coding agent",
  import: "Imported",
};

/** @param {string} id */
function detail(id) {
  const memory = byId.get(id);
  const close = routeLink({ memory: "" }, "Close");
  close.className = "close";
  if (!memory) {
    const why = "It may have been deleted, or written after the page was exported.";
    return [close, element("h2", "", "This page has no such memory"), element("p", "", element("code", "", id)), element("p", "", why)];
  }
  const confidence = memory.confidence === null ? "" : `, confidence ${memory.confidence}`;
  const facts = [
    typeBadge(memory),
    element("span", "badge", memory.status),
    memory.date && element("time", "", `${memory.dated_by_git ? "Committed " : ""}${memory.date}`),
    element("span", "", (SOURCES[memory.source] ?? memory.source) + confidence),
  ];
  const doubt = `Its code ${memory.state === "lost" ? "is gone" : "has changed"} since it was last confirmed, so it may no longer be true.`;
  const tags = memory.tags.map((tag) => element("li", "", routeLink({ ...NO_CHOICE, q: `"${tag}"` }, tag)));
  return [
    close,
    element("h2", "", titleOf(memory)),
    element("p", "facts", ...facts),
    ...(memory.needs_review ? [element("p", `notice ${memory.state}`, doubt)] : []),
    element("div", "prose", ...memory.body.map(prose)),
    ...section("Code", memory.anchors.map(anchorItem)),
    ...section("Links", [...(neighbours.get(memory) ?? [])].map(([other, kinds]) => linkItem(other, kinds))),
    ...section("Tags", tags),
    element("p", "facts origin", linkTo(memory.url, element("code", "", memory.file))),
  ];
}

/** @param {string} name @param {HTMLElement[]} items */
function section(name, items) {
  return items.length ? [element("section", name.toLowerCase(), element("h3", "", name), element("ul", "", ...items))] : [];
}

/** @param {Anchor} anchor */
function anchorItem(anchor) {
  const place = placeOf(anchor);
  return element(
    "li",
    "",
    element("span", `badge ${anchor.state}`, anchor.state),
    element(
      "span",
      "",
      element("code", "", anchor.symbol || anchor.path),
      anchor.symbol && element("code", "facts", anchor.line ? `${anchor.path}:${anchor.line}` : anchor.path),
      element(
        "span",
        "facts",
        anchor.was && element("span", "", `was ${anchor.was}`),
        routeLink({ ...NO_CHOICE, view: "graph", at: place }, "All its memories"),
        anchor.url && linkTo(anchor.url, "View the code ↗"),
      ),
    ),
  );
}

/** @param {Memory} other @param {Set<string>} kinds */
function linkItem(other, kinds) {
  return element("li", "", element("span", "badge", [...kinds].join(", ")), routeLink({ memory: other.id }, titleOf(other)));
}
