/** The `terms` column of a message or memory, as a tsvector literal. */
export function indexTerms(text: string): string {
  const words = text.toLowerCase().match(/[\p{L}\p{N}]{1,64}/gu) ?? [];
  return [...new Set(words.slice(0, 10_000))].map((word) => `'${word}'`).join(" ");
}
