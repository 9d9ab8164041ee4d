import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";

/** A file in which agents in other processes record their effects. */
export function effectsLog() {
  const folder = mkdtempSync(join(tmpdir(), "recallgate-effects-"));
  const file = join(folder, "effects.jsonl");
  writeFileSync(file, "");
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const read = () =>
    readFileSync(file, "utf8")
      .split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  return { file, read };
}

/** A gate in a process of its own. `call` gives "ok", an error's code, or the signal that killed the process. */
export async function startAgent(world, settings) {
  const env = { PATH: process.env.PATH, ...world.database.env, OPENAI_BASE_URL: world.server.url };
  const child = fork(join(import.meta.dirname, "agent-child.ts"), [JSON.stringify(settings)], {
    env,
    execArgv: ["--import", "tsx"],
  });
  const exited = once(child, "exit").then(([code, signal]) => signal ?? `exit ${code}`);
  const answer = () => Promise.race([once(child, "message").then(([message]) => message), exited]);
  const kill = () => child.kill("SIGKILL") && exited;
  onTestFinished(kill);
  const first = await answer();
  if (first !== "ready") throw new Error(`The agent didn't start: ${first}`);
  return { kill, call: (method, ...args) => child.send({ method, args }) && answer() };
}
