import { type BaseMessage, coerceMessageLikeToMessage, type MessageFieldWithRole } from "@langchain/core/messages";
import type { RunnableConfig } from "@langchain/core/runnables";
import { Command, END, REMOVE_ALL_MESSAGES, type StateSnapshot } from "@langchain/langgraph";
import { z } from "zod";
import { RecallgateError } from "../../errors.js";
import { findForkPoint } from "../../graph/time-travel.js";
import type { AgentGraph } from "../../graph/wiring.js";
import { idSchema } from "../../ids.js";
import { contentSchema } from "../../memory/message.js";
import { EVERYONE, OPERATORS, reachOf, requireRole, visibleThread } from "../auth/access.js";
import { wireMetadataSchema } from "../metadata.js";
import { type Caller, type Route, route } from "../route.js";
import {
  checkpointSchema,
  currentSnapshot,
  placeOf,
  threadStateSchema,
  toThreadState,
  wireResponse,
} from "./snapshots.js";

const historySchema = z.object({
  limit: z.int().min(1).max(1000).default(10),
  before: z.union([idSchema, z.object({ configurable: checkpointSchema })]).nullish(),
  metadata: wireMetadataSchema.nullish(),
  checkpoint: checkpointSchema.nullish(),
});

const messageSchema = z.looseObject({ id: idSchema.optional(), content: contentSchema }).transform((message) => {
  try {
    return coerceMessageLikeToMessage(message as MessageFieldWithRole);
  } catch (cause) {
    const remedy = 'Give it a role or a type, such as "user" or "ai".';
    throw new RecallgateError("invalid_input", "A message has no role that we know.", remedy, { cause });
  }
});

/** LangGraph's reducer would throw a bare error, which reads as the server's fault. */
async function checkRemovals(graph: AgentGraph, config: RunnableConfig, messages: BaseMessage[]): Promise<void> {
  const removed = messages.filter(({ type, id }) => type === "remove" && id !== REMOVE_ALL_MESSAGES);
  if (removed.length === 0) return;
  const present: BaseMessage[] = (await graph.getState(config)).values.messages ?? [];
  const ids = new Set(present.map(({ id }) => id));
  if (removed.every(({ id }) => ids.has(id))) return;
  const remedy = "To erase one from the transcript, use DELETE /v1/threads/{thread_id}/messages/{message_id}.";
  throw new RecallgateError("not_found", "The checkpoint has no such message to remove.", remedy);
}

async function stateAt(caller: Caller, threadId: string, checkpointId?: string | null): Promise<Response> {
  const { gate, db, key } = caller;
  await visibleThread(db, key, threadId);
  const isEarlier = await findForkPoint(gate.internals.deps, threadId, checkpointId ?? undefined);
  const snapshot = isEarlier
    ? await gate.graph.getState({ configurable: { thread_id: threadId, checkpoint_id: checkpointId } })
    : await currentSnapshot(caller, threadId);
  return wireResponse(toThreadState(snapshot));
}

async function historyOf(caller: Caller, threadId: string, query: z.infer<typeof historySchema>): Promise<Response> {
  await visibleThread(caller.db, caller.key, threadId);
  const before = typeof query.before === "string" ? query.before : query.before?.configurable.checkpoint_id;
  const only = query.checkpoint?.checkpoint_id ?? undefined;
  const history: StateSnapshot[] = [];
  const snapshots = caller.gate.graph.getStateHistory(
    { configurable: { thread_id: threadId, checkpoint_ns: "", checkpoint_id: only } },
    {
      limit: query.limit,
      filter: query.metadata ?? undefined,
      before: before ? { configurable: { checkpoint_id: before } } : undefined,
    },
  );
  for await (const snapshot of snapshots) history.push(snapshot);
  if (!before && !only && !query.metadata) {
    const current = await currentSnapshot(caller, threadId);
    const isHead = current.config.configurable?.checkpoint_id === history[0]?.config.configurable?.checkpoint_id;
    if (isHead && current.values.messages) history[0] = current;
  }
  return wireResponse(history.map(toThreadState));
}

export function stateRoutes(): Route[] {
  return [
    route({
      at: "GET /threads/{thread_id}/state",
      summary: "A thread's latest state",
      roles: EVERYONE,
      returns: threadStateSchema,
      handle: (request) => stateAt(request, request.params.thread_id),
    }),
    route({
      at: "GET /threads/{thread_id}/state/{checkpoint_id}",
      summary: "A thread's state at a checkpoint",
      roles: EVERYONE,
      returns: threadStateSchema,
      handle: (request) => stateAt(request, request.params.thread_id, request.params.checkpoint_id),
    }),
    route({
      at: "POST /threads/{thread_id}/state/checkpoint",
      summary: "A thread's state at a checkpoint",
      roles: EVERYONE,
      body: z.object({ checkpoint: checkpointSchema.nullish() }),
      returns: threadStateSchema,
      handle: (request) => stateAt(request, request.params.thread_id, request.body.checkpoint?.checkpoint_id),
    }),
    route({
      at: "POST /threads/{thread_id}/history",
      summary: "A thread's recent checkpoints, newest first",
      roles: EVERYONE,
      body: historySchema,
      returns: z.array(threadStateSchema),
      handle: (request) => historyOf(request, request.params.thread_id, request.body),
    }),
    route({
      at: "POST /threads/{thread_id}/state",
      summary: "Add or edit messages without running the agent, or with no values as END, cancel what is pending",
      roles: EVERYONE,
      body: z
        .object({
          values: z.strictObject({ messages: z.array(messageSchema).min(1).max(1000) }).nullish(),
          as_node: z.string().nullish(),
          checkpoint_id: idSchema.nullish(),
          checkpoint: checkpointSchema.nullish(),
        })
        .refine(({ values, as_node }) => values || as_node === END, "values.messages is missing"),
      returns: z.object({ checkpoint: z.unknown() }),
      async handle({ gate: { graph }, db, key, runner, params: { thread_id }, body }) {
        const { values } = body;
        if (values) requireRole(key, OPERATORS, "edit a thread's state");
        await visibleThread(db, key, thread_id);
        const checkpoint_id = (values && (body.checkpoint?.checkpoint_id ?? body.checkpoint_id)) ?? undefined;
        const config = { configurable: { thread_id, checkpoint_id }, context: reachOf(key) };
        return runner.admit(key, async () => {
          if (values) await checkRemovals(graph, config, values.messages);
          if (values) return { checkpoint: placeOf(await graph.updateState(config, values)) };
          // This is how Agent Inbox dismisses a thread.
          await graph.invoke(new Command({ goto: END }), config);
          return { checkpoint: placeOf((await graph.getState(config)).config) };
        });
      },
    }),
  ];
}
