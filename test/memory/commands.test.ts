import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { inProcess } from "../cli/support.js";
import { useGate } from "../support/gate.js";

const world = useGate();

test("the memory commands add, edit, show, list and forget", async () => {
  const { run, json, cwd } = inProcess({ ...world.database.env, RECALLGATE_USER: "maya" });
  writeFileSync(join(cwd, "notes.md"), "# Office\nThe door code is at reception.");
  const first = await json(["memory", "add", "Lives in \u001b[2JOslo", "--topic", "home"]);
  const second = await json(["memory", "edit", first.id, "Lives in Lima"]);
  expect((await run(["memory", "add", "notes.md"])).stdout).toContain("1 passage (1 new, 0 removed)");
  expect(await run(["memory", "add", "nots.md"])).toMatchObject({ stderr: expect.stringContaining("can't be read") });
  expect((await run(["memory", "add", "notes.md", "--kind", "procedure"])).stderr).toContain("are for a text");
  const { stdout: history } = await run(["memory", "history", second.id]);
  expect(history).toMatch(/Oslo\n.*Lima/);
  expect(history).not.toContain("\u001b");
  expect((await run(["memory", "show", second.id])).stdout).toMatch(/^Lives in Lima\n.*topicKey +home/s);
  expect(await run(["memory", "forget", second.id])).toMatchObject({ code: 0 });
  expect(await json(["memory", "list", "--history"])).toMatchObject([{ kind: "document" }]);
});
