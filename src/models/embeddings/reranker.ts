import { existsSync } from "node:fs";
import { mkdir, readFile, rename, writeFile } from "node:fs/promises";
import { isAbsolute, join, resolve } from "node:path";
import { setImmediate } from "node:timers/promises";
import { bertConfigSchema, bertToOnnx } from "./bert-to-onnx.js";
import type { LocalModelOptions } from "./embedder.js";
import { importTransformers, lazily, loadOptions, locate, type Transformers } from "./transformers.js";

export const DEFAULT_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2";
const MAX_TOKENS = 384;

/** Scores passages against a query: one number each, higher for better. Above 0 means "answers it". */
export interface Reranker {
  score(query: string, passages: string[], signal?: AbortSignal): Promise<number[]>;
}

/** One of a model's files, or nothing if the model has no such file. */
async function fetchFile(
  hub: string,
  model: string,
  file: string,
  local: LocalModelOptions,
): Promise<Buffer | undefined> {
  if (isAbsolute(model)) return existsSync(join(model, file)) ? readFile(join(model, file)) : undefined;
  const response = await fetch(new URL(`${model}/resolve/main/${file}`, hub));
  if (response.status === 404) return undefined;
  if (!response.ok || !response.body) throw new Error(`the hub answered HTTP ${response.status} for ${file}`);
  const size = Number(response.headers.get("content-length"));
  const pieces: Uint8Array[] = [];
  let loaded = 0;
  for await (const piece of response.body) {
    pieces.push(piece);
    loaded += piece.length;
    local.onProgress?.({ model, file, loaded, total: Math.max(size, loaded) });
  }
  return Buffer.concat(pieces);
}

/** The folder of our own conversion of a model, made on first use; or nothing if the model must bring its ONNX file. */
async function converted({ env }: Transformers, model: string, local: LocalModelOptions): Promise<string | undefined> {
  const folder = resolve(local.cacheDir, "converted", encodeURIComponent(model));
  const target = join(folder, "onnx", "model.onnx");
  if (existsSync(target)) return folder;
  if (existsSync(join(isAbsolute(model) ? model : join(local.cacheDir, model), "onnx", "model.onnx"))) return undefined;
  const configFile = await fetchFile(env.remoteHost, model, "config.json", local);
  const config = bertConfigSchema.safeParse(configFile && JSON.parse(configFile.toString())).data;
  const weights = config && (await fetchFile(env.remoteHost, model, "model.safetensors", local));
  if (!configFile || !config || !weights) return undefined;
  await mkdir(join(folder, "onnx"), { recursive: true });
  // Renamed into place, so that another process never reads half a file.
  for (const [path, content] of [
    [join(folder, "config.json"), configFile],
    [target, bertToOnnx(weights, config)],
  ] as const) {
    const draft = `${path}.${crypto.randomUUID()}`;
    await writeFile(draft, content);
    await rename(draft, path);
  }
  return folder;
}

/** A cross-encoder run in this process, by its name on the Hugging Face hub or from a folder. */
export function localReranker(name: string, local: LocalModelOptions): Reranker {
  const load = lazily(name, async () => {
    const transformers = await importTransformers();
    const model = locate(name);
    const tokenize = await transformers.AutoTokenizer.from_pretrained(model, loadOptions(model, local));
    const source = (await converted(transformers, model, local)) ?? model;
    const options = { ...loadOptions(source, local), dtype: "fp32" } as const;
    return {
      tokenize,
      classify: await transformers.AutoModelForSequenceClassification.from_pretrained(source, options),
    };
  });
  return {
    async score(query, passages, signal) {
      const { tokenize, classify } = await load();
      const scores: number[] = [];
      for (const passage of passages) {
        await setImmediate(undefined, { signal });
        const { logits } = await classify(
          tokenize(query, { text_pair: passage, truncation: true, max_length: MAX_TOKENS }),
        );
        scores.push(logits.data[0] ?? Number.NaN);
      }
      return scores;
    },
  };
}
