import { safeIndex, type TokenCounter } from "./tokens.js";

/** The largest number up to `max` that `fits`, or 0. Its cost follows the answer, however large `max` is. */
export function largestThatFits(max: number, fits: (size: number) => boolean): number {
  let low = 0;
  let high = Math.min(max, 64);
  while (fits(high)) {
    if (high === max) return max;
    [low, high] = [high, Math.min(max, high * 2)];
  }
  while (high - low > Math.max(1, low / 100)) {
    const middle = Math.floor((low + high) / 2);
    if (fits(middle)) low = middle;
    else high = middle;
  }
  return low;
}

/** The start of `text` that fits in `limit` tokens. */
export function headOf(text: string, limit: number, count: TokenCounter): string {
  const head = (size: number): string => text.slice(0, safeIndex(text, size));
  return head(largestThatFits(text.length, (size) => count(head(size), limit) <= limit));
}

/** What stands in for the characters from `start` to `end`. */
export type CutMarker = (start: number, end: number) => string;

export const plainMarker: CutMarker = (start, end) => `\n[… ${end - start} characters cut …]\n`;
const shortMarker: CutMarker = () => " […] ";

/** Fits `text` in `limit` tokens by taking out its middle: a question or an error often stands at the end. */
export function cutText(text: string, limit: number, count: TokenCounter, marker = plainMarker): string {
  if (count(text, limit) <= limit) return text;
  const mark = count(marker(text.length, text.length * 2)) * 2 <= limit ? marker : shortMarker;
  const keeping = (size: number): string => {
    const start = safeIndex(text, Math.ceil(size * 0.75));
    const end = Math.max(start, safeIndex(text, text.length - Math.floor(size * 0.25)));
    return text.slice(0, start) + mark(start, end) + text.slice(end);
  };
  const cut = keeping(largestThatFits(text.length, (size) => count(keeping(size), limit) <= limit));
  return count(cut) <= limit ? cut : "";
}
