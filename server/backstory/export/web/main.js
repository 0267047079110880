// Showing the route, and changing it by the controls and the keyboard.

const PAGE_SIZE = 200;
const [overview, listing, panel] = [part("overview", HTMLElement), part("view", HTMLElement), part("detail", HTMLElement)];
const query = part("query", HTMLInputElement);
const [typeChoice, stateChoice] = [part("type", HTMLSelectElement), part("state", HTMLSelectElement)];
const tabs = { "": part("to-timeline", HTMLAnchorElement), graph: part("to-graph", HTMLAnchorElement) };

/** @type {Route | null} */
let onScreen = null;

/** @param {Partial<Route>} change */
function go(change, replace = false) {
  history[replace ? "replaceState" : "pushState"](null, "", addressOf(change));
  render();
}

function render() {
  const [before, route] = [onScreen, currentRoute()];
  onScreen = route;
  if (query.value !== route.q) query.value = route.q;
  typeChoice.value = route.type;
  stateChoice.value = route.state;
  tabs[""].ariaCurrent = route.view === "graph" ? null : "page";
  tabs.graph.ariaCurrent = route.view === "graph" ? "page" : null;
  const isNewList = JSON.stringify({ ...before, memory: "" }) !== JSON.stringify({ ...route, memory: "" });
  if (isNewList) {
    showList(route, PAGE_SIZE);
    overview.scrollTop = 0;
  }
  if (route.memory !== before?.memory) showDetail(route.memory, before?.memory ?? "");
  // A new search starts at its best results, wherever the open memory is among them.
  const follows = route.memory !== before?.memory || route.view !== before.view;
  if (follows) reach(route);
  const open = markOpen(route.memory);
  if (follows) open?.scrollIntoView({ block: isNewList ? "center" : "nearest" });
  refreshRouteLinks();
}

/** Lengthens the list until it holds the open memory, if the filters let that through. @param {Route} route */
function reach(route) {
  const isListed = () => listed().some((link) => link.dataset.id === route.memory);
  if (!route.memory || isListed()) return;
  const found = matching(route);
  if (!found.some((memory) => memory.id === route.memory)) return;
  for (let limit = Math.max(PAGE_SIZE, listed().length * 2); !isListed(); limit *= 2) showList(route, limit);
}

/** @param {Route} route @param {number} limit */
function showList(route, limit) {
  const [found, total] = [matching(route), contents.memories.length];
  const isFiltered = route.q || route.type || route.state || route.at;
  const count = element(
    "span",
    "facts",
    element("span", "", `${isFiltered ? `${found.length} of ` : ""}${total} ${total === 1 ? "memory" : "memories"}`),
    route.at && element("span", "", "at ", element("code", "", route.at)),
    isFiltered && routeLink({ q: "", type: "", state: "", at: "" }, "Show all"),
  );
  part("count", HTMLElement).replaceChildren(count);
  const nothing = () => element("p", "nothing", "No memory matches. Try fewer words, or clear a filter.");
  listing.replaceChildren(found.length ? (route.view === "graph" ? graph : timeline)(found, route, limit) : nothing());
  if (found.length <= limit) return;
  const more = listing.appendChild(element("button", "", `Show more (${found.length - limit} left)`));
  more.onclick = () => {
    const scrolled = overview.scrollTop;
    showList(route, limit * 2);
    overview.scrollTop = scrolled;
    markOpen(currentRoute().memory);
    listed()[limit]?.focus();
  };
}

/** @param {string} id @param {string} before */
function showDetail(id, before) {
  const hadFocus = panel.contains(document.activeElement);
  panel.replaceChildren(...(id ? detail(id) : []));
  panel.hidden = !id;
  panel.scrollTop = 0;
  document.body.classList.toggle("reading", Boolean(id));
  document.title = [byId.get(id)?.title, contents.project, "Backstory"].filter(Boolean).join(" · ");
  if (id) panel.focus();
  else if (hadFocus) listed().find((link) => link.dataset.id === before)?.focus();
}

function listed() {
  return [...listing.querySelectorAll("a")].filter((link) => link.dataset.id);
}

/** @param {string} id */
function markOpen(id) {
  const links = listed();
  for (const link of links) link.ariaCurrent = link.dataset.id === id ? "true" : null;
  listing.querySelector(".graph")?.dispatchEvent(new Event("selected"));
  return links.find((link) => link.ariaCurrent);
}

/** With a memory open, the next one opens in its place. @param {number} by */
function step(by) {
  const [links, open] = [listed(), currentRoute().memory];
  const at = links.findIndex((link) => (open ? link.dataset.id === open : link === document.activeElement));
  const next = links[at < 0 ? 0 : at + by];
  if (next && open) go({ memory: next.dataset.id }, true);
  else if (next) next.focus();
  else if (by > 0) listing.querySelector("button")?.focus();
}

/** @type {Record<string, () => void>} */
const KEYS = {
  "/": () => {
    if (!query.offsetParent) go({ memory: "" }); // On a phone, an open memory covers it.
    query.focus();
    query.select();
  },
  j: () => step(1),
  k: () => step(-1),
  t: () => go({ view: "" }),
  g: () => go({ view: "graph" }),
  Escape: () => currentRoute().memory && go({ memory: "" }),
};

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || event.target instanceof HTMLSelectElement) return;
  const toResults = event.key === "Enter" || event.key === "ArrowDown";
  const action = event.target !== query ? KEYS[event.key] : toResults ? () => listed()[0]?.focus() : undefined;
  if (!action) return;
  event.preventDefault();
  action();
}

/** A plain click keeps the view and the filters, and shows its result at once. @param {MouseEvent} event */
function onClick(event) {
  const link = event.target instanceof Element ? event.target.closest("a") : null;
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const written = link.getAttribute("href") ?? "";
  const inProse = written.startsWith("#") ? Object.fromEntries(new URLSearchParams(written.slice(1))) : null;
  const change = routeChanges.get(link) ?? inProse;
  if (!change) return;
  event.preventDefault();
  go(change);
}

/** @param {HTMLSelectElement} choice @param {string} all @param {typeof STATES} options */
function offer(choice, all, options) {
  choice.add(new Option(all, ""));
  for (const [value, label, test] of options) {
    const count = contents.memories.filter(test).length;
    if (count) choice.add(new Option(`${label} (${count})`, value));
  }
}

function start() {
  part("origin", HTMLElement).append(`Exported on ${contents.exported}${contents.commit && `, at commit ${contents.commit}`}`);
  if (!contents.memories.length) {
    document.body.classList.add("empty");
    part("empty", HTMLElement).hidden = false;
    return;
  }
  const types = [...new Set(contents.memories.map((memory) => memory.type))].sort();
  offer(typeChoice, "All types", types.map((type) => [type, type, (memory) => memory.type === type]));
  offer(stateChoice, "All states", STATES);
  for (const [view, tab] of Object.entries(tabs)) routeChanges.set(tab, { view });
  // The first letter of a search is a step for Back; the others are not.
  query.oninput = () => go({ q: query.value }, Boolean(currentRoute().q));
  typeChoice.onchange = () => go({ type: typeChoice.value });
  stateChoice.onchange = () => go({ state: stateChoice.value });
  addEventListener("hashchange", render);
  addEventListener("keydown", onKey);
  addEventListener("click", onClick);
  render();
}

start();
