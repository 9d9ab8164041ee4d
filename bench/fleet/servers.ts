import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { CLI } from "../../test/support/built.js";

/** Where the commands run. The folder is empty, so that no `.env` is read. */
export interface Place {
  cwd: string;
  env: Record<string, string>;
}

export interface ServerProcess {
  url: string;
  isAlive(): boolean;
  /** Resolves to the exit code. */
  stop(signal: NodeJS.Signals): Promise<number | null>;
}

const CONFIG = fileURLToPath(new URL("./agent.ts", import.meta.url));

export async function createKey(place: Place, role: string): Promise<string> {
  const args = [CLI, "keys", "create", "--role", role, "--json"];
  return JSON.parse((await promisify(execFile)(process.execPath, args, place)).stdout).key;
}

/** `recallgate serve`, as a team would start it. */
export async function startServerProcess(place: Place, flags: string[]): Promise<ServerProcess> {
  const args = [CLI, "--config", CONFIG, "serve", "--port", "0", "--json", ...flags];
  const child = spawn(process.execPath, args, { ...place, stdio: ["ignore", "pipe", "inherit"] });
  const exited = once(child, "exit");
  for await (const line of createInterface({ input: child.stdout })) {
    return {
      url: JSON.parse(line).url,
      isAlive: () => child.exitCode === null && child.signalCode === null,
      async stop(signal) {
        child.kill(signal);
        return (await exited)[0];
      },
    };
  }
  throw new Error("A server ended before it was listening.");
}
