// Links into the code go to the extension. VS Code opens web links by itself.
const host = acquireVsCodeApi();

for (const link of document.querySelectorAll('a[href^="file:" i]')) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    event.stopPropagation();
    host.postMessage(link.getAttribute("href"));
  });
}
