import { describe, expect, it } from "vitest";
import { APPROVE, lastText, refundTool, requestsOf, thread, useGate } from "../support/gate.js";
import { call } from "./everything.js";
import { findEverywhere, marker } from "./scan.js";

const world = useGate();
const texts = (messages) => messages.map(({ content }) => content);
const stateOf = (gate, chat) => gate.graph.getState(chat.config);

describe("forgetting a message", () => {
  it("takes it from every table, and the thread shows the rest at once without a model call", async () => {
    const gate = await world.open();
    const [chat, secret] = [thread(gate), marker()];
    world.server.script(["Hello.", `Noted, ${secret}.`, "Goodbye."]);
    for (const text of ["Hi", `My code is ${secret}`, "Bye"]) await chat.send(text);
    const { id } = (await chat.transcript())[2];
    await world.db.query("ANALYZE recallgate.messages");

    const receipt = await chat.memory.forgetMessage(chat.id, id);

    expect(receipt).toMatchObject({ messages: 1, checkpoints: 3, threads: 0 });
    expect(await findEverywhere(world.db, secret)).toEqual([]);
    expect(await world.db.query("SELECT attname FROM pg_stats s WHERE s::text ILIKE $1", [`%${secret}%`])).toEqual([]);
    const rest = ["Hi", "Hello.", "Noted, [erased].", "Bye", "Goodbye."];
    expect(texts(await chat.transcript())).toEqual(rest);
    expect(texts((await stateOf(gate, chat)).values.messages)).toEqual(rest);
    expect(world.server.requests).toHaveLength(3);
    await expect(chat.memory.forgetMessage(chat.id, id)).rejects.toMatchObject({ code: "not_found" });
  });

  it("drops a summary that covers it, and keeps one that ends before it", async () => {
    const gate = await world.open({ window: { maxTokens: 700 }, builtInTools: false });
    const [chat, secret] = [thread(gate), marker()];
    world.server.script((request) => (JSON.stringify(request).includes(secret) ? `About ${secret}.` : "Fine."));
    const filler = Array.from({ length: 60 }, (_, n) => ({ role: "user", content: `Some talk of the weather, ${n}` }));
    await chat.memory.addMessages(chat.id, [{ id: "s", role: "user", content: `Code ${secret}` }, ...filler]);
    await chat.send("Go on");
    const [question, reply] = (await chat.transcript()).slice(-2);
    expect((await chat.memory.summary(chat.id)).text).toContain(secret);

    for (const { id } of [reply, question]) expect((await chat.memory.forgetMessage(chat.id, id)).summaries).toBe(0);
    expect((await chat.memory.forgetMessage(chat.id, "s")).summaries).toBe(1);

    expect(lastText(await chat.send("And now?"))).toBe("Fine.");
    expect(await chat.memory.summary(chat.id)).toBeDefined();
    expect(await findEverywhere(world.db, secret)).toEqual([]);
  });

  it("cancels the pending action that it asked for, and the trail keeps that without the content", async () => {
    const { refund, effects } = refundTool();
    const gate = await world.open({ tools: [refund] });
    const [chat, secret] = [thread(gate), marker()];
    world.server.script([call("refund", { order: secret, amount: 5 }), "Hello."]);
    const [{ actionId }] = requestsOf(await chat.send(`Refund ${secret}`));

    const receipt = await chat.memory.forgetMessage(chat.id, (await chat.transcript())[0].id);

    expect(receipt).toMatchObject({ messages: 2, actions: 1 });
    expect(await findEverywhere(world.db, secret)).toEqual([]);
    await expect(gate.actions.decide(actionId, { type: "approve" })).rejects.toMatchObject({
      code: "action_not_found",
    });
    const trail = await gate.actions.audit({ actionId });
    expect(trail.map(({ event, status }) => `${event} ${status}`)).toEqual(["proposed pending", "erased cancelled"]);
    expect(lastText(await chat.send("Hi"))).toBe("Hello.");
    expect(effects).toEqual([]);
  });

  it("leaves a later review paused and resumable", async () => {
    const { refund, effects } = refundTool();
    const gate = await world.open({ tools: [refund] });
    const [chat, secret] = [thread(gate), marker()];
    world.server.script(["Noted.", call("refund", { order: "7", amount: 5 }), "Done."]);
    await chat.send(secret);
    await chat.send("Refund order 7");

    await chat.memory.forgetMessage(chat.id, (await chat.transcript())[0].id);

    expect((await stateOf(gate, chat)).tasks[0].interrupts).toHaveLength(1);
    expect(lastText(await chat.resume(APPROVE))).toBe("Done.");
    expect(effects).toHaveLength(1);
    expect(await findEverywhere(world.db, secret)).toEqual([]);
  });

  it("that is a tool's result takes the ledger's copy too, and no other message", async () => {
    const secret = marker();
    const gate = await world.open({ tools: [refundTool({ run: () => secret }).refund], policy: { refund: "allow" } });
    const chat = thread(gate);
    world.server.script([call("refund", { order: "7", amount: 5 }), "Done.", "Still here."]);
    await chat.send("Refund order 7");
    await gate.jobs.drain();

    expect(await chat.memory.forgetMessage(chat.id, (await chat.transcript())[2].id)).toMatchObject({ messages: 1 });

    expect(await findEverywhere(world.db, secret)).toEqual([]);
    expect(await chat.actions("succeeded")).toHaveLength(1);
    expect(lastText(await chat.send("Hello?"))).toBe("Still here.");
  });

  it("reaches a reply that the cache repeated", async () => {
    const gate = await world.open({ memory: { cache: true } });
    const [chat, secret] = [thread(gate), marker()];
    await chat.memory.addMessages(chat.id, [{ id: "s", role: "user", content: `The gate code is ${secret}` }]);
    world.server.script([`The gate code is ${secret}.`]);
    for (const _ of [1, 2]) await thread(gate, { userId: chat.userId }).send("What is the gate code?");

    expect(await chat.memory.forgetMessage(chat.id, "s")).toMatchObject({ quotations: 2 });
    expect([world.server.requests.length, await findEverywhere(world.db, secret)]).toEqual([1, []]);
  });

  it("while a turn is running stops that turn from writing it back", async () => {
    const gate = await world.open();
    const [chat, secret] = [thread(gate), marker()];
    await chat.memory.addMessages(chat.id, [{ id: "s", role: "user", content: secret }]);
    const forgetsMeanwhile = async () => {
      await chat.memory.forgetMessage(chat.id, "s");
      return `You said ${secret}`;
    };
    world.server.script([forgetsMeanwhile, "Nothing."]);

    await expect(chat.send("What did I say?")).rejects.toMatchObject({ code: "lease_lost" });

    expect(await findEverywhere(world.db, secret)).toEqual([]);
    expect(texts((await gate.graph.invoke(null, chat.config)).messages)).toEqual(["What did I say?", "Nothing."]);
  });
});

