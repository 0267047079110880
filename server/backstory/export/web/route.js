// All that the reader has chosen is in the address, so every screen can be linked to, and Back works.

const NO_CHOICE = { view: "", q: "", type: "", state: "", at: "", memory: "" };
/** @typedef {typeof NO_CHOICE} Route */

/** @type {WeakMap<Element, Partial<Route>>} */
const routeChanges = new WeakMap();

/** @returns {Route} */
function currentRoute() {
  return { ...NO_CHOICE, ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) };
}

/** @param {Partial<Route>} change */
function addressOf(change) {
  return `#${new URLSearchParams(Object.entries({ ...currentRoute(), ...change }).filter(([, value]) => value))}`;
}

/** @param {Partial<Route>} change @param {Child[]} children */
function routeLink(change, ...children) {
  const link = element("a", "", ...children);
  link.href = addressOf(change);
  routeChanges.set(link, change);
  return link;
}

/** Links that stay on screen while the route changes must keep the rest of the new one. */
function refreshRouteLinks() {
  for (const link of document.querySelectorAll("a")) {
    const change = routeChanges.get(link);
    if (change && !change.memory) link.href = addressOf(change);
  }
}
