// Draws the flowcharts. Their colours are variables of report.css, so they follow the theme.
const SMALLEST_SCALE = 0.65;

mermaid.initialize({
  startOnLoad: false,
  securityLevel: "strict",
  suppressErrorRendering: true,
  theme: "base",
  look: "classic",
  htmlLabels: false,
  flowchart: { wrappingWidth: 420, nodeSpacing: 14, rankSpacing: 36, padding: 8 },
});

async function draw(source, id) {
  const figure = document.createElement("figure");
  figure.innerHTML = (await mermaid.render(id, source.textContent)).svg;
  figure.querySelectorAll("style, image, foreignObject").forEach((element) => element.remove());
  figure.querySelectorAll("a").forEach((link) => link.replaceWith(...link.childNodes));
  // The page's policy ignores style attributes. That of the root, which Mermaid alone writes, defines the colours.
  const svg = figure.querySelector("svg");
  svg.style.cssText = svg.getAttribute("style");
  // A wide diagram shrinks while it stays legible, and then scrolls.
  svg.style.minWidth = `${svg.viewBox.baseVal.width * SMALLEST_SCALE}px`;
  source.parentElement.replaceWith(figure);
}

document.querySelectorAll("code.language-mermaid").forEach((source, index) => {
  // What cannot be drawn stays as its source.
  if (source.textContent.startsWith("flowchart")) {
    draw(source, `diagram${index}`).catch(console.warn);
  }
});
