import { AIMessage, RemoveMessage } from "@langchain/core/messages";
import { Annotation, MessagesAnnotation, MessagesDeltaValue, StateGraph, StateSchema } from "@langchain/langgraph";
import { PostgresSaver } from "@langchain/langgraph-checkpoint-postgres";
import { describe, expect, it } from "vitest";
import { importCheckpoints } from "../../src/transfer/checkpoints.js";
import { lastText, useGate } from "../support/gate.js";

const world = useGate();
const texts = (messages) => messages.map(({ content }) => content);

/** A stock graph that echoes, and trims its first message when told to. Returns a way to talk to it. */
async function stockAgent(schema, state = MessagesAnnotation) {
  const checkpointer = new PostgresSaver(world.db.pool, undefined, { schema });
  await checkpointer.setup();
  const reply = ({ messages }) => {
    const trim = messages.at(-1).content === "Trim" ? [new RemoveMessage({ id: messages[0].id })] : [];
    return { messages: [...trim, new AIMessage(`Re: ${messages.at(-1).content}`)] };
  };
  const graph = new StateGraph(state).addNode("reply", reply).addEdge("__start__", "reply").compile({ checkpointer });
  return (thread_id, content, more = {}) =>
    graph.invoke({ messages: [{ role: "user", content }], ...more }, { configurable: { thread_id } });
}

describe("threads of a stock PostgresSaver", () => {
  it("keep their ids and times, go on at once, and are topped up by a second import", async () => {
    const [gate, say] = [await world.open(), await stockAgent("public")];
    await say("old-1", "One");
    const between = new Date();
    await say("old-1", "Two");
    await say("old-2", "Other");

    expect(await importCheckpoints(gate, world.db.pool)).toMatchObject({ messages: 6, threadIds: ["old-1", "old-2"] });
    await say("old-1", "Three");
    expect(await importCheckpoints(gate, world.db.pool)).toMatchObject({ messages: 2, duplicates: 6 });

    const transcript = await gate.memory({ privateThread: "old-1" }).transcript("old-1");
    expect(texts(transcript)).toEqual(["One", "Re: One", "Two", "Re: Two", "Three", "Re: Three"]);
    expect([transcript[0].createdAt < between, transcript[3].createdAt >= between]).toEqual([true, true]);
    world.server.script(["Welcome."]);
    expect(lastText(await gate.graph.invoke({ messages: "Hello" }, { configurable: { thread_id: "old-1" } }))).toBe(
      "Welcome.",
    );
    expect(JSON.stringify(world.server.requests)).not.toContain("Other");
  });

  it.each([
    ["plain", MessagesAnnotation],
    ["delta", new StateSchema({ messages: MessagesDeltaValue })],
  ])("in a %s channel leave out what the graph removed, unless asked", async (schema, state) => {
    const [gate, say] = [await world.open(), await stockAgent(schema, state)];
    for (const text of ["One", "Trim"]) await say(schema, text);
    const brought = async (userId, withRemoved) => {
      const { threadIds } = await importCheckpoints(gate, world.db.pool, { schema, userId, withRemoved });
      return texts(await gate.memory({ userId }).transcript(threadIds[0]));
    };
    expect(await brought("a", false)).toEqual(["Re: One", "Trim", "Re: Trim"]);
    expect(await brought("b", true)).toEqual(["One", "Re: One", "Trim", "Re: Trim"]);
  });

  it("go to the users that their state names", async () => {
    const gate = await world.open();
    const say = await stockAgent("owned", Annotation.Root({ ...MessagesAnnotation.spec, customer: Annotation() }));
    await say("t-maya", "Hi", { customer: "maya" });
    await say("t-sam", "Hi", { customer: "sam" });
    await say("t-nobody", "Hi");
    const { skipped } = await importCheckpoints(gate, world.db.pool, { schema: "owned", userFrom: "customer" });
    const threads = await gate.threads.list({ ids: ["t-maya", "t-sam", "t-nobody"] });
    expect(threads.map(({ id, userId }) => `${id} ${userId}`).sort()).toEqual(["t-maya maya", "t-sam sam"]);
    expect(skipped).toEqual([{ reason: "threads that name no user", count: 1, first: "thread t-nobody" }]);
  });

  it("that aren't where they are said to be give a named error", async () => {
    const gate = await world.open();
    await expect(importCheckpoints(gate, world.db.pool, { schema: "elsewhere" })).rejects.toThrow(/--schema/);
    await expect(importCheckpoints(gate, "old.sqlite")).rejects.toThrow(/isn't a Postgres URL/);
  });
});
