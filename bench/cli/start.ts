// Usage: npm run build && npx tsx bench/cli/start.ts [RUNS]. Times the command's start beside an empty Node process.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const CLI = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));
const runs = Number(process.argv[2] ?? 9);
const cwd = await mkdtemp(join(tmpdir(), "recallgate-start-"));

/** Milliseconds until the process prints `ready`, or without that, until it ends. */
async function time(args: string[], ready?: string): Promise<number> {
  const began = performance.now();
  const child = spawn(process.execPath, args, { cwd, env: {} });
  let readyAt: number | undefined;
  child.stdout.on("data", (text) => {
    if (ready && String(text).includes(ready)) readyAt ??= performance.now();
  });
  child.stdin.end(ready ? "/help\n" : "");
  const [code] = await once(child, "close");
  if (code !== 0 || (ready && !readyAt)) throw new Error(`${args.join(" ")} failed.`);
  return (readyAt ?? performance.now()) - began;
}

async function median(measure: () => Promise<number>): Promise<number> {
  const times: number[] = [];
  for (let run = 0; run < runs; run++) times.push(await measure());
  return times.sort((a, b) => a - b)[Math.floor(runs / 2)] ?? Number.NaN;
}

try {
  const chat = (): Promise<number> => time([CLI, "chat"], "/context");
  const empty = await median(() => time(["-e", ""]));
  const results = {
    "empty Node process": empty,
    "--help": await median(() => time([CLI, "--help"])),
    "chat, first start (one run)": await chat(),
    "chat, warm start": await median(chat),
  };
  console.log("| | ms | times the empty process |\n|---|---|---|");
  for (const [name, ms] of Object.entries(results))
    console.log(`| ${name} | ${ms.toFixed(0)} | ${(ms / empty).toFixed(1)} |`);
} finally {
  await rm(cwd, { recursive: true });
}
