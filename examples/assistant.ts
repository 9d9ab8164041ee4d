// A personal assistant over three months: it recalls across threads, and knows what held when.
// With a real model the facts would be extracted from the talk. Here they are stated, so that it runs with no key.
import { openRecallgate } from "recallgate";

let today = new Date("2026-03-02T09:00:00Z");
const gate = await openRecallgate({ instructions: "You are a personal assistant.", now: () => today });
const userId = `user-${crypto.randomUUID()}`;
const memory = gate.memory({ userId });

/** Each day's talk is a thread of its own. */
async function say(content: string): Promise<void> {
  const day = today.toISOString().slice(0, 10);
  const config = { configurable: { thread_id: `${userId}/${day}` }, context: { userId } };
  const { messages } = await gate.graph.invoke({ messages: [{ role: "user", content }] }, config);
  console.log(`${day} > ${content}\n${messages.at(-1)?.text}`);
}

await say("My sister Ada is allergic to peanuts.");
await memory.remember("Lives in Oslo", { topicKey: "home" });
const task = await memory.remember("Renew the passport", { kind: "task" });

today = new Date("2026-04-20T09:00:00Z");
const home = await memory.remember("Lives in Lima", { topicKey: "home" });
await memory.complete(task.id);

today = new Date("2026-06-01T09:00:00Z");
await say("What is Ada allergic to?");
for (const query of ["Where does she live?", "Where did she live in March?"]) {
  console.log(query, (await memory.search(query, { kinds: ["fact"] }))[0]?.text);
}
console.log(
  "History:",
  (await memory.history(home.id)).map(({ text }) => text),
);

console.log("Erased:", await memory.erase());
await gate.close();
