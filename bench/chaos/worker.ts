// One worker process: a graph behind an IPC channel, with a refund tool that records its effects in a file.
import { appendFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { BaseMessage } from "@langchain/core/messages";
import { tool } from "@langchain/core/tools";
import { Command, type StateSnapshot } from "@langchain/langgraph";
import { PostgresSaver } from "@langchain/langgraph-checkpoint-postgres";
import { ChatOpenAI } from "@langchain/openai";
import { z } from "zod";
import { openRecallgate } from "../../src/index.js";
import { stockGraph } from "../stock/graph.js";
import type { Answer, Call, ThreadView, WorkerSettings } from "./fleet.js";

const { system, databaseUrl, modelUrl, effectsFile }: WorkerSettings = JSON.parse(process.argv[2] ?? "");

const refund = tool(
  async (args) => {
    // The waits stand for a call to a payment service, so that kills land on both sides of the effect.
    await sleep(20);
    appendFileSync(effectsFile, `${JSON.stringify(args)}\n`);
    await sleep(20);
    return "refunded";
  },
  { name: "refund", description: "Refunds an order.", schema: z.object({ order: z.string(), amount: z.number() }) },
);
const model = new ChatOpenAI({ model: "scripted", apiKey: "none", configuration: { baseURL: modelUrl } });

interface Graph {
  invoke(input: unknown, config: object): Promise<unknown>;
  getState(config: object): Promise<StateSnapshot>;
}

async function open(): Promise<Graph> {
  if (system === "stock") {
    return stockGraph({ model, tools: [refund], saver: PostgresSaver.fromConnString(databaseUrl), maxTokens: 4000 });
  }
  // Short leases only make recovery quick. No promise depends on them.
  const recovery = { threads: { leaseMs: 2000 }, jobs: { leaseMs: 4000, pollMs: 200 } };
  return (
    await openRecallgate({ database: databaseUrl, model, tools: [refund], env: {}, logger: "silent", ...recovery })
  ).graph;
}

const graph = await open();

async function serve({ threadId, request }: Call): Promise<ThreadView | undefined> {
  const config = { configurable: { thread_id: threadId } };
  if ("message" in request) return void (await graph.invoke({ messages: [request.message] }, config));
  if ("resume" in request) return void (await graph.invoke(new Command(request), config));
  const { values, tasks } = await graph.getState(config);
  const [pause] = tasks.flatMap(({ interrupts }) => interrupts);
  return {
    messages: (values.messages ?? []).map(({ id, text }: BaseMessage) => ({ id, text })),
    pause: pause && { id: pause.id ?? "", ...pause.value.actionRequests[0].args },
  };
}

process.on("message", (call: Call) => {
  const answer = (fields: Omit<Answer, "id">): unknown => process.send?.({ id: call.id, ...fields });
  serve(call).then(
    (view) => answer({ view }),
    (error) => answer({ error: error.code ?? "failed" }),
  );
});
process.send?.("ready");
