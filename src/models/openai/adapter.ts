import type { ToolDefinition } from "@langchain/core/language_models/base";
import type { BaseChatModel, BaseChatModelCallOptions } from "@langchain/core/language_models/chat_models";
import type { BaseMessage } from "@langchain/core/messages";
import { dig, modelNameOf } from "../describe.js";
import type { Quirk } from "./quirks.js";
import { mendRequest, type WireRequest, wireName } from "./request.js";
import { mendErrorBody, ResponseReader } from "./response.js";

/** The public method through which ChatOpenAI and the models built on it reach their server. */
interface Sender {
  clientConfig?: { fetch?: typeof fetch };
  completionWithRetry(request: WireRequest, options?: unknown): Promise<unknown>;
}

type ToolOptions = BaseChatModelCallOptions & { tools?: ToolDefinition[] };

// By shape, not by class: @langchain/openai is slow to load, and the user's copy may not be ours.
function senderOf(model: BaseChatModel): Sender | undefined {
  if (typeof dig(model, "_convertCompletionsDeltaToBaseMessageChunk") === "function")
    return model as BaseChatModel & Sender;
  const inner = dig(model, "completions");
  return typeof dig(inner, "completionWithRetry") === "function" ? (inner as Sender) : undefined;
}

/**
 * A view of a ChatOpenAI for one call, whose request and response are mended as they pass. The user's object is
 * left as it is. Other kinds of model need no such help, and get `undefined`.
 */
export async function adaptOpenAI(
  given: BaseChatModel,
  { prompt, tools, quirks }: { prompt: BaseMessage[]; tools: ToolDefinition[]; quirks: ReadonlySet<Quirk> },
): Promise<{ model: BaseChatModel<ToolOptions>; kept(): Record<string, unknown> } | undefined> {
  // What `initChatModel` returns is a shell around the real model.
  const unwrap = dig(given, "_getModelInstance");
  const model: BaseChatModel = typeof unwrap === "function" ? await unwrap.call(given) : given;
  const sender = senderOf(model);
  if (!sender) return undefined;
  const name = modelNameOf(model);
  const names = new Map(tools.map((tool) => [wireName(tool.function.name), tool.function.name]));
  const reader = new ResponseReader((sent) => names.get(sent) ?? sent);

  async function completionWithRetry(request: WireRequest, options?: unknown): Promise<unknown> {
    const response = await sender?.completionWithRetry.call(
      view,
      mendRequest(request, { prompt, model: name, quirks }),
      options,
    );
    return request.stream ? mendChunks(response as AsyncIterable<unknown>) : reader.mend(response, "message");
  }
  async function* mendChunks(chunks: AsyncIterable<unknown>): AsyncGenerator<unknown> {
    for await (const chunk of chunks) yield reader.mend(chunk, "delta");
  }

  const { fetch: send = fetch, ...clientConfig } = sender.clientConfig ?? {};
  const view = Object.assign(Object.create(sender), {
    completionWithRetry,
    // With this on, invoke() would download a tokenizer to estimate usage, and stall without a network.
    streaming: false,
    client: undefined,
    clientConfig: { ...clientConfig, fetch: (...args: Parameters<typeof fetch>) => send(...args).then(mendErrorBody) },
  });
  return {
    model: Object.is(sender, model) ? view : Object.assign(Object.create(model), { completions: view }),
    kept: () => (Object.keys(reader.kept).length > 0 ? { ...reader.kept, reasoning_model: name } : {}),
  };
}
