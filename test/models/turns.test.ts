import { Command } from "@langchain/langgraph";
import { describe, expect, it } from "vitest";
import { scriptedModel } from "../../src/testing/index.js";
import { APPROVE, lastText, refunds, refundTool, thread, useGate } from "../support/gate.js";

const world = useGate();
const refusal = (message) => ({ status: 400, body: { error: { message } } });

describe.each([false, true])("whole turns on ChatOpenAI, streamed: %s", (streamed) => {
  /** Opens a gate and returns a thread on it whose `run` also collects what the user's stream got. */
  async function start(options = {}, ids = {}) {
    const { refund, effects } = refundTool();
    const gate = await world.open({ tools: [refund], summaryModel: scriptedModel(() => "A summary."), ...options });
    const chat = thread(gate, ids);
    const chunks = [];
    async function run(input) {
      const value = typeof input === "string" ? { messages: [{ role: "user", content: input }] } : input;
      if (!streamed) return gate.graph.invoke(value, chat.config);
      for await (const [chunk] of await gate.graph.stream(value, { ...chat.config, streamMode: "messages" })) {
        chunks.push(chunk);
      }
      return (await gate.graph.getState(chat.config)).values;
    }
    return { ...chat, gate, effects, chunks, run, approve: () => run(new Command({ resume: APPROVE })) };
  }

  it.each(["", "call_0"])("calls that all have the id %j are decided one by one", async (id) => {
    const asking = (...amounts) => ({ toolCalls: refunds(...amounts).toolCalls.map((call) => ({ ...call, id })) });
    world.server.script([asking(1, 2), asking(3), "Done"]);
    const chat = await start();
    await chat.run("Refund them");
    await chat.run(new Command({ resume: { decisions: [{ type: "reject" }, { type: "approve" }] } }));
    expect(await chat.actions("pending")).toMatchObject([{ args: { amount: 3 } }]);
    expect(chat.effects.map(({ amount }) => amount)).toEqual([2]);
    await chat.approve();
    expect(chat.effects.map(({ amount }) => amount)).toEqual([2, 3]);
    expect(new Set((await chat.actions()).map((action) => action.id)).size).toBe(3);
  });

  it("cut arguments are never offered for approval, and the thread goes on", async () => {
    const cut = { toolCalls: [{ name: "refund", args: '{"order":"7","amount":12' }], finishReason: null };
    world.server.script([cut, cut, cut, "Hello"]);
    const chat = await start();
    expect(lastText(await chat.run("Refund 1200"))).toContain("complete JSON");
    expect(await chat.actions()).toEqual([]);
    expect(lastText(await chat.run("Hi"))).toBe("Hello");
  });

  it("there is one system message and no long id, with a correction and an imported history", async () => {
    world.server.script([refunds(-1), refunds(5), "Done"]);
    const chat = await start();
    await chat.memory.addMessages(chat.id, [
      { role: "system", content: "An old prompt" },
      { role: "user", content: "Hi", name: "Ana María" },
    ]);
    await chat.run("Refund 5");
    await chat.approve();
    world.server.assertDone();
    for (const { messages } of world.server.requests) {
      expect(messages.findLastIndex(({ role }) => role === "system")).toBe(0);
    }
    expect(world.server.requests[1].text).toMatch(/amount.*>0/);
    expect(world.server.requests[2].messages.at(-1).tool_call_id).toMatch(/^.{1,40}$/);
  });

  it("reasoning goes back after a restart", async () => {
    const fields = {
      reasoning_content: "Order 7 qualifies.",
      reasoning_details: [{ type: "reasoning.encrypted", data: "x", id: "call_0" }],
    };
    world.server.script([{ ...refunds(5), fields }, "Done"]);
    const before = await start();
    await before.run("Refund 5");
    await before.gate.close();
    await (await start({}, before)).approve();
    const sent = world.server.requests[1].messages.at(-2);
    expect(sent).toMatchObject({
      reasoning_content: fields.reasoning_content,
      reasoning_details: [{ id: sent.tool_calls[0].id }],
    });
  });

  it("thinking reaches no transcript, summary or later prompt", async () => {
    world.server.script(() => `<think>SECRET</think>${"Fine. ".repeat(150)}<think>SECRET`);
    const chat = await start({ summaryModel: undefined, builtInTools: false, window: { maxTokens: 900 } });
    for (let turn = 0; turn < 5; turn++) await chat.run(`Turn ${turn}`);
    expect(world.server.requests.at(-1).text).toContain("<summary>");
    expect(JSON.stringify([world.server.requests, chat.chunks, await chat.transcript()])).not.toContain("SECRET");
  });

  it("a prompt that the server finds too long is compacted and sent again", async () => {
    world.server.script((request) => (request.text.length > 6000 ? refusal("context length exceeded") : "Hello"));
    const chat = await start();
    const history = Array.from({ length: 20 }, (_, at) => ({
      role: at % 2 ? "assistant" : "user",
      content: "Some words. ".repeat(40),
    }));
    await chat.memory.addMessages(chat.id, history);
    expect(lastText(await chat.run("Hi"))).toBe("Hello");
    expect(world.server.requests).toHaveLength(2);
    expect(await chat.transcript()).toHaveLength(22);
  });

  it("a failed turn keeps its message, and a fallback answers the next", async () => {
    world.server.script(() => new Error("Down"));
    const chat = await start({ fallbackModels: [scriptedModel([new Error("Down too"), "Hello"])] });
    await expect(chat.run("One")).rejects.toMatchObject({ code: "model_failed" });
    await chat.run("Two");
    expect((await chat.transcript()).map(({ content }) => content)).toEqual(["One", "Two", "Hello"]);
  });

  it("each reply has its usage, and streams once as the thread holds it", async () => {
    const usage = { inputTokens: 900, outputTokens: 7 };
    world.server.script([
      { content: "On it now", ...refunds(5), usage },
      { content: "All done now", usage },
    ]);
    const chat = await start({ policy: { refund: "allow" } });
    const replies = (await chat.run("Refund 5")).messages.filter(({ type }) => type === "ai");
    expect(replies.map((reply) => reply.usage_metadata.total_tokens)).toEqual([907, 907]);
    if (!streamed) return;
    const pieces = chat.chunks.filter(({ type }) => type === "ai");
    expect(pieces.map(({ text }) => text).join("")).toBe("On it nowAll done now");
    expect([...new Set(pieces.map(({ id }) => id))]).toEqual(replies.map(({ id }) => id));
    expect(pieces.flatMap((piece) => piece.tool_calls)).toMatchObject([{ id: replies[0].tool_calls[0].id }]);
  });
});

it("with nothing configured, the offline model recalls, proposes and reports", async () => {
  const { refund, effects } = refundTool();
  const gate = await world.open({ model: undefined, tools: [refund] });
  const first = thread(gate);
  await first.send("Ticket 7421 belongs to Maya");
  const chat = thread(gate, { userId: first.userId });
  expect(lastText(await chat.send("Who owns 7421?"))).toContain("“Ticket 7421 belongs to Maya”");
  expect(lastText(await chat.send('/refund {"order":"7"}'))).toMatch(/didn't run.*amount/);
  await chat.send('/refund {"order":"7","amount":100}\n/refund {"order":"8","amount":1}');
  const editedAction = { name: "refund", args: { order: "7", amount: 40 } };
  const state = await chat.resume({
    decisions: [
      { type: "edit", editedAction },
      { type: "reject", message: "Too small" },
    ],
  });
  expect(lastText(state)).toMatch(/edited.*40.*Rejected.*Too small/s);
  expect(effects).toEqual([editedAction.args]);
});
