import { afterEach, expect, test, vi } from "vitest";
import { reportFailure } from "../../src/cli/failure.js";
import { createProgram } from "../../src/cli/program.js";
import { OutcomeUnknownError } from "../../src/index.js";
import { enqueue } from "../../src/jobs/request.js";
import { JOBS } from "../../src/jobs/store.js";
import { APPROVE, refunds, refundTool, thread, useGate } from "../support/gate.js";
import { temporaryFolder } from "./support.js";

const world = useGate();
const home = process.cwd();
afterEach(() => {
  process.chdir(home);
  vi.unstubAllEnvs();
});

/** The command in this process, which spares each call the second that loading the library takes. */
async function run(...args) {
  process.chdir(temporaryFolder());
  for (const name of Object.keys(process.env)) if (/^(OPENAI|RECALLGATE|SMTP)_/.test(name)) vi.stubEnv(name, undefined);
  for (const [name, value] of Object.entries(world.database.env)) vi.stubEnv(name, value);
  const seen = { code: 0, stdout: "", stderr: "" };
  const spies = ["stdout", "stderr"].map((name) =>
    vi.spyOn(process[name], "write").mockImplementation((text) => {
      seen[name] += text;
      return true;
    }),
  );
  try {
    await (await createProgram()).parseAsync(args, { from: "user" });
  } catch (error) {
    seen.code = reportFailure(error);
  }
  for (const spy of spies) spy.mockRestore();
  return seen;
}

const json = async (...args) => JSON.parse((await run(...args, "--json")).stdout);

test("threads are listed and shown, to no other user than the one named", async () => {
  world.server.script(["Hello \x1b[2J."]);
  const chat = thread(await world.open());
  await chat.send("Good morning");
  expect((await run("threads", "list")).stdout).toMatch(new RegExp(`${chat.id} +${chat.userId} +idle +2 `));
  expect(await json("threads", "list", "--user", "nobody")).toEqual([]);
  expect((await run("threads", "show", chat.id)).stdout).toMatch(/Good morning.*Hello \\u\{001B\}/s);
  expect(await json("threads", "show", "--thread", chat.id, "--limit", "1")).toMatchObject([{ role: "assistant" }]);
  expect(await run("threads", "show", chat.id, "--user", "nobody")).toMatchObject({ code: 3, stdout: "" });
  expect((await run("threads", "show")).code).toBe(2);
});

test("a failed job is listed, retried and drained", async () => {
  await enqueue(world.db, [{ name: "db.vacuum", payload: {} }]);
  const [{ id }] = await world.db.query(
    `UPDATE ${JOBS} SET attempts = max_attempts WHERE id = (SELECT max(id) FROM ${JOBS}) RETURNING id::text`,
  );
  expect((await run("jobs", "list", "--state", "failed")).stdout).toMatch(new RegExp(`${id} +db.vacuum +failed`));
  expect((await run("jobs", "retry", "none")).code).toBe(3);
  expect(await json("jobs", "retry", id)).toEqual({ retried: [id] });
  expect(await json("jobs", "drain")).toMatchObject({ running: 0, failed: 0 });
  expect((await json("jobs", "list")).map((job) => job.id)).not.toContain(id);
});

test("migrate says which database is up to date, and refuses one of a newer release", async () => {
  expect(await json("migrate")).toEqual({ database: world.db.description, pgvector: world.db.hasVector });
  await world.db.query("INSERT INTO recallgate.migrations (id, name) VALUES (9999, '9999_later.sql')");
  const refused = await run("migrate");
  await world.db.query("DELETE FROM recallgate.migrations WHERE id = 9999");
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining("newer release") });
});

test("a grant is listed, and once it is revoked its tool needs review again", async () => {
  world.server.script([refunds(1), "One.", refunds(2)]);
  const chat = thread(await world.open({ tools: [refundTool().refund] }));
  await chat.send("Refund");
  await chat.resume({ decisions: [{ type: "approve", always: true }] });
  const [{ id }] = await json("actions", "grants", "--thread", chat.id);
  expect((await run("actions", "grants")).stdout).toContain(`${id}  refund`);
  expect((await run("actions", "revoke", id)).code).toBe(0);
  expect((await run("actions", "revoke", id)).code).toBe(3);
  await chat.send("Again");
  expect(await chat.actions("pending")).toHaveLength(1);
});

test("an unknown outcome is settled once, and nothing runs", async () => {
  const { refund, effects } = refundTool({ run: () => Promise.reject(new OutcomeUnknownError("The line dropped.")) });
  world.server.script([refunds(1), "Unsure."]);
  const chat = thread(await world.open({ tools: [refund] }));
  await chat.send("Refund");
  await chat.resume(APPROVE);
  const [{ id }] = await chat.actions("unknown");
  expect((await run("actions", "settle", id, "maybe")).code).toBe(2);
  expect((await run("actions", "settle", id, "succeeded")).stdout).toBe("refund: recorded as succeeded.\n");
  expect((await run("actions", "settle", id, "failed")).code).toBe(5);
  expect(await chat.actions("succeeded")).toHaveLength(1);
  expect(effects).toHaveLength(1);
});
