import { readdir, realpath, stat } from "node:fs/promises";
import { join } from "node:path";
import { messageOf, RecallgateError } from "../../errors.js";

const TEXT_FILE = /\.(?:md|mdx|markdown|txt|text|rst|adoc)$/i;
const MAX_FILES = 10_000;

/** Links aren't followed, so that a folder can't lead to files outside it. */
async function walk(folder: string, files: string[]): Promise<string[]> {
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    if (entry.name.startsWith(".") || entry.name === "node_modules") continue;
    if (entry.isDirectory()) await walk(join(folder, entry.name), files);
    else if (entry.isFile() && TEXT_FILE.test(entry.name)) files.push(join(folder, entry.name));
    if (files.length > MAX_FILES) {
      throw new RecallgateError(
        "too_large",
        `The folder has more than ${MAX_FILES} text files.`,
        "Add its parts in turn.",
      );
    }
  }
  return files;
}

/** The file at `path`, or the Markdown and text files below it, by their real paths. */
export async function findDocuments(path: string): Promise<{ folder?: string; files: string[] }> {
  try {
    const real = await realpath(path);
    const info = await stat(real);
    if (info.isDirectory()) return { folder: real, files: (await walk(real, [])).sort() };
    if (!info.isFile()) throw new Error("it is neither a file nor a folder");
    return { files: [real] };
  } catch (cause) {
    if (cause instanceof RecallgateError) throw cause;
    throw new RecallgateError("invalid_file", `${path} can't be read (${messageOf(cause)}).`, "Check the path.", {
      cause,
    });
  }
}
