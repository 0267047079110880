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
markdown.validateLink = (url) => /^(file:|https?:|backstory:commit\/)/i.test(url);

markdown.renderer.rules.text = (tokens, index) => {
  const text = tokens[index]?.content ?? "";
  return breakable(index === 0 ? text.replace(/^\[ \] /, "☐ ").replace(/^\[x\] /, "☑ ") : text);
};
markdown.renderer.rules.code_inline = (tokens, index) => `<code>${breakable(tokens[index]?.content ?? "")}</code>`;

/** A path or a test's id is one long word, which would else break anywhere. */
function breakable(text: string): string {
  const parts = (word: string) => word.replace(/::|\/|[._](?=[a-z]{4})/gi, "$&<wbr>");
  return markdown.utils.escapeHtml(text).replace(/\S{28,}/g, parts);
}

function diffLine(line: string): string {
  const kind = DIFF_LINES.find(([pattern]) => pattern.test(line))?.[1] ?? "";
  return `<span class="line ${kind}">${markdown.utils.escapeHtml(line)}\n</span>`;
}

export function render(text: string): string {
  return markdown.render(text);
}