describe.each([
  ["forgetting a message", (chat, id) => chat.memory.forgetMessage(chat.id, id)],
  ["deleting a thread", (chat) => chat.memory.deleteThread(chat.id)],
])("%s", (_, erase) => {
  async function quotedElsewhere(gate) {
    const [first, secret] = [thread(gate), marker()];
    const second = thread(gate, { userId: first.userId });
    await first.memory.blocks.set("profile", "Likes tea");
    world.server.script([call("edit_block", { label: "profile", text: `Locker ${secret}` }), "Saved."]);
    await first.send(`My locker code is ${secret}.`);
    const { id } = (await first.transcript())[0];
    world.server.script([
      call("search_memory", { query: "locker code" }),
      call("read_message", { id, thread: first.id }),
      `You said “My locker code is ${secret}”, on Monday.`,
    ]);
    await second.send("What is my locker code?");
    return { first, second, secret, id };
  }

  it("reaches notes, search results and replies that repeat it, and leaves their other words", async () => {
    const gate = await world.open();
    const { first, second, secret, id } = await quotedElsewhere(gate);

    expect(await erase(first, id)).toMatchObject({ quotations: 3, blocks: 1, actions: 1 });

    expect(await findEverywhere(world.db, secret)).toEqual([]);
    expect((await first.memory.blocks.get("profile")).value).toBe("Likes tea");
    expect(lastText((await stateOf(gate, second)).values)).toBe("You said “[erased]”, on Monday.");
  });

  it("reaches a reply that put a code from it in other words, whoever had said it", async () => {
    const gate = await world.open();
    const [first, secret] = [thread(gate), marker()];
    const second = thread(gate, { userId: first.userId });
    await first.memory.addMessages(first.id, [{ id: "s", role: "assistant", content: `Your locker is ${secret}` }]);
    world.server.script([`Try ${secret.toLowerCase()}, on floor 2.`]);
    await second.send("Which locker?");

    expect(await erase(first, "s")).toMatchObject({ quotations: 1 });

    expect(await findEverywhere(world.db, secret)).toEqual([]);
    expect(texts(await second.transcript())).toEqual(["Which locker?", "Try [erased], on floor 2."]);
  });

  it("lets a turn in the quoting thread finish, and cleans that thread right after", async () => {
    const gate = await world.open();
    const { first, second, secret, id } = await quotedElsewhere(gate);
    world.server.script([() => erase(first, id).then(() => "Gone.")]);

    expect(lastText(await second.send("Forget it"))).toBe("Gone.");
    await gate.jobs.drain();

    expect(await findEverywhere(world.db, secret)).toEqual([]);
  });
});
