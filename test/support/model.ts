import { AIMessage, HumanMessage, SystemMessage } from "@langchain/core/messages";
import { MessagesAnnotation, StateGraph } from "@langchain/langgraph";
import { createModelCaller } from "../../src/models/caller.js";

export function definition(name, properties = {}) {
  return {
    type: "function" as const,
    function: { name, description: name, parameters: { type: "object", properties } },
  };
}

export const refundTools = {
  definitions: [definition("refund", { amount: { type: "number" } }), definition("ping")],
  check: async (name, args) =>
    name === "refund" && typeof args.amount !== "number" ? "amount: expected number" : undefined,
};

/** A caller with no waits between retries, and the entries that it logs. */
export function callerOf(models, options = {}) {
  const logs = [];
  const log = (fields, message) => logs.push({ ...fields, message });
  const logger = { debug: log, info: log, warn: log, error: log };
  return { ...createModelCaller({ models: [models].flat(), options: { retryDelayMs: 0, ...options }, logger }), logs };
}

/** A graph of one node that uses the caller as the real `propose` node does. */
export function graphAround(caller, { tools = refundTools, tokens = 20, before = async () => {} } = {}) {
  const proposals = [];
  const graph = new StateGraph(MessagesAnnotation)
    .addNode("propose", async (state, config) => {
      await before();
      const buildPrompt = async (correction) => ({
        messages: [new SystemMessage(`Be brief. ${correction ?? ""}`), ...state.messages],
        tokens,
      });
      const proposal = await caller.propose({ buildPrompt, tools, config });
      proposals.push(proposal);
      return { messages: [replyOf(proposal)] };
    })
    .addEdge("__start__", "propose")
    .compile();
  return { graph, proposals };
}

export function replyOf({ id, content, calls, providerFields }) {
  return new AIMessage({ id, content, tool_calls: calls, additional_kwargs: providerFields });
}

/** Runs one step, streamed or not. Returns the proposal and the chunks that the user's stream got. */
export async function propose(caller, { streamed = false, messages = [new HumanMessage("Refund 12")], ...rest } = {}) {
  const { graph, proposals } = graphAround(caller, rest);
  const chunks = [];
  if (streamed) {
    for await (const [chunk] of await graph.stream({ messages }, { streamMode: "messages" })) chunks.push(chunk);
  } else await graph.invoke({ messages });
  return { ...proposals[0], chunks };
}
