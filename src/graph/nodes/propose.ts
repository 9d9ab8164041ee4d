import { AIMessage, type BaseMessage } from "@langchain/core/messages";
import type { RunnableConfig } from "@langchain/core/runnables";
import { hasCode } from "../../errors.js";
import { newMessageId } from "../../ids.js";
import type { AppendedMessage } from "../../memory/transcript.js";
import type { Proposal } from "../../models/caller.js";
import type { Explanation } from "../../window/explanation.js";
import { summaryText } from "../../window/summary.js";
import type { GraphDeps } from "../deps.js";
import { enterCalls } from "../enter-calls.js";
import type { Run } from "../run.js";
import type { State, Update } from "../state.js";
import { compact, evictions, recallFor, viewOf } from "../view.js";

interface Answer {
  proposal: Proposal;
  /** What the prompt was made of, for `memory.explain`. */
  given: Partial<Explanation> & Pick<Proposal, "usage" | "model">;
}

async function ask(
  deps: GraphDeps,
  run: Run,
  messages: BaseMessage[],
  config: RunnableConfig,
  tighter: boolean,
): Promise<Answer> {
  let explanation = {};
  const proposal = await deps.caller.propose({
    async buildPrompt(correction) {
      const prompt = await deps.window.assemble(viewOf(run, messages), { correction, tighter });
      explanation = prompt.explanation;
      return prompt;
    },
    tools: deps.toolbox,
    config: { ...config, signal: run.signal },
  });
  return { proposal, given: { ...explanation, usage: proposal.usage, model: proposal.model } };
}

/** Our count is an estimate for most models. If the server finds the prompt too long, compact and ask once more. */
async function askOrCompact(
  deps: GraphDeps,
  run: Run,
  state: State,
  config: RunnableConfig,
): Promise<Answer & { update: Update }> {
  try {
    return { ...(await ask(deps, run, state.messages, config, false)), update: {} };
  } catch (error) {
    if (!hasCode(error, "context_overflow")) throw error;
  }
  await compact(deps, run, state.messages, true);
  const removed = evictions(deps, run, state.messages);
  const rest = state.messages.filter(({ id }) => !removed.some((removal) => removal.id === id));
  await recallFor(deps, run, rest);
  return { ...(await ask(deps, run, rest, config, true)), update: { messages: removed, summary: run.summary ?? null } };
}

/** The state's copy also tells callers what the call cost, and of anything odd about it. */
function toState(
  { id, content, providerFields, toolCalls }: AppendedMessage,
  { usage, warnings }: Proposal,
): BaseMessage {
  return new AIMessage({
    id,
    content,
    additional_kwargs: providerFields,
    tool_calls: toolCalls?.map((call) => ({ ...call, type: "tool_call" })),
    response_metadata: warnings.length > 0 ? { warnings } : {},
    usage_metadata: usage && {
      input_tokens: usage.inputTokens,
      output_tokens: usage.outputTokens,
      total_tokens: usage.totalTokens,
    },
  });
}

/** Calls the model: an answer, or validated actions entered in the ledger. */
export async function propose(deps: GraphDeps, run: Run, state: State, config: RunnableConfig): Promise<Update> {
  // A run that picks up after a crash finds the proposal already made.
  if (run.batch) return {};
  const cached = await deps.longTerm.consultCache(run, state.messages);
  if (cached?.answer) {
    const reply = { id: newMessageId(), role: "assistant", ...cached.answer } as const;
    run.unstored.push(reply);
    return { messages: [new AIMessage({ id: reply.id, content: reply.content, response_metadata: { cached: true } })] };
  }
  await recallFor(deps, run, state.messages);
  const { proposal, given, update } = await askOrCompact(deps, run, state, config);
  const { id, content, providerFields, calls } = proposal;

  let message: AppendedMessage = { id, role: "assistant", content, providerFields, given };
  if (calls.length > 0) {
    const recalled = (run.recalled ?? []).filter((item) => given.recalled?.some((shown) => shown.id === item.id));
    const prompt = { messages: state.messages, recalled, summary: summaryText(run.summary), notices: run.notices };
    const outcome = await enterCalls(deps, run, message, calls, prompt);
    message =
      "entered" in outcome ? outcome.entered : { id: newMessageId(), role: "assistant", content: outcome.stop, given };
  }
  if (calls.length === 0 && proposal.warnings.length === 0 && !proposal.gaveUp) await cached?.keep(id);
  if (!run.batch) run.unstored.push(message);
  return { ...update, messages: [...(update.messages ?? []), toState(message, proposal)] };
}
