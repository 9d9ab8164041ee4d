// The scripts that run on a bare clone are JavaScript, because nothing that reads TypeScript is installed yet.
import { spawnSync } from "node:child_process";
import { existsSync, lstatSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("..", import.meta.url));

/** Its time is when the last build began. */
export const BUILD_STAMP = join(ROOT, "dist", ".built");

/**
 * Leaves standard input and output to the program that follows.
 * @param {string} command
 * @param {string[]} args
 * @param {string} failure
 */
function run(command, args, failure) {
  const shell = command === "npm" && process.platform === "win32";
  const { status, error } = spawnSync(command, args, { cwd: ROOT, stdio: ["ignore", 2, 2], shell });
  if (status === 0) return;
  console.error(error ? `${failure} (${error.message})` : failure);
  process.exit(status ?? 1);
}

/** @param {string} path */
function readJson(path) {
  return existsSync(join(ROOT, path)) ? JSON.parse(readFileSync(join(ROOT, path), "utf8")) : undefined;
}

/** Installs the locked dependencies, unless they are there. */
export function ensureInstalled() {
  const [major = 0, minor = 0] = process.versions.node.split(".").map(Number);
  if (major < 20 || (major === 20 && minor < 19)) {
    console.error(`Recallgate can't run on Node ${process.versions.node}. Install Node 20.19 or newer.`);
    process.exit(1);
  }
  // A linked folder belongs to another checkout, and `npm ci` would empty it.
  if (lstatSync(join(ROOT, "node_modules"), { throwIfNoEntry: false })?.isSymbolicLink()) return;
  const { dependencies, devDependencies } = readJson("package.json");
  // npm writes this file last, so an install that was cut short doesn't count.
  const installed = readJson("node_modules/.package-lock.json")?.packages ?? {};
  const locked = readJson("package-lock.json").packages;
  const paths = Object.keys({ ...dependencies, ...devDependencies }).map((name) => `node_modules/${name}`);
  if (paths.every((path) => existsSync(join(ROOT, path)) && installed[path]?.version === locked[path]?.version)) return;
  console.error("Installing dependencies (first run only)");
  const flags = ["--include=dev", "--ignore-scripts", "--no-audit", "--no-fund"];
  run("npm", ["ci", ...flags], "The dependencies couldn't be installed. Check npm's registry, then try again.");
}

/**
 * Whether anything in `folder` was changed, added or removed after `stamp` was.
 * @param {string} folder
 * @param {string} stamp
 */
export function changedSince(folder, stamp) {
  const since = statSync(stamp, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  const paths = [".", ...readdirSync(folder, { recursive: true, encoding: "utf8" })];
  return paths.some((path) => (statSync(join(folder, path), { throwIfNoEntry: false })?.ctimeMs ?? 0) >= since);
}

/** Brings dist/ up to date with src/, without the type declarations, which are slow and not needed to run. */
export function ensureBuilt() {
  if (!changedSince(join(ROOT, "src"), BUILD_STAMP)) return;
  run(process.execPath, ["--import", "tsx", "scripts/build.ts"], "The build failed. Fix the error above.");
}
