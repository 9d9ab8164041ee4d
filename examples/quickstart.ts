import { tool } from "@langchain/core/tools";
import { Command } from "@langchain/langgraph";
import { openRecallgate } from "recallgate";
import { z } from "zod";

const refund = tool(async ({ order, amount }) => `Refunded ${amount} for order ${order}.`, {
  name: "refund",
  description: "Refunds an order.",
  schema: z.object({ order: z.string(), amount: z.number() }),
});

const gate = await openRecallgate({
  tools: [refund],
  policy: { refund: ({ args }) => (args.amount > 50 ? "review" : "allow") },
});

// The offline model turns this command into a call. A real model takes "Refund 80 for order 7".
const content = '/refund {"order": "7", "amount": 80}';
const config = { configurable: { thread_id: crypto.randomUUID() }, context: { userId: "maya" } };
const paused = await gate.graph.invoke({ messages: [{ role: "user", content }] }, config);
console.log(paused.__interrupt__?.[0]?.value?.actionRequests[0]?.args); // { order: '7', amount: 80 }

const done = await gate.graph.invoke(new Command({ resume: { decisions: [{ type: "approve" }] } }), config);
console.log(done.messages.at(-1)?.text);
await gate.close();
