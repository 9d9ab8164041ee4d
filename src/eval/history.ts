import type { Recallgate } from "../recallgate.js";
import { claimScope, parseOwner, type Scope } from "../threads/scope.js";
import type { EvalCase, EvalMessage } from "./case.js";

/** A case's history in the database, under ids that say nothing. */
export interface History {
  owner: { tenantId: string; userId: string };
  scope: Scope;
  /** The case's thread for one of our thread ids. Its messages' ids are their positions. */
  threads: Map<string, EvalCase["threads"][number]>;
}

export interface LoadOptions {
  /** Also runs the queued background work, such as extracting facts. */
  background?: boolean;
  signal?: AbortSignal;
}

export const messageAt = ({ threads }: History, hit: { threadId?: string; id: string }): EvalMessage | undefined =>
  threads.get(hit.threadId ?? "")?.messages[Number(hit.id)];

/** Adds a case's history for a throwaway user, lets `work` use it, and erases it whatever happens. */
export async function withHistory<Result>(
  gate: Recallgate,
  { threads }: EvalCase,
  { background, signal }: LoadOptions,
  work: (history: History) => Promise<Result>,
): Promise<Result> {
  const { db, search } = gate.internals;
  const owner = { tenantId: "recallgate-eval", userId: crypto.randomUUID() };
  const memory = gate.memory(owner);
  const scope = await claimScope(db, parseOwner(owner));
  try {
    const history = { owner, scope, threads: new Map(threads.map((thread, at) => [`${owner.userId}-${at}`, thread])) };
    for (const [threadId, { messages }] of history.threads) {
      signal?.throwIfAborted();
      const unlabelled = messages.map(({ role, name, content, createdAt }, at) => ({
        id: `${at}`,
        role,
        name,
        content,
        createdAt,
      }));
      await memory.addMessages(threadId, unlabelled);
    }
    // Draining the queue would also run other users' jobs, so by default only this user's embedding is done.
    if (background) await gate.jobs.drain();
    await search.catchUp(scope.id, signal);
    return await work(history);
  } finally {
    await memory.erase();
  }
}
