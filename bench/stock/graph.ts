import type { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessage, type BaseMessage, RemoveMessage, SystemMessage, ToolMessage } from "@langchain/core/messages";
import type { StructuredToolInterface } from "@langchain/core/tools";
import { END, interrupt, MessagesValue, START, StateGraph, StateSchema } from "@langchain/langgraph";
import type { PostgresSaver } from "@langchain/langgraph-checkpoint-postgres";
import { z } from "zod";

interface Decision {
  type: "approve" | "edit" | "reject";
  editedAction?: { args: Record<string, unknown> };
}

export interface StockParts {
  model: BaseChatModel;
  tools: StructuredToolInterface[];
  saver: PostgresSaver;
  maxTokens: number;
}

const State = new StateSchema({ messages: MessagesValue, summary: z.string().default("") });

const tokensOf = (messages: BaseMessage[]): number => messages.reduce((sum, { text }) => sum + text.length / 4, 0);

function callsOf(messages: BaseMessage[]): NonNullable<AIMessage["tool_calls"]> {
  const last = messages.at(-1);
  return (AIMessage.isInstance(last) && last.tool_calls) || [];
}

/** The five-node graph that LangGraph's guides lead to, on a stock `PostgresSaver`: what the benchmarks compare with. */
export function stockGraph({ model, tools, saver, maxTokens }: StockParts) {
  const agent = model.bindTools?.(tools) ?? model;
  const overBudget = (messages: BaseMessage[]): boolean => tokensOf(messages) > maxTokens;
  /** About the oldest 70%, ending before a user message. */
  const oldest = (messages: BaseMessage[]): BaseMessage[] =>
    messages.slice(
      0,
      messages.findLastIndex(({ type }, index) => type === "human" && index <= messages.length * 0.7),
    );

  return new StateGraph(State)
    .addNode("summarize", async ({ messages, summary }) => {
      if (!overBudget(messages)) return {};
      const reply = await model.invoke([new SystemMessage(`Extend this summary: ${summary}`), ...oldest(messages)]);
      return { summary: reply.text };
    })
    .addNode("trim", ({ messages }) =>
      overBudget(messages) ? { messages: oldest(messages).map(({ id = "" }) => new RemoveMessage({ id })) } : {},
    )
    .addNode("propose", async ({ messages, summary }) => {
      const { content, tool_calls } = await agent.invoke([
        new SystemMessage(`You are a careful assistant. ${summary}`),
        ...messages,
      ]);
      // The scripted server repeats one id, which a good server wouldn't, and this graph shouldn't suffer for it.
      return { messages: [new AIMessage({ content, tool_calls })] };
    })
    .addNode("human_review", ({ messages }) => {
      const calls = callsOf(messages);
      const { decisions } = interrupt<object, { decisions: Decision[] }>({ actionRequests: calls });
      if (decisions.some(({ type }) => type === "reject")) {
        return { messages: calls.map(({ id = "" }) => new ToolMessage({ tool_call_id: id, content: "Rejected." })) };
      }
      const tool_calls = calls.map((call, index) => ({
        ...call,
        args: decisions[index]?.editedAction?.args ?? call.args,
      }));
      return { messages: [new AIMessage({ id: messages.at(-1)?.id, content: "", tool_calls })] };
    })
    .addNode("execute", async ({ messages }) => ({
      messages: await Promise.all(
        callsOf(messages).map((call) =>
          tools.find(({ name }) => name === call.name)?.invoke({ ...call, type: "tool_call" }),
        ),
      ),
    }))
    .addEdge(START, "summarize")
    .addEdge("summarize", "trim")
    .addEdge("trim", "propose")
    .addConditionalEdges("propose", ({ messages }) => (callsOf(messages).length > 0 ? "human_review" : END))
    .addConditionalEdges("human_review", ({ messages }) => (callsOf(messages).length > 0 ? "execute" : "propose"))
    .addEdge("execute", "propose")
    .compile({ checkpointer: saver });
}
