import { statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { terminal } from "../cli/support.js";
import { useGate } from "../support/gate.js";
import { chatGpt, zip } from "./samples.js";

const world = useGate();

it("the commands import a download, export it, erase it after asking, and bring it back", async () => {
  const { cwd, run, json, launch } = terminal(world.database.env);
  const memory = (await world.open()).memory({ userId: "maya" });
  writeFileSync(join(cwd, "chatgpt.zip"), zip({ "conversations.json": JSON.stringify(chatGpt()), "chat.html": "" }));

  const imported = await run(["import", "chatgpt.zip", "--user", "maya"]);
  expect(imported.stdout).toMatch(/^Imported 1 thread, 4 messages \(chatgpt\)\.\nSkipped 1: files other than/);
  expect(imported.stderr).toContain("Read 4 records");
  const [piped, saved, unanswered] = await Promise.all([
    run(["export", "--user", "maya"]),
    json(["export", "maya.jsonl.gz", "--user", "maya"]),
    launch(["erase", "--user", "maya"]).done,
  ]);
  expect([saved.records, statSync(join(cwd, saved.file)).mode & 0o777]).toEqual([6, 0o600]);
  expect(unanswered).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/Erase all .*"maya".*\n.*Nothing was erased/),
  });
  expect(await memory.transcript("c1")).toHaveLength(4);

  expect((await run(["erase", "--thread", "c1", "--message", "reply"], "y\n")).stdout).toBe("Erased 1 message.\n");
  expect(await json(["erase", "--user", "maya", "--yes"])).toMatchObject({ threads: 1, messages: 3 });
  expect((await run(["import", "-"], piped.stdout)).code).toBe(0);
  expect(await memory.transcript("c1")).toHaveLength(4);
}, 120_000);
