// Mastra's memory, in a process of its own: the last 60 messages, about a 4,000-token window, and no tools.
import { Agent } from "@mastra/core/agent";
import { Memory } from "@mastra/memory";
import { PostgresStore } from "@mastra/pg";
import pg from "pg";
import { sentences } from "../prose.js";
import { serve } from "../turns/contender.js";

const sentence = sentences(2);
let longestPrompt = 0;

const model = {
  specificationVersion: "v2",
  provider: "scripted",
  modelId: "scripted",
  supportedUrls: {},
  async doGenerate({ prompt }: { prompt: unknown[] }) {
    longestPrompt = Math.max(longestPrompt, prompt.length);
    const usage = { inputTokens: 0, outputTokens: 0, totalTokens: 0 };
    return {
      content: [{ type: "text" as const, text: sentence() }],
      finishReason: "stop" as const,
      usage,
      warnings: [],
    };
  },
  doStream: () => Promise.reject(new Error("The benchmark doesn't stream.")),
} as const;

await serve(pg.Client, async () => {
  const storage = new PostgresStore({ id: "bench", connectionString: process.argv[3] ?? "" });
  await storage.init();
  const memory = new Memory({ storage, options: { lastMessages: 60 } });
  const agent = new Agent({ id: "bench", name: "bench", instructions: "You are a careful assistant.", model, memory });
  return {
    turn: (text) => agent.generate(text, { memory: { thread: "long", resource: "bench" } }),
    close() {
      if (longestPrompt < 60) throw new Error("Mastra's memory never filled the prompt.");
      return storage.close();
    },
  };
});
