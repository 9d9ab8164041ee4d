import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { DEFAULT_LOCAL_EMBEDDINGS, localEmbedder } from "../../src/models/embeddings/local.js";
import { DEFAULT_RERANKER, localReranker } from "../../src/models/embeddings/reranker.js";
import { modelCacheDir } from "../../src/models/embeddings/transformers.js";
import { useGate } from "../support/gate.js";
import { user } from "./support.js";

describe.runIf(process.env.TEST_LOCAL_MODELS)("the local models", { timeout: 300_000 }, () => {
  const world = useGate();
  const cacheDir = modelCacheDir(process.env);

  it("find a message that shares no word with the question, and inject nothing for another subject", async () => {
    const env = { RECALLGATE_MODEL_CACHE: cacheDir };
    const maya = user(await world.open({ embeddings: "local", env, search: { timeoutMs: 60_000 } }));
    await maya.say("My kitten is named Miso", "The invoice is overdue", "We hiked in the Alps");
    await maya.embed();
    const [hit] = await maya.memory.search("What do I call my pet?");
    expect(hit).toMatchObject({
      text: "My kitten is named Miso",
      channels: { vector: { rank: 1 }, reranker: { rank: 1 } },
    });
    expect(await maya.recall("What do I call my pet?")).toMatchObject([{ text: "user: My kitten is named Miso" }]);
    expect(await maya.recall("Explain quicksort")).toEqual([]);
  });

  it("score a passage that answers above 0, and one on the same subject below", async () => {
    const passages = ["The Danube is 2,850 kilometres long.", "The Danube is a popular river for cruises."];
    const [answers, related] = await localReranker(DEFAULT_RERANKER, { cacheDir }).score(
      "How long is the Danube?",
      passages,
    );
    expect(answers).toBeGreaterThan(5);
    expect(related).toBeLessThan(0);
  });

  it("give the same vector from a folder as by name", async () => {
    const byName = await localEmbedder(DEFAULT_LOCAL_EMBEDDINGS, { cacheDir }).embedQuery("hello");
    expect(byName).toHaveLength(384);
    expect(await localEmbedder(join(cacheDir, DEFAULT_LOCAL_EMBEDDINGS), { cacheDir }).embedQuery("hello")).toEqual(
      byName,
    );
  });

  it("say so when a folder holds no model", async () => {
    await expect(localEmbedder("./no-such-model", { cacheDir }).embedQuery("hello")).rejects.toThrow(
      /holds no config.json/,
    );
  });
});
