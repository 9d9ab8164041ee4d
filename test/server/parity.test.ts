import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Client } from "@langchain/langgraph-sdk";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { ROOT } from "../../scripts/checkout.mjs";
import { collect, say, useServer } from "../support/server.js";

/** The real `langgraphjs dev`, on the same graph, database and model. */
async function startDevServer(world) {
  const cwd = mkdtempSync(join(tmpdir(), "recallgate-parity-"));
  for (const name of ["graphs", "node_modules"]) symlinkSync(join(ROOT, name), join(cwd, name));
  cpSync(join(ROOT, "langgraph.json"), join(cwd, "langgraph.json"));
  writeFileSync(join(cwd, "recallgate.config.mjs"), "export default { jobs: { worker: false } };");
  const env = { PATH: process.env.PATH, LANGGRAPH_CLI_NO_ANALYTICS: "1", NO_COLOR: "1" };
  Object.assign(env, world.database.env, { OPENAI_BASE_URL: world.server.url });
  const args = ["dev", "--no-browser", "--no-reload", "--host", "127.0.0.1", "--port", "0"];
  const child = spawn(process.execPath, [join(ROOT, "node_modules/.bin/langgraphjs"), ...args], {
    cwd,
    env,
    detached: true,
  });
  onTestFinished(async () => {
    process.kill(-child.pid, "SIGKILL");
    await once(child, "close");
    rmSync(cwd, { recursive: true });
  });
  let log = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (log += text));
  const running = /Server running at (127\.0\.0\.1:\d+)/;
  await vi.waitFor(() => expect(log).toMatch(running), { timeout: 100_000, interval: 100 });
  return new Client({ apiUrl: `http://${running.exec(log)[1]}`, apiKey: null, callerOptions: { maxRetries: 0 } });
}

const pick = (value, ...keys) => Object.fromEntries(keys.map((key) => [key, value[key]]));
const stateOf = (state) => pick(state, "values", "next", "tasks", "checkpoint", "parent_checkpoint", "created_at");
const threadOf = (thread) => ({
  ...pick(thread, "thread_id", "status", "values", "interrupts", "created_at", "updated_at"),
  metadata: pick(thread.metadata, "topic", "graph_id"),
});

/** A conversation with a pause, and all that the SDK tells of it, with ids and times blanked. */
async function observe(sdk, model) {
  model.script([
    { content: "One moment.", toolCalls: [{ name: "ask_human", args: { question: "Which?" } }] },
    "The red one.",
  ]);
  const [assistant] = await sdk.assistants.search({ graphId: "agent" });
  const { thread_id: id } = await sdk.threads.create({ graphId: "agent", metadata: { topic: "hats" } });
  const streamMode = ["values", "updates", "messages-tuple"];
  const events = await collect(
    sdk.runs.stream(id, assistant.assistant_id, say("Pick", { streamMode, durability: "async" })),
  );
  await vi.waitFor(async () => expect((await sdk.threads.get(id)).status).toBe("interrupted"), 10_000);
  const seen = {
    assistant: pick(assistant, "graph_id", "name", "version", "config", "context", "metadata"),
    schemas: await sdk.assistants.getSchemas(assistant.assistant_id),
    events: events.map(({ event, data }) => [event, event === "messages" ? [data[0], data[1].langgraph_node] : data]),
    paused: stateOf(await sdk.threads.getState(id)),
    inbox: (await sdk.threads.search({ status: "interrupted", ids: [id] })).map(threadOf),
    history: (await sdk.threads.getHistory(id)).map(stateOf),
    resumed: await sdk.runs.wait(id, "agent", {
      command: { resume: { decisions: [{ type: "respond", message: "Red" }] } },
    }),
    runs: (await sdk.runs.list(id)).map((run) =>
      pick(run, "run_id", "thread_id", "status", "multitask_strategy", "created_at"),
    ),
    deleted: await sdk.threads.delete(id),
    missing: await sdk.threads.get(id).catch(({ status }) => status),
  };
  const blanked = JSON.stringify(seen)
    .replace(/[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}/g, "ID")
    .replace(/"[0-9a-z]{13}"/g, '"ID"')
    .replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, "TIME");
  return { ...JSON.parse(blanked), assistantId: assistant.assistant_id };
}

// The dev server is slow to start, and its answers don't depend on the database, so this runs in one of CI's two passes.
describe.runIf(process.env.TEST_DATABASE_URL)("beside langgraphjs dev", () => {
  const world = useServer();

  it("the SDK gets the same events, states, history, threads and runs", async () => {
    const theirs = await observe(await startDevServer(world), world.server);
    const ours = await observe((await (await world.serve()).as("admin")).sdk, world.server);
    expect(theirs.events.length).toBeGreaterThan(5);
    expect(ours).toEqual(theirs);
  }, 120_000);
});
