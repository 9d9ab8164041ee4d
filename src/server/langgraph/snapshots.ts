import type { RunnableConfig } from "@langchain/core/runnables";
import type { StateSnapshot } from "@langchain/langgraph";
import { z } from "zod";
import { idSchema } from "../../ids.js";
import { readWindow } from "../../memory/live-window.js";
import { toLangChain } from "../../memory/message.js";
import type { Summary } from "../../window/summary.js";
import type { Services } from "../route.js";
import { toWireJson } from "../runs/serialize.js";

export const objectSchema = z.record(z.string(), z.unknown());
export const checkpointSchema = z.object({ checkpoint_id: idSchema.nullish() });

const placeSchema = z
  .object({ thread_id: z.string(), checkpoint_id: z.string(), checkpoint_ns: z.string() })
  .nullable();
export const threadStateSchema = z.object({
  values: objectSchema,
  next: z.array(z.string()),
  tasks: z.array(z.object({ id: z.string(), name: z.string(), interrupts: z.array(z.unknown()) })),
  metadata: z.unknown().optional(),
  created_at: z.string().nullable(),
  checkpoint: placeSchema,
  parent_checkpoint: placeSchema,
});

export function wireResponse(value: unknown): Response {
  return new Response(toWireJson(value), { headers: { "content-type": "application/json" } });
}

export function placeOf({ configurable = {} }: RunnableConfig = {}): object | null {
  const { thread_id, checkpoint_id } = configurable;
  return checkpoint_id ? { thread_id, checkpoint_id, checkpoint_ns: "", checkpoint_map: null } : null;
}

function errorOf(error: unknown): string | null {
  if (error === undefined || error === null) return null;
  const { name, message } = z.object({ name: z.string(), message: z.string() }).safeParse(error).data ?? {};
  return name === "RecallgateError" && message ? message : "The run stopped here.";
}

export function toThreadState(snapshot: StateSnapshot): object {
  return {
    values: snapshot.values,
    next: snapshot.next,
    tasks: snapshot.tasks.map(({ id, name, error, interrupts, path, result }) => ({
      ...{ id, name, interrupts, path, error: errorOf(error) },
      ...{ checkpoint: null, state: null, result: result ?? null },
    })),
    metadata: snapshot.metadata,
    created_at: snapshot.createdAt ?? null,
    checkpoint: placeOf(snapshot.config),
    parent_checkpoint: placeOf(snapshot.parentConfig),
  };
}

/**
 * The thread's latest state. After an import, a deletion or a crash, and during a run, its checkpoint lags behind the
 * transcript, so the messages come from there.
 */
export async function currentSnapshot({ gate, db }: Services, threadId: string): Promise<StateSnapshot> {
  const snapshot = await gate.graph.getState({ configurable: { thread_id: threadId } });
  const [behind] = await db.query<{ summary: Summary | null; paused: boolean }>(
    `SELECT summary, open_batch IS NOT NULL AS paused FROM recallgate.threads
     WHERE id = $1 AND synced_checkpoint IS NULL AND last_seq > 0`,
    [threadId],
  );
  if (!behind) return snapshot;
  const messages = (await readWindow(db, threadId, behind.summary ?? undefined)).map(toLangChain);
  const tasks = snapshot.tasks.map((task) => (behind.paused ? task : { ...task, interrupts: [] }));
  return { ...snapshot, tasks, values: { ...snapshot.values, messages } };
}

/** The latest values, as `invoke` returns them. */
export async function currentValues(services: Services, threadId: string): Promise<string> {
  const { values, tasks } = await currentSnapshot(services, threadId);
  const interrupts = tasks.flatMap((task) => task.interrupts);
  return toWireJson({ ...values, ...(interrupts.length > 0 && { __interrupt__: interrupts }) });
}
