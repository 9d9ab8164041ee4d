import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { ensureBuilt, ROOT } from "../../scripts/checkout.mjs";

/** The `recallgate` command, to run with `process.execPath`. */
export const CLI = join(ROOT, "dist/cli/main.js");

/** The URL of a module of dist/, such as "db/open.js", for a child process to import with no loader. */
export function built(path: string): string {
  return pathToFileURL(join(ROOT, "dist", path)).href;
}

/** Vitest's global set-up. */
export function setup(): void {
  ensureBuilt();
}
