import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { onTestFinished } from "vitest";
import { built } from "../support/built.js";

export interface Child {
  process: ChildProcess;
  /** The next line that the script prints. */
  line(): Promise<string>;
  exited: Promise<number | null>;
  kill(): Promise<unknown>;
}

/** Runs `script` in a process of its own, with `open()`, `createQueue`, `logger` and `hang()` in scope. */
export function startChild(target: unknown, script: string): Child {
  const source = `
    import { openDatabase } from ${JSON.stringify(built("db/open.js"))};
    import { createQueue } from ${JSON.stringify(built("jobs/queue.js"))};
    const logger = { debug() {}, info() {}, warn() {}, error() {} };
    const open = (onProgress) => openDatabase(${JSON.stringify(target)}, { logger, onProgress });
    const hang = () => new Promise(() => setInterval(() => {}, 1000));
    ${script}`;
  // Optimizing the embedded Postgres takes longer than these scripts run.
  const child = spawn(process.execPath, ["--wasm-tiering-budget=200000000", "--input-type=module", "-e", source], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  const exited = once(child, "exit").then(([code]) => code);
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const kill = async () => {
    child.kill("SIGKILL");
    await exited;
  };
  onTestFinished(kill);
  return {
    process: child,
    exited,
    kill,
    async line() {
      const { done, value } = await lines.next();
      if (done) throw new Error(`The child ended with ${await exited}.`);
      return value;
    },
  };
}
