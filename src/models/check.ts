import type { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { HumanMessage } from "@langchain/core/messages";
import { ask } from "./ask.js";
import { describeModel, isOfflineModel } from "./describe.js";
import { classifyFailure } from "./failures.js";
import { modelOptionsSchema } from "./options.js";
import type { Endpoint } from "./retry.js";

export type ModelCheck =
  { ok: true; description: string } | { ok: false; description: string; problem: string; remedy: string };

/**
 * Whether the server is reachable, accepts the key and has the model. Only a real request shows all three, so it
 * sends a very short one and hangs up at the first piece of the answer.
 */
export async function checkModel(
  model: BaseChatModel,
  { timeoutMs = 20_000, signal }: { timeoutMs?: number; signal?: AbortSignal } = {},
): Promise<ModelCheck> {
  const description = describeModel(model);
  if (isOfflineModel(model)) return { ok: true, description };
  const endpoint: Endpoint = { model, description, quirks: new Set() };
  const options = modelOptionsSchema.parse({ timeoutMs });
  try {
    const prompt = [new HumanMessage("Say OK.")];
    for await (const _piece of ask(endpoint, { prompt, tools: [], streamed: true, options, signal })) break;
    return { ok: true, description };
  } catch (error) {
    signal?.throwIfAborted();
    const { problem, remedy } = classifyFailure(error, model);
    return { ok: false, description, problem, remedy };
  }
}
