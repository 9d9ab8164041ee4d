// A deployment workflow that learns from its past runs: outcomes and reviewers' reasons become memories.
// The offline model takes `/tool {json}` as a request for that call, so this runs with no key.
import { tool } from "@langchain/core/tools";
import { Command } from "@langchain/langgraph";
import { type Decision, openRecallgate } from "recallgate";
import { z } from "zod";

const deploy = tool(
  async ({ service, migrateFirst }) => {
    if (!migrateFirst) throw new Error(`${service} failed its health check: the column "currency" is missing.`);
    return `${service} is live.`;
  },
  {
    name: "deploy",
    description: "Deploys a service to production.",
    schema: z.object({ service: z.string(), migrateFirst: z.boolean().default(false) }),
  },
);

const gate = await openRecallgate({ instructions: "You run deployments.", tools: [deploy] });
const userId = `pipeline-${crypto.randomUUID()}`;

/** Each run is a new thread, so all that it knows of earlier ones comes from memory. */
async function run(content: string, decision?: Decision): Promise<void> {
  const config = { configurable: { thread_id: crypto.randomUUID() }, context: { userId, reviewer: "on-call" } };
  let state = await gate.graph.invoke({ messages: [{ role: "user", content }] }, config);
  const evidence = state.__interrupt__?.[0]?.value?.actionRequests[0]?.evidence;
  console.log(`> ${content}`);
  for (const { kind, text } of evidence?.memories ?? []) if (kind !== "message") console.log(`  Recalled: ${text}`);
  if (decision) state = await gate.graph.invoke(new Command({ resume: decision }), config);
  console.log(state.messages.at(-1)?.text);
  // Episodes are written in the background. This only saves waiting for the worker.
  await gate.jobs.drain();
}

await run('/deploy {"service": "billing"}', { type: "approve" });
await run('/deploy {"service": "billing"}', { type: "reject", message: "Always migrate billing first." });
await run('/deploy {"service": "billing", "migrateFirst": true}', { type: "approve" });
await run("What happened last time we deployed billing?");
await gate.close();
