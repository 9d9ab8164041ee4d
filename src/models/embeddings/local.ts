import { existsSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { setImmediate } from "node:timers/promises";
import type { Embedder, LocalModelOptions } from "./embedder.js";
import { importTransformers, lazily, loadOptions, locate } from "./transformers.js";

export const DEFAULT_LOCAL_EMBEDDINGS = "Xenova/all-MiniLM-L6-v2";

/** What the two best-known families expect that differs from plain mean pooling, as their model cards say. */
function conventions(name: string): { query: string; passage: string; pooling: "mean" | "cls" } {
  if (/\be5-/i.test(name)) return { query: "query: ", passage: "passage: ", pooling: "mean" };
  return { query: "", passage: "", pooling: /\bbge-/i.test(name) ? "cls" : "mean" };
}

/** An ONNX model run by Transformers.js, by its name on the Hugging Face hub or from a folder. */
export function localEmbedder(name: string, local: LocalModelOptions): Embedder {
  const { query, passage, pooling } = conventions(name);
  const extractor = lazily(name, async () => {
    const { pipeline } = await importTransformers();
    const model = locate(name);
    // Conversions made for Transformers.js all have 8-bit weights, a quarter of the size. Others may not.
    const quantized = isAbsolute(model)
      ? existsSync(join(model, "onnx", "model_quantized.onnx"))
      : /^(?:Xenova|onnx-community)\//.test(model);
    return pipeline("feature-extraction", model, { ...loadOptions(model, local), dtype: quantized ? "q8" : "fp32" });
  });

  async function embed(text: string): Promise<number[]> {
    const extract = await extractor();
    return Array.from((await extract([text], { pooling, normalize: true })).data);
  }

  return {
    description: `local:${name}`,
    local,
    embedQuery: (text) => embed(query + text),
    // One at a time: a batch is padded to its longest text, and would hold up the event loop for all of it.
    async embedDocuments(texts, signal) {
      const vectors: number[][] = [];
      for (const text of texts) {
        await setImmediate(undefined, { signal });
        vectors.push(await embed(passage + text));
      }
      return vectors;
    },
  };
}
