import type { ToolDefinition } from "@langchain/core/language_models/base";
import type { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessageChunk, type BaseMessage } from "@langchain/core/messages";
import { type Draft, draftOf } from "./draft.js";
import { isUnreadableCall, TransientFault } from "./failures.js";
import { adaptOpenAI } from "./openai/adapter.js";
import { quirkBehind } from "./openai/quirks.js";
import type { ModelOptions } from "./options.js";
import { type Endpoint, Unusable } from "./retry.js";

export interface Question {
  prompt: BaseMessage[];
  tools: ToolDefinition[];
  streamed: boolean;
  options: ModelOptions;
  signal: AbortSignal | undefined;
}

/** Asks a model once, out of sight of the graph's streams. Yields its text as it comes and returns the whole. */
export async function* ask(endpoint: Endpoint, question: Question): AsyncGenerator<string, Draft> {
  const quirks = new Set(endpoint.quirks);
  for (;;) {
    try {
      const draft = yield* askOnce({ ...endpoint, quirks }, question);
      // Remembered only now that it has helped: a complaint can be misread.
      for (const quirk of quirks) endpoint.quirks.add(quirk);
      return draft;
    } catch (error) {
      if (question.tools.length > 0 && isUnreadableCall(error)) return unreadableDraft();
      // Each quirk is tried once, which bounds this loop. A refusal comes before any text.
      const quirk = quirkBehind(error, quirks);
      if (!quirk) throw error;
      quirks.add(quirk);
    }
  }
}

function unreadableDraft(): Draft {
  return { content: "", text: "", calls: [], providerFields: {}, usage: undefined, ending: "unreadable" };
}

async function* askOnce({ model, quirks }: Endpoint, question: Question): AsyncGenerator<string, Draft> {
  const { prompt, tools } = question;
  const openai = await adaptOpenAI(model, { prompt, tools, quirks });
  const runnable = openai?.model ?? withTools(model, tools);
  const watch = startWatch(question);
  // Empty callbacks replace the ones that LangChain would take from the surrounding node.
  const config = { callbacks: [], signal: watch.signal, maxRetries: 0, ...(openai && tools.length > 0 && { tools }) };
  try {
    const streamed = question.streamed && !quirks.has("noStreaming");
    let message: BaseMessage | undefined;
    if (streamed) {
      const chunks = await watch.guard(runnable.stream(prompt, config));
      for (let next = await watch.guard(chunks.next()); !next.done; next = await watch.guard(chunks.next())) {
        message = AIMessageChunk.isInstance(message) ? message.concat(next.value) : next.value;
        yield next.value.text;
      }
    } else {
      message = await watch.guard(runnable.invoke(prompt, config));
      yield message.text;
    }
    if (!message) throw new TransientFault("The answer was a stream with nothing in it.");
    const draft = draftOf(message, streamed && openai !== undefined);
    if (!openai) return draft;
    // The Responses API ties its content blocks to its own call ids, which we replace: only the text is kept.
    return { ...draft, content: draft.text, providerFields: openai.kept() };
  } finally {
    watch.stop();
  }
}

function withTools(model: BaseChatModel, tools: ToolDefinition[]) {
  if (tools.length === 0) return model;
  if (model.bindTools) return model.bindTools(tools);
  throw new Unusable(
    "It can't call tools, as it has no bindTools method.",
    "Choose a model that can, or pass no tools.",
  );
}

/** Enforces the time limits, also on a model that ignores its abort signal. */
function startWatch({ options: { timeoutMs, maxDurationMs }, signal: outer }: Question) {
  const own = new AbortController();
  const abortAfter = (ms: number, problem: string) => setTimeout(() => own.abort(new TransientFault(problem)), ms);
  const whole = abortAfter(maxDurationMs, `The answer took more than ${maxDurationMs} ms (modelCalls.maxDurationMs).`);
  const follow = () => own.abort(outer?.reason);
  outer?.addEventListener("abort", follow);
  if (outer?.aborted) follow();
  return {
    signal: own.signal,
    guard<Value>(work: Promise<Value>): Promise<Value> {
      const silence = abortAfter(timeoutMs, `It timed out: nothing came for ${timeoutMs} ms (modelCalls.timeoutMs).`);
      let onAbort = () => {};
      return new Promise<Value>((resolve, reject) => {
        onAbort = () => reject(own.signal.reason);
        own.signal.addEventListener("abort", onAbort);
        if (own.signal.aborted) onAbort();
        work.then(resolve, reject);
      }).finally(() => {
        clearTimeout(silence);
        own.signal.removeEventListener("abort", onAbort);
      });
    },
    stop() {
      clearTimeout(whole);
      outer?.removeEventListener("abort", follow);
      // Closes the connection of an answer that was given up on.
      own.abort();
    },
  };
}

/** Runs a generator to its end for the sake of its result. */
export async function resultOf<Result>(generator: AsyncGenerator<unknown, Result>): Promise<Result> {
  for (;;) {
    const next = await generator.next();
    if (next.done) return next.value;
  }
}
