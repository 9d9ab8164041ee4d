import { setTimeout as sleep } from "node:timers/promises";
import type { CheckpointTuple } from "@langchain/langgraph";
import { errorLabel } from "../db/errors.js";
import type { Database } from "../db/queryable.js";
import { retryWhileDown } from "../db/retry.js";
import { RecallgateError } from "../errors.js";
import type { Logger } from "../logger.js";
import type { Fence } from "./fence.js";
import type { ThreadOptions } from "./options.js";
import { checkOwner, findThreadScope, insertThread, type OwnerClaim, threadNotFound } from "./ownership.js";
import { type Owner, type Scope, scopeJson } from "./scope.js";
import { createTidy } from "./tidy.js";

/** A thread's row when its lease was taken. */
export interface LeasedThread {
  scope: Scope;
  lastSeq: number;
  /** The checkpoint whose window matches the transcript. */
  syncedCheckpoint: string | null;
  openBatch: string | null;
  notices: string[];
}

export interface Lease<Extra = unknown> extends Fence {
  thread: LeasedThread & Extra;
  /** The latest checkpoint, if the holder has read it already. The saver hands it out once. */
  loaded?: CheckpointTuple;
  /** The last checkpoint written under this lease. */
  written?: string;
  /** `synced` names the checkpoint that matches the transcript; without it the next run rebuilds the window. */
  release(synced?: string | null): Promise<void>;
}

export interface LeaseRequest {
  threadId: string;
  claim: OwnerClaim;
  /** Starts the thread for this owner if it doesn't exist. */
  create?: Owner | Scope;
  waitMs?: number;
  signal?: AbortSignal;
  /** More columns to read in the same statement, where `t` is the thread and `s` its scope. */
  columns?: string;
}

export interface Leases {
  /** Waits for the thread's lease, and keeps it alive until it is released. */
  acquire<Extra = unknown>(request: LeaseRequest): Promise<Lease<Extra>>;
  /** Waits until nobody holds the thread, for at most `waitMs`. */
  whenFree(threadId: string, waitMs: number): Promise<void>;
  /** A lease that this process holds. */
  find(token: string): Lease | undefined;
  /** Waits for the clean-up that follows pruning. */
  settled(): Promise<void>;
}

// Taking a lease needn't wait for the disk: if a database crash undoes it, the fence stops the run.
// A lease that expired was left by a crash, which may have put the checkpoint ahead of the transcript.
const take = (columns: string | undefined): string => `
  UPDATE recallgate.threads t
  SET lease_token = $2, lease_until = clock_timestamp() + $3 * interval '1 millisecond',
      synced_checkpoint = CASE WHEN t.lease_token IS NULL THEN t.synced_checkpoint END
  FROM recallgate.scopes s
  WHERE t.id = $1 AND s.id = t.scope_id AND (t.lease_token IS NULL OR t.lease_until < clock_timestamp())
    AND s.tenant_id = coalesce($4, s.tenant_id) AND s.kind = coalesce($5, s.kind) AND s.name = coalesce($6, s.name)
  RETURNING ${scopeJson("s")} AS scope, t.last_seq AS "lastSeq", t.synced_checkpoint AS "syncedCheckpoint",
    t.open_batch AS "openBatch", set_config('synchronous_commit', 'off', true), t.notices${columns ? `, ${columns}` : ""}`;

const RENEW = `UPDATE recallgate.threads SET lease_until = clock_timestamp() + $3 * interval '1 millisecond'
  WHERE id = $1 AND lease_token = $2`;

const HELD = "SELECT FROM recallgate.threads WHERE id = $1 AND lease_until > clock_timestamp()";

const LONGEST_POLL_MS = 200;

export function createLeases({
  db,
  options,
  logger,
}: {
  db: Database;
  options: ThreadOptions;
  logger: Logger;
}): Leases {
  const held = new Map<string, Lease>();
  const tidy = createTidy(db, logger);
  const keep = options.keepCheckpoints === "all" ? null : options.keepCheckpoints;

  function hold<Extra>({ threadId, token }: Fence, thread: LeasedThread & Extra): Lease<Extra> {
    const report = (what: string) => (error: unknown) => logger.warn({ threadId, error: errorLabel(error) }, what);
    const heartbeat = setInterval(() => {
      db.query(RENEW, [threadId, token, options.leaseMs]).catch(report("a thread's lease could not be renewed"));
    }, options.leaseMs / 3).unref();
    const lease: Lease<Extra> = {
      threadId,
      token,
      thread,
      async release(synced = null) {
        clearInterval(heartbeat);
        held.delete(token);
        // Everything else is stored by now, and the lease ends by itself, so this needn't fail the run.
        await retryWhileDown(() =>
          db.query("SELECT recallgate.release($1, $2, $3, $4, $5)", [threadId, token, synced, lease.written, keep], {
            prepare: true,
          }),
        ).catch(report("a thread's lease could not be released, and will expire"));
        if (lease.written !== undefined && keep !== null) tidy.pruned();
      },
    };
    held.set(token, lease);
    return lease;
  }

  return {
    find: (token) => held.get(token),
    settled: tidy.settled,

    async whenFree(threadId, waitMs) {
      const deadline = performance.now() + waitMs;
      while (performance.now() < deadline && (await db.query(HELD, [threadId])).length > 0)
        await sleep(LONGEST_POLL_MS / 4);
    },

    async acquire<Extra>({ threadId, claim, create, waitMs = options.waitMs, signal, columns }: LeaseRequest) {
      const token = crypto.randomUUID();
      const deadline = performance.now() + waitMs;
      const values = [threadId, token, options.leaseMs, claim.tenantId, claim.kind, claim.name];
      let seen = false;
      for (let pause = 5; ; pause = Math.min(pause * 2, LONGEST_POLL_MS)) {
        signal?.throwIfAborted();
        const [thread] = await db.query<LeasedThread & Extra>(take(columns), values, { prepare: true });
        if (thread) return hold<Extra>({ threadId, token }, thread);

        const scope = await findThreadScope(db, threadId);
        if (!scope) {
          // A thread that was erased while we waited for it stays erased.
          if (!create || seen) throw threadNotFound();
          await insertThread(db, threadId, create);
          continue;
        }
        checkOwner(scope, claim);
        seen = true;
        if (performance.now() >= deadline) {
          throw new RecallgateError(
            "thread_busy",
            `Another run has held this thread for more than ${waitMs} ms.`,
            "Try again, or raise threads.waitMs.",
          );
        }
        await sleep(pause * (0.5 + Math.random()));
      }
    },
  };
}
