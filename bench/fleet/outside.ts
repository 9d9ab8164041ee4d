import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { type ChatRequest, type ServerAnswer, startScriptedServer } from "../../src/testing/index.js";

/** The world beyond the servers: a model, and a bank that pays whatever it is asked to, as often as it is asked. */
export interface Outside {
  env: Record<string, string>;
  /** One entry for each payment. */
  payments: string[];
  /** While a promise is set here, the model's answers wait for it. */
  hold?: Promise<unknown>;
  close(): Promise<void>;
}

export const replyTo = (turn: string): string => `Done with ${turn}.`;

/** Answers "Note TURN", and proposes a refund for "Refund TURN". A request without tools is background work. */
function answer({ messages, tools }: ChatRequest): ServerAnswer {
  const said = String(messages.findLast(({ role }) => role === "user")?.content);
  const [, verb, turn] = /(Note|Refund) (\S+)$/.exec(said) ?? [];
  if (!tools || turn === undefined) return "[]";
  const proposes = verb === "Refund" && messages.at(-1)?.role !== "tool";
  return proposes ? { toolCalls: [{ name: "refund", args: { order: turn } }] } : replyTo(turn);
}

export async function startOutside(delayMs: number): Promise<Outside> {
  const payments: string[] = [];
  const bank = createServer((request, response) => {
    text(request).then(
      async (order) => {
        // The money moves before the answer is sent, so a kill can fall between the two.
        if (order) payments.push(order);
        response.end(await sleep(delayMs, "Paid."));
      },
      () => response.destroy(),
    );
  });
  await once(bank.listen(0, "127.0.0.1"), "listening");
  const model = await startScriptedServer(async (request) => {
    model.requests.length = 0;
    await Promise.all([sleep(delayMs), outside.hold]);
    return answer(request);
  });
  const outside: Outside = {
    payments,
    env: {
      ...{ OPENAI_BASE_URL: model.url, OPENAI_API_KEY: "unused", RECALLGATE_MODEL: "scripted" },
      ...{ RECALLGATE_EMBEDDINGS: "none", FLEET_BANK_URL: `http://127.0.0.1:${(bank.address() as AddressInfo).port}` },
    },
    async close() {
      bank.close();
      bank.closeAllConnections();
      await model.close();
    },
  };
  return outside;
}
