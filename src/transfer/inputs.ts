import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { RecallgateError } from "../errors.js";
import { isZip } from "../files/encoding.js";
import { explainReadFailure } from "../files/failures.js";
import type { FileSettings } from "../files/limits.js";
import { type FileSource, peek, streamBytes } from "../files/stream.js";
import type { Tally } from "./report.js";

export interface Input {
  name: string;
  source: FileSource;
}

/** Large exports are split into numbered files. */
const CONVERSATIONS = /(^|\/)conversations(-\d+)?\.json$/i;
const DATA = /\.(json|jsonl|ndjson|af)(\.gz)?$/i;

function chooser({ name }: FileSettings, tally: Tally): (names: string[]) => string[] {
  return (names) => {
    const [conversations, data] = [CONVERSATIONS, DATA].map((pattern) => names.filter((one) => pattern.test(one)));
    const chosen = conversations?.length ? conversations : data?.length === 1 ? data : [];
    if (chosen.length === 0) {
      const problem = `${name} holds no conversations.json, and ${data?.length} other JSON files.`;
      throw new RecallgateError("invalid_file", problem, "Name the file that you want to import.");
    }
    const other = names.find((one) => !chosen.includes(one));
    tally.skip("files other than the conversations", other ?? name, names.length - chosen.length);
    return chosen.toSorted();
  };
}

/** The files to read: the source itself, or the conversations in a zip archive or in the folder that it unpacked to. */
export async function* inputsOf(source: FileSource, settings: FileSettings, tally: Tally): AsyncGenerator<Input> {
  const choose = chooser(settings, tally);
  const explain = (error: unknown): never => {
    throw explainReadFailure(error, settings);
  };
  const found = typeof source === "string" ? await stat(source).catch(explain) : undefined;
  if (typeof source === "string" && found?.isDirectory()) {
    const paths = choose(await readdir(source).catch(explain)).map((name) => join(source, name));
    yield* paths.map((path) => ({ name: path, source: path }));
    return;
  }
  const bytes = streamBytes(source, settings);
  try {
    const { head, all } = await peek(bytes);
    if (!isZip(head)) return yield { name: settings.name, source: all };
    const { readZip, readZipStream } = await import("../files/zip.js");
    const isFile = typeof source === "string" && found?.isFile();
    for await (const member of isFile ? readZip(source, settings, choose) : readZipStream(all, settings, choose)) {
      yield { name: `${settings.name} (${member.name})`, source: member.source };
    }
  } finally {
    await bytes.return(undefined);
  }
}
