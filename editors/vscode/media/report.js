// Links into the code go to the extension. VS Code opens web links by itself.
const host = acquireVsCodeApi();

for (const link of document.querySelectorAll('a[href^="file:" i]')) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    event.stopPropagation();
    host.postMessage({ link: link.getAttribute("href") });
  });
}

window.addEventListener("message", ({ data: titles }) => {
  const buttons = titles.map((title, button) =>
    Object.assign(document.createElement("button"), { textContent: title, onclick: () => host.postMessage({ button }) }),
  );
  document.querySelector("nav").replaceChildren(...buttons);
});
host.postMessage({ ready: true });
