// Writes the JavaScript and the assets of dist/. `npm run build` adds the type declarations.
import { execFileSync } from "node:child_process";
import { chmod, mkdir, readdir, readFile, rm, utimes, writeFile } from "node:fs/promises";
import { dirname, join, relative, sep } from "node:path";
import { build } from "esbuild";
import { BUILD_STAMP, changedSince, ROOT } from "./checkout.mjs";

const SRC = join(ROOT, "src");
const DIST = join(ROOT, "dist");
const CONSOLE = "console";

async function filesIn(folder: string): Promise<string[]> {
  const entries = await readdir(folder, { recursive: true, withFileTypes: true });
  return entries.filter((entry) => entry.isFile()).map((entry) => relative(folder, join(entry.parentPath, entry.name)));
}

/** The content of each file of dist/, by its path there. */
async function compile(sources: string[]): Promise<Map<string, Uint8Array>> {
  const { outputFiles } = await build({
    entryPoints: sources.filter((path) => /(?<!\.d)\.ts$/.test(path)).map((path) => join(SRC, path)),
    tsconfig: join(ROOT, "tsconfig.build.json"),
    outbase: SRC,
    outdir: DIST,
    platform: "node",
    target: "node20.19",
    write: false,
  });
  const output = new Map(outputFiles.map((file) => [relative(DIST, file.path), file.contents]));
  for (const asset of sources.filter((path) => !path.endsWith(".ts"))) {
    output.set(asset, await readFile(join(SRC, asset)));
  }
  return output;
}

/** Touches only what differs, so that a process that is running from dist/ isn't disturbed. */
async function update(output: Map<string, Uint8Array>, present: string[]): Promise<void> {
  for (const path of present) {
    if (!output.has(path.replace(/\.d\.ts$/, ".js"))) await rm(join(DIST, path), { force: true });
  }
  for (const [path, content] of output) {
    const file = join(DIST, path);
    if (present.includes(path) && (await readFile(file)).equals(content)) continue;
    await mkdir(dirname(file), { recursive: true });
    await writeFile(file, content);
    if (Buffer.from(content).toString("latin1", 0, 2) === "#!") await chmod(file, 0o755);
  }
}

async function stamp(file: string, time: Date): Promise<void> {
  await writeFile(file, "");
  await utimes(file, time, time);
}

const began = new Date();
await mkdir(DIST, { recursive: true });
const sources = await filesIn(SRC);
const viteConfig = sources.find((path) => path.startsWith(join(CONSOLE, "vite.config.")));
const isOurs = (path: string): boolean => !path.startsWith(".") && !(viteConfig && path.startsWith(CONSOLE + sep));
await update(await compile(sources.filter(isOurs)), (await filesIn(DIST)).filter(isOurs));

const consoleStamp = `${BUILD_STAMP}-${CONSOLE}`;
if (viteConfig && changedSince(join(SRC, CONSOLE), consoleStamp)) {
  const vite = join(ROOT, "node_modules/vite/bin/vite.js");
  const args = ["build", join(SRC, CONSOLE), "--outDir", join(DIST, CONSOLE), "--emptyOutDir", "--logLevel", "warn"];
  // Under a test runner NODE_ENV is "test", which would put development code in the page.
  const env = { ...process.env, NODE_ENV: "production" };
  execFileSync(process.execPath, [vite, ...args, "--configLoader", "native"], { env, stdio: ["ignore", 2, 2] });
  await stamp(consoleStamp, began);
}
await stamp(BUILD_STAMP, began);
