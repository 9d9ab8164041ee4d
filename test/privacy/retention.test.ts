import { describe, expect, it } from "vitest";
import { APPROVE, refunds, refundTool, thread, useGate } from "../support/gate.js";
import { everyFeature } from "./everything.js";
import { findEverywhere, marker } from "./scan.js";

const world = useGate();

/** Runs the hourly job as it would run `days` from now. */
async function enforceAfter(days, retention) {
  await world.db.query("DELETE FROM recallgate.recurring_jobs");
  const now = () => new Date(Date.now() + days * 86_400_000);
  await (await world.open({ retention, now, memory: { extraction: false } })).jobs.drain();
}

async function livesIn(gate, word) {
  const chat = thread(gate);
  await chat.memory.addMessages(chat.id, [{ role: "user", content: `I live in ${word}.` }]);
  await gate.jobs.drain();
  return chat;
}

describe("retention", () => {
  it("is off by default, and erases a thread with what came from it only once it is past the limit", async () => {
    const word = marker();
    const chat = await livesIn(await world.open(everyFeature()), word);
    await enforceAfter(9999, undefined);
    await enforceAfter(29, { threadDays: 30 });
    expect([(await chat.transcript()).length, (await chat.memory.list()).length]).toEqual([1, 1]);

    await enforceAfter(31, { threadDays: 30 });
    expect(await findEverywhere(world.db, word)).toEqual([]);
  });

  it("can let memories outlive their threads, until their own limit", async () => {
    const word = marker();
    const chat = await livesIn(await world.open(everyFeature()), word);
    const retention = { threadDays: 30, keepMemories: true, memoryDays: 365 };
    await enforceAfter(31, retention);
    expect([(await chat.transcript()).length, (await chat.memory.list()).length]).toEqual([0, 1]);

    await enforceAfter(366, retention);
    expect(await findEverywhere(world.db, word)).toEqual([]);
  });

  it("leaves a thread that is in the middle of a turn", async () => {
    const chat = thread(await world.open());
    world.server.script([() => enforceAfter(31, { threadDays: 30 }).then(() => "Still here.")]);
    await chat.send("Hi");
    expect(await chat.transcript()).toHaveLength(2);
  });

  it("deletes old audit entries, except those of an action that is still open", async () => {
    const gate = await world.open({ tools: [refundTool().refund] });
    const [done, open] = [thread(gate), thread(gate)];
    world.server.script([refunds(1), "Done.", refunds(2)]);
    await done.send("Refund");
    await done.resume(APPROVE);
    await open.send("Refund");

    await enforceAfter(89, { auditDays: 90 });
    expect(await gate.actions.audit()).toHaveLength(5);
    await enforceAfter(91, { auditDays: 90 });
    expect((await gate.actions.audit()).map(({ threadId }) => threadId)).toEqual([open.id]);
  });

  it("refuses a limit that would erase everything at once", async () => {
    await expect(world.open({ retention: { threadDays: 0 } })).rejects.toMatchObject({ code: "invalid_option" });
  });
});
