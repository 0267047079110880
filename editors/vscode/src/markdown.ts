/** A report's Markdown as HTML. It quotes commits and memories: no HTML, images or command links get through. */

import MarkdownIt from "markdown-it";

const DIFF_LINES: [RegExp, string][] = [
  [/^(\+\+\+ |--- |@@|diff )/, "heading"],
  [/^\+/, "added"],
  [/^-/, "removed"],
];

const markdown: MarkdownIt = new MarkdownIt({
  html: false,
  highlight: (text, language) => (language === "diff" ? text.trimEnd().split("\n").map(diffLine).join("") : ""),
}).disable("image");
markdown.validateLink = (url) => /^(file|https?):/i.test(url);

// A test's id is one long word, which would else break anywhere.
markdown.renderer.rules.text = (tokens, index) =>
  markdown.utils.escapeHtml(tokens[index]?.content ?? "").replaceAll("::", "::<wbr>");

function diffLine(line: string): string {
  const kind = DIFF_LINES.find(([pattern]) => pattern.test(line))?.[1] ?? "";
  return `<span class="line ${kind}">${markdown.utils.escapeHtml(line)}\n</span>`;
}

export function render(text: string): string {
  return markdown.render(text);
}
