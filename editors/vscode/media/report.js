// Links into the code and to commits go to the extension. VS Code opens web links by itself.
const host = acquireVsCodeApi();
// It scrolls in place of the window, whose position VS Code would carry over from the last report.
const main = document.querySelector("main");
main.scrollTop = Number(document.body.dataset.scroll);
window.addEventListener("focus", () => document.activeElement === document.body && main.focus());
host.setState(document.body.dataset.uri);

for (const link of document.querySelectorAll('a[href^="file:" i], a[href^="backstory:" i]')) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    event.stopPropagation();
    host.postMessage({ link: link.getAttribute("href"), scroll: main.scrollTop });
  });
}

for (const table of document.querySelectorAll("table")) {
  const headings = [...table.querySelectorAll("th")].map(({ textContent }) => textContent && `${textContent}: `);
  for (const cell of table.querySelectorAll("td")) {
    cell.dataset.heading = headings[cell.cellIndex];
    cell.classList.toggle("short", cell.textContent.length < 12);
  }
  new ResizeObserver(() => {
    table.className = "";
    table.className = table.getBoundingClientRect().right > main.clientWidth ? "records" : "";
  }).observe(main);
}

window.addEventListener("message", ({ data: { bar, titles } }) => {
  const buttons = titles.map((title, button) => {
    // The second half of a double click may fall on a new button, such as Apply.
    const onclick = ({ detail }) => detail < 2 && host.postMessage({ button, bar });
    return Object.assign(document.createElement("button"), { textContent: title, onclick });
  });
  document.querySelector("nav").replaceChildren(...buttons);
});
host.postMessage({ ready: true });
