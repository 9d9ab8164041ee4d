import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { reportFailure } from "../../src/cli/failure.js";
import { createProgram } from "../../src/cli/program.js";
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

/** Like `terminal`, but in this process, which spares each command the loading of the library. One at a time. */
export function inProcess(env) {
  const cwd = temporaryFolder();
  async function run(args) {
    const home = process.cwd();
    process.chdir(cwd);
    const inherited = Object.keys(process.env).filter((name) => /^(OPENAI|RECALLGATE|SMTP|DATABASE)_/.test(name));
    for (const name of [...inherited, ...Object.keys(env)]) vi.stubEnv(name, env[name]);
    const seen = { code: 0, stdout: "", stderr: "" };
    const spies = ["stdout", "stderr"].map((name) =>
      vi.spyOn(process[name], "write").mockImplementation((text) => {
        seen[name] += text;
        return true;
      }),
    );
    try {
      await (await createProgram()).parseAsync(args, { from: "user" });
      seen.code = Number(process.exitCode ?? 0);
    } catch (error) {
      seen.code = reportFailure(error);
    }
    process.exitCode = undefined;
    for (const spy of spies) spy.mockRestore();
    vi.unstubAllEnvs();
    process.chdir(home);
    return seen;
  }
  return { cwd, run, json: async (args) => JSON.parse((await run([...args, "--json"])).stdout) };
}
