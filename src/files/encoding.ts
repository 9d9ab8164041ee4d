import { RecallgateError } from "../errors.js";

export type Encoding = "utf-8" | "utf-16le" | "utf-16be";

/** How much of a file's start `detectEncoding` looks at. */
export const HEAD_BYTES = 4096;

const startsWith = (head: Uint8Array, ...bytes: number[]): boolean => bytes.every((byte, at) => head[at] === byte);

export const isGzip = (head: Uint8Array): boolean => startsWith(head, 0x1f, 0x8b);
export const isZip = (head: Uint8Array): boolean =>
  startsWith(head, 0x50, 0x4b, 3, 4) || startsWith(head, 0x50, 0x4b, 5, 6);

const shareOf = (text: string, pattern: RegExp): number => (text.match(pattern)?.length ?? 0) / (text.length || 1);
// Control characters other than white space and the escape that starts terminal colours.
// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what tells text from other data
const CONTROL = /[\0-\x08\x0e-\x1a]/g;
// Text in any script has some ASCII. In the wrong byte order a few ideographs pass for letters, but none for white space.
const likelihood = (text: string): number => shareOf(text, /[!-~]/g) + 20 * shareOf(text, /[\t\n\r ]/g);

/** Tells UTF-8 from UTF-16, with or without a byte-order mark, and refuses what is neither. */
export function detectEncoding(start: Uint8Array, name: string): Encoding {
  const head = start.subarray(0, HEAD_BYTES);
  const refuse = (what: string): RecallgateError =>
    new RecallgateError("invalid_file", `${name} is ${what}.`, "Give a text file, saved as UTF-8 or UTF-16.");
  if (startsWith(head, 0xff, 0xfe, 0, 0) || startsWith(head, 0, 0, 0xfe, 0xff)) throw refuse("saved as UTF-32");
  if (startsWith(head, 0xef, 0xbb, 0xbf)) return "utf-8";
  if (startsWith(head, 0xff, 0xfe)) return "utf-16le";
  if (startsWith(head, 0xfe, 0xff)) return "utf-16be";
  if (isZip(head)) throw refuse("a zip archive or an Office document, not text");
  if (startsWith(head, 0x25, 0x50, 0x44, 0x46, 0x2d)) throw refuse("a PDF, not text");

  const read = (encoding: Encoding): string => new TextDecoder(encoding).decode(head, { stream: true });
  const narrow = read("utf-8");
  if (!head.includes(0) || (!narrow.includes("\ufffd") && shareOf(narrow, CONTROL) < 0.1)) return "utf-8";

  const wide = likelihood(read("utf-16le")) >= likelihood(read("utf-16be")) ? "utf-16le" : "utf-16be";
  const text = read(wide);
  if (text.includes("\ufffd") || shareOf(text, CONTROL) > 0) throw refuse("binary data, not text");
  return wide;
}
