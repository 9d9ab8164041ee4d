import { readFileSync, statSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { createDecoder } from "./decoder.js";
import { detectEncoding, isGzip } from "./encoding.js";
import { explainReadFailure } from "./failures.js";
import { type FileOptions, settingsOf, tooLarge } from "./limits.js";
import { type FileSource, streamText } from "./stream.js";

/** The text of a file's bytes, however it was saved: UTF-8 or UTF-16, gzipped or not, with any line ends. */
export function decodeText(bytes: Uint8Array, options: FileOptions = {}): string {
  const settings = settingsOf(options);
  if (bytes.length > settings.maxBytes) throw tooLarge(settings);
  try {
    const plain = isGzip(bytes) ? gunzipSync(bytes, { maxOutputLength: settings.maxUnpackedBytes }) : bytes;
    return createDecoder(detectEncoding(plain, settings.name), settings.name)(plain, true);
  } catch (error) {
    throw explainReadFailure(error, settings);
  }
}

/** `decodeText` of a small file, for start-up code that can't wait. */
export function readTextSync(path: string, options: FileOptions = {}): string {
  const settings = settingsOf(options, path);
  try {
    if (statSync(path).size > settings.maxBytes) throw tooLarge(settings);
    return decodeText(readFileSync(path), settings);
  } catch (error) {
    throw explainReadFailure(error, settings);
  }
}

/** The whole text of a path or a stream, decoded as `decodeText` does. */
export async function readText(source: FileSource, options: FileOptions = {}): Promise<string> {
  let text = "";
  for await (const piece of streamText(source, options)) text += piece;
  return text;
}
