import { createHash } from "node:crypto";
import { appendFileSync, existsSync, mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { EmbeddingsInterface } from "@langchain/core/embeddings";
import { DEFAULT_LOCAL_EMBEDDINGS, localEmbedder } from "../../src/models/embeddings/local.js";
import { DEFAULT_RERANKER, localReranker, type Reranker } from "../../src/models/embeddings/reranker.js";
import { modelCacheDir } from "../../src/models/embeddings/transformers.js";

const DIMENSIONS = 384;
const HASH_BYTES = 16;

/** Remembers a function from a text to `width` numbers in a file of fixed-size records: a hash, then the numbers. */
function remembered(file: string, width: number) {
  const known = new Map<string, Float32Array>();
  const bytes = existsSync(file) ? readFileSync(file) : Buffer.alloc(0);
  const size = HASH_BYTES + width * 4;
  for (let at = 0; at + size <= bytes.length; at += size) {
    const values = new Float32Array(new Uint8Array(bytes.subarray(at + HASH_BYTES, at + size)).buffer);
    known.set(bytes.toString("hex", at, at + HASH_BYTES), values);
  }
  return async (text: string, compute: () => Promise<number[]>): Promise<number[]> => {
    const hash = createHash("md5").update(text).digest();
    let values = known.get(hash.toString("hex"));
    if (!values) {
      values = Float32Array.from(await compute());
      known.set(hash.toString("hex"), values);
      appendFileSync(file, Buffer.concat([hash, new Uint8Array(values.buffer)]));
    }
    return Array.from(values);
  };
}

async function inTurn<Result>(texts: string[], work: (text: string) => Promise<Result>): Promise<Result[]> {
  const results: Result[] = [];
  for (const text of texts) results.push(await work(text));
  return results;
}

/**
 * The default local models, with their answers kept in `folder`, so that a second run takes minutes and not hours.
 * A passage that `skip` names gets an all-zero vector, which Recallgate refuses: only keywords find it.
 */
export function cachedModels(
  folder: string,
  skip: (text: string) => boolean,
): { embeddings: EmbeddingsInterface; reranker: Reranker } {
  mkdirSync(folder, { recursive: true });
  const local = { cacheDir: modelCacheDir(process.env) };
  const [embedder, reranker] = [localEmbedder(DEFAULT_LOCAL_EMBEDDINGS, local), localReranker(DEFAULT_RERANKER, local)];
  const [vectorOf, scoreOf] = [remembered(join(folder, "vectors"), DIMENSIONS), remembered(join(folder, "scores"), 1)];
  // This model embeds queries and passages alike.
  const embedQuery = (text: string) => vectorOf(text, () => embedder.embedQuery(text));
  return {
    embeddings: {
      embedQuery,
      embedDocuments: (texts) =>
        inTurn(texts, async (text) => (skip(text) ? Array(DIMENSIONS).fill(0) : embedQuery(text))),
    },
    reranker: {
      score: async (query, passages) =>
        (
          await inTurn(passages, (passage) => scoreOf(`${query}\0${passage}`, () => reranker.score(query, [passage])))
        ).flat(),
    },
  };
}
