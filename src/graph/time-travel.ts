import { isDeepStrictEqual } from "node:util";
import { AIMessage, BaseMessage } from "@langchain/core/messages";
import { type CheckpointTuple, messagesStateReducer } from "@langchain/langgraph";
import { z } from "zod";
import { resultMessageId } from "../actions/results.js";
import { RecallgateError } from "../errors.js";
import { newMessageId } from "../ids.js";
import { abandonMessages, branchTo, readWindow } from "../memory/live-window.js";
import { fromLangChain, type NewMessage, toLangChain } from "../memory/message.js";
import { readTranscript } from "../memory/transcript.js";
import { LEASE_KEY } from "../threads/checkpointer.js";
import { storeSummary } from "../threads/summary.js";
import { summarySchema } from "../window/summary.js";
import { settleOpenBatch } from "./batch.js";
import type { GraphDeps } from "./deps.js";
import { append, type Run } from "./run.js";

const messagesSchema = z.array(z.custom<BaseMessage>(BaseMessage.isInstance)).default([]);
const valuesSchema = z.object({
  messages: messagesSchema,
  summary: summarySchema.nullish(),
  // A checkpoint taken before the first node still has its input here.
  __start__: z.object({ messages: messagesSchema }).nullish(),
});

export function loadCheckpoint(
  { saver }: GraphDeps,
  threadId: string,
  id?: string,
): Promise<CheckpointTuple | undefined> {
  return saver.getTuple({ configurable: { thread_id: threadId, checkpoint_id: id } });
}

/** A checkpoint's window. With `replacing`, new input takes the place of any that it was about to add, as in a UI's edit. */
export function messagesAt(tuple: CheckpointTuple | undefined, replacing = false): BaseMessage[] {
  const { messages, __start__: start } = valuesSchema.parse(tuple?.checkpoint.channel_values ?? {});
  const input = start?.messages ?? [];
  const end = replacing ? input.findLastIndex(({ type }) => type !== "human") + 1 : undefined;
  return messagesStateReducer(messages, input.slice(0, end));
}

/** The checkpoint that a call names, unless it is the thread's latest. */
export async function findForkPoint(
  deps: GraphDeps,
  threadId: string,
  id: string | undefined,
): Promise<CheckpointTuple | undefined> {
  if (id === undefined || (await loadCheckpoint(deps, threadId))?.checkpoint.id === id) return undefined;
  const tuple = await loadCheckpoint(deps, threadId, id);
  if (tuple) return tuple;
  throw new RecallgateError(
    "checkpoint_gone",
    "The thread has no checkpoint with that id: it never had, or it has been pruned.",
    "Pick one from getStateHistory(), or raise threads.keepCheckpoints.",
  );
}

/**
 * Takes the thread back to a checkpoint. Calls that it had already made keep the results that they really had.
 * `resent` is given when new input follows, and has those of its ids that the thread already knows.
 */
export async function fork(
  deps: GraphDeps,
  run: Run,
  point: CheckpointTuple,
  resent?: readonly string[],
): Promise<void> {
  await settleOpenBatch(deps, run, { reason: "The conversation was taken back to an earlier point.", mode: "discard" });
  const messages = messagesAt(point, resent !== undefined);
  const calls = messages.flatMap((message) => (AIMessage.isInstance(message) && message.tool_calls) || []);
  const ids = [
    ...messages.map(({ id = "" }) => id),
    ...calls.map(({ id = "" }) => resultMessageId(id)),
    ...(resent ?? []),
  ];
  const summary = valuesSchema.parse(point.checkpoint.channel_values).summary ?? undefined;
  await deps.db.transaction(async (tx) => {
    await storeSummary(tx, run.lease, summary);
    await branchTo(tx, run.lease, summary, ids);
  });
  Object.assign(run, { summary, synced: false } satisfies Partial<Run>);
}

function differsFrom(others: readonly NewMessage[], { id, content }: NewMessage): boolean {
  return others.some((other) => other.id === id && !isDeepStrictEqual(other.content, content));
}

function isPlain({ role, toolCalls }: NewMessage): boolean {
  return role !== "tool" && toolCalls === undefined;
}

/**
 * Carries a state update over to the transcript. An edit abandons the message and all that followed it, and adds the
 * new wording. Tool calls and their results are the ledger's, so changes to those are dropped.
 */
export async function adoptUpdate(
  deps: GraphDeps,
  run: Run,
  before: BaseMessage[],
  after: BaseMessage[],
): Promise<void> {
  const [old, updated] = [before.map(fromLangChain), after.map(fromLangChain).filter(isPlain)];
  const remaining = new Set(after.map(({ id }) => id));
  // A result goes only with its call, or the model would take a finished action for one that never ran.
  for (const { id, toolCalls = [] } of old) {
    if (remaining.has(id)) for (const call of toolCalls) remaining.add(resultMessageId(call.id));
  }
  const firstEdit = old.findIndex((message) => isPlain(message) && differsFrom(updated, message));
  const untouched = old.slice(0, firstEdit < 0 ? undefined : firstEdit).filter(({ id }) => remaining.has(id));
  const kept = new Set(untouched.map(({ id }) => id));
  const followed = new Set(firstEdit < 0 ? [] : old.slice(firstEdit).map(({ id }) => id));
  const added = updated.filter(
    (message) => !kept.has(message.id) && (!followed.has(message.id) || differsFrom(old, message)),
  );
  if (added.length === 0 && kept.size === old.length) return;

  const { lease, scope } = run;
  await settleOpenBatch(deps, run, { reason: "The conversation was edited.", mode: "discard" });
  const dropped = old.filter(({ id }) => !kept.has(id));
  const results = dropped.flatMap(({ toolCalls = [] }) => toolCalls.map(({ id }) => resultMessageId(id)));
  const taken = await readTranscript(deps.db, scope.id, lease.threadId, { ids: added.map(({ id }) => id) });
  const fresh = added.map((message) =>
    taken.some(({ id }) => id === message.id) ? { ...message, id: newMessageId() } : message,
  );
  await deps.db.transaction(async (tx) => {
    await abandonMessages(tx, lease, [...dropped.map(({ id }) => id), ...results]);
    await append(deps, run, fresh, { db: tx, jobs: deps.jobsAfterMessages(scope, lease.threadId) });
  });
}

/** Makes the checkpoint of an update show what the transcript took from it, and under the ids that it has there. */
export async function alignCheckpoint(deps: GraphDeps, { lease, summary }: Run, tuple: CheckpointTuple): Promise<void> {
  const { checkpoint, metadata, parentConfig } = tuple;
  if (!metadata) return;
  const messages = (await readWindow(deps.db, lease.threadId, summary)).map(toLangChain);
  const version = deps.saver.getNextVersion(Number(checkpoint.channel_versions.messages ?? 0));
  await deps.saver.put(
    { configurable: { ...parentConfig?.configurable, thread_id: lease.threadId, [LEASE_KEY]: lease.token } },
    {
      ...checkpoint,
      channel_values: { ...checkpoint.channel_values, messages },
      channel_versions: { ...checkpoint.channel_versions, messages: version },
    },
    metadata,
    { messages: version },
  );
}
