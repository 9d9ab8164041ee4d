import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { CLI } from "../support/built.js";
import { useGate } from "../support/gate.js";
import { start, terminal } from "./support.js";

const world = useGate();
const until = (check) => vi.waitFor(check, { timeout: 60_000, interval: 50 });
const hasScript = spawnSync("script", ["--version"]).stdout?.includes("util-linux");

test("the main job: tell it, ask for a file, quit mid-review, approve, and ask what it was told", async () => {
  const { run, cwd, user } = terminal(world.database.env);
  const file = join(cwd, "workspace/notes.txt");
  const lines = "\uFEFFMy sister Ada lives in Lisbon.\r\n\r\nWrite hello to notes.txt\r\nyes\r\n";
  const first = await run(["chat"], Buffer.from(lines, "utf16le"));
  expect(first.stderr).toMatch(/offline model.*Line 4 and those after it were not sent/s);
  expect(first.code).toBe(5);
  expect(first.stdout).toContain("+hello");
  expect(existsSync(file)).toBe(false);

  const [, command] = /^ {2}recallgate (actions approve .*)$/m.exec(first.stdout);
  expect(await run(["chat"])).toMatchObject({ code: 0, stdout: expect.stringContaining(command) });
  expect(await run(command.split(" "))).toMatchObject({ code: 0, stdout: expect.stringContaining("succeeded") });
  expect(readFileSync(file, "utf8")).toBe("hello");

  const again = await run(["chat"], "/new\nWhere does Ada live?\n/context");
  expect(again.stdout).toMatch(/Lisbon.*Recalled, best first.*Lisbon/s);
  expect(await (await world.open()).threads.list({ userId: user })).toHaveLength(2);
});

test("a model that .env names is used, its escapes stay text, and Ctrl-C frees the thread", async () => {
  const { launch, cwd, user } = terminal(world.database.env);
  writeFileSync(join(cwd, ".env"), `export OPENAI_BASE_URL="${world.server.url}"\n`);
  world.server.script(["Red \x1b[31malert\u202E", { fault: "hang" }]);
  const { child, done } = launch(["chat"]);
  child.stdin.write("one\ntwo\n");
  await until(() => expect(world.server.requests).toHaveLength(2));
  child.kill("SIGINT");
  expect(await done).toMatchObject({ code: 130, stdout: "agent › Red \\u{001B}[31malert\\u{202E}\n" });
  expect(await (await world.open()).threads.list({ userId: user })).toMatchObject([{ status: "idle", messages: 3 }]);
});

test.runIf(hasScript)("at a real terminal, typing ahead approves nothing, and a paste is one message", async () => {
  const { cwd, env, user } = terminal({ ...world.database.env, NO_COLOR: "1" });
  const command = `"${process.execPath}" "${CLI}" chat`;
  const { child, seen, done } = start("script", ["-qec", command, "/dev/null"], { cwd, env });
  const gate = await world.open();
  await until(() => expect(seen.stdout).toContain("you ›"));
  child.stdin.write("\x1b[200~Write a.txt: one\rtwo\x1b[201~\ry\r");
  await until(() => expect(seen.stdout).toContain("decide ›"));
  expect(await gate.actions.list({ userId: user })).toMatchObject([{ status: "pending" }]);

  child.stdin.write("a\r");
  await until(() => expect(seen.stdout).toMatch(/Wrote 7 bytes.*you ›/s));
  expect(readFileSync(join(cwd, "workspace/a.txt"), "utf8")).toBe("one\ntwo");
  child.stdin.write("\x03");
  expect((await done).code).toBe(0);
});
