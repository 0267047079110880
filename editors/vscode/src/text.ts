/** Memories and commits may be anyone's writing. These keep it text in VS Code's own widgets. */

/** Notifications turn `[label](command:...)` into a link. */
export function forMessage(text: string): string {
  return text.replaceAll("](", "] (");
}

/** Quick picks draw `$(name)` as an icon. */
export function forPick(text: string): string {
  return text.replace(/\$\((?=[\w~-]+\))/g, "\\$$(");
}

/** A phrase of the server's Markdown, for a place that shows none. */
export function withoutMarkup(markdown: string): string {
  return markdown.replace(/(`+)(.+?)\1|\\([^\w\s]|_)/g, (_, __, code?: string, escaped?: string) => code ?? escaped ?? "");
}
