import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { CLI } from "../support/built.js";

export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), "recallgate-cli-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Starts a program with nothing of this process's environment but PATH. `done` has its exit code and output. */
export function start(program, args, { cwd, env }) {
  const child = spawn(program, args, { cwd, env: { PATH: process.env.PATH, ...env } });
  onTestFinished(() => void child.kill("SIGKILL"));
  const seen = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) child[name].setEncoding("utf8").on("data", (text) => (seen[name] += text));
  return { child, seen, done: once(child, "close").then(([code]) => ({ code, ...seen })) };
}

/** The real command, in an empty folder, as a user of its own. */
export function terminal(extra = {}) {
  const cwd = temporaryFolder();
  const user = `user-${crypto.randomUUID()}`;
  const env = { RECALLGATE_USER: user, ...extra };
  const launch = (args) => start(process.execPath, [CLI, ...args], { cwd, env });
  function run(args, input = "") {
    const { child, done } = launch(args);
    child.stdin.end(input);
    return done;
  }
  return { cwd, env, user, launch, run, json: async (args) => JSON.parse((await run([...args, "--json"])).stdout) };
}
