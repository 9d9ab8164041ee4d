export const capitalized = (word: string): string => word.charAt(0).toUpperCase() + word.slice(1);

export const counted = (count: number, one: string, many = `${one}s`): string =>
  `${count.toLocaleString()} ${count === 1 ? one : many}`;

/** Scores that come from ranks are small and close together. */
export const scoreText = (score: number): string => score.toFixed(3);

/** The words of a message or a result. Other parts are named and never loaded: an image's URL is someone else's. */
export function contentText(content: unknown): string {
  if (typeof content === "string") return content;
  if (!Array.isArray(content)) return "";
  return content.map((part) => (typeof part?.text === "string" ? part.text : `[${part?.type}]`)).join("\n");
}
