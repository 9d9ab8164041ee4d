import type { Recallgate } from "../recallgate.js";
import type { ThreadInfo } from "../threads/directory.js";
import type { Aliases } from "./aliases.js";

/** In a listed thread's metadata: our id for it. It also says that the database has held the thread. */
const OUR_ID = "recallgate_thread_id";
/** How many of the most recently active threads are listed. Any other opens by its id. */
const MAX_LISTED = 200;

interface Listed {
  thread_id: string;
  status: string;
  metadata?: Record<string, unknown>;
}

/** The dev server's own list of threads. Its HTTP API has no way to set a status. */
export interface DevThreads {
  search(query: { ids?: string[]; limit: number; offset: number }): AsyncIterable<{ thread: Listed }>;
  put(id: string, options: { metadata: object; if_exists: "do_nothing" }): Promise<Listed>;
  patch(id: string, options: { metadata: object }): Promise<Listed>;
  setStatus(id: string, options: { checkpoint: object }): Promise<void>;
  delete(id: string): Promise<unknown>;
}

export interface Mirror {
  /** Brings one thread of the dev server's list up to date with the database or, without an id, all of them. */
  sync(gate: Recallgate, dev: DevThreads, studioId?: string): Promise<void>;
}

export function createMirror(aliases: Aliases): Mirror {
  const versions = new Map<string, string>();
  let last: Promise<unknown> = Promise.resolve();

  async function show(gate: Recallgate, dev: DevThreads, thread: ThreadInfo): Promise<void> {
    const id = aliases.toStudio(thread.id);
    const version = [thread.updatedAt.getTime(), thread.messages, thread.status].join();
    const metadata = { graph_id: "agent", [OUR_ID]: thread.id, user_id: thread.userId, tenant_id: thread.tenantId };
    const listed = await dev.put(id, { metadata, if_exists: "do_nothing" });
    if (listed.metadata?.[OUR_ID] === undefined) await dev.patch(id, { metadata });
    // A refused resume fails its run, and the thread would drop out of the list of those that await a person.
    const isHidden = listed.status === "error" && thread.status === "interrupted";
    if (listed.status === "busy" || (versions.get(id) === version && !isHidden)) return;
    // The dev server knows better why a run of its own failed.
    if (listed.status !== "error" || versions.has(id) || isHidden) {
      await dev.setStatus(id, { checkpoint: await gate.graph.getState({ configurable: { thread_id: thread.id } }) });
    }
    versions.set(id, version);
  }

  async function sync(gate: Recallgate, dev: DevThreads, studioId?: string): Promise<void> {
    const only = studioId === undefined ? undefined : [studioId];
    const ids = new Set(only?.map(aliases.fromStudio));
    const known: string[] = [];
    for await (const { thread } of dev.search({ ids: only, limit: Number.MAX_SAFE_INTEGER, offset: 0 })) {
      const id = thread.metadata?.[OUR_ID];
      if (typeof id === "string" && aliases.toStudio(id) === thread.thread_id) known.push(id);
    }
    for (const id of known) ids.add(id);
    const found = await gate.threads.list({ ids: [...ids] });
    const recent = only ? [] : await gate.threads.list({ limit: MAX_LISTED });
    // Oldest first, as the dev server sorts by when it first saw a thread.
    for (const thread of [...found, ...recent.toReversed()]) await show(gate, dev, thread);
    for (const id of known.filter((id) => !found.some((thread) => thread.id === id))) {
      versions.delete(aliases.toStudio(id));
      await dev.delete(aliases.toStudio(id));
    }
  }

  return {
    sync(...args) {
      // One at a time, or two would delete the same thread. Each caller sees its own failure.
      const next = Promise.allSettled([last]).then(() => sync(...args));
      last = next;
      return next;
    },
  };
}
