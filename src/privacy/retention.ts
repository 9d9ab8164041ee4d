import { z } from "zod";
import type { RecurringJob } from "../jobs/queue.js";
import type { JobHandler } from "../jobs/request.js";
import { type Scope, scopeJson } from "../threads/scope.js";
import { type ErasureDeps, runErasure } from "./erasure.js";
import { eraseMemories } from "./memories.js";
import { deleteAudit } from "./owners.js";
import { eraseThreads } from "./threads.js";

const days = z.number().positive().max(365_000).optional();

export const retentionOptionsSchema = z.strictObject({
  /** Erases a thread this long after its last message. */
  threadDays: days,
  /** Lets the memories and notes that came from such a thread stay, without their sources. */
  keepMemories: z.boolean().default(false),
  /** Erases a memory this long after it was stored or last said. */
  memoryDays: days,
  /** Deletes an entry of the audit trail this long after it was made, unless its action is still open. */
  auditDays: days,
});

export type RetentionOptions = z.output<typeof retentionOptionsSchema>;

const RETENTION_JOB: RecurringJob = { name: "privacy.retention", everyMs: 3_600_000 };
const DAY_MS = 86_400_000;
const PER_ROUND = 1000;

/** Erases what `due` selects, owner by owner and round by round, until a round erases nothing. */
async function sweep(
  { db }: ErasureDeps,
  { due, before, signal }: { due: string; before: Date; signal: AbortSignal },
  erase: (scope: Scope, ids: string[]) => Promise<number>,
): Promise<number> {
  let total = 0;
  for (let last = -1; total > last; ) {
    last = total;
    const owners = await db.query<{ scope: Scope; ids: string[] }>(
      `SELECT ${scopeJson("s")} AS scope, array_agg(due.id) AS ids FROM (${due} LIMIT ${PER_ROUND}) due
       JOIN recallgate.scopes s ON s.id = due.scope_id GROUP BY s.id`,
      [before],
    );
    for (const { scope, ids } of owners) {
      signal.throwIfAborted();
      total += await erase(scope, ids);
    }
  }
  return total;
}

function expireThreads(deps: ErasureDeps, before: Date, keepMemories: boolean, signal: AbortSignal): Promise<number> {
  const due = "SELECT id, scope_id FROM recallgate.threads WHERE updated_at < $1 AND (lease_until > now()) IS NOT TRUE";
  return sweep(deps, { due, before, signal }, async (scope, ids) => {
    return (await runErasure(deps, (tx) => eraseThreads(tx, scope, ids, { idleSince: before, keepMemories }))).threads;
  });
}

function expireMemories(deps: ErasureDeps, before: Date, signal: AbortSignal): Promise<number> {
  const isOld = "greatest(created_at, said_at) < $1";
  const due = `SELECT id, scope_id FROM recallgate.memories WHERE ${isOld}`;
  return sweep(deps, { due, before, signal }, async (scope, ids) => {
    const sql = `DELETE FROM recallgate.memories WHERE ${isOld} AND scope_id = $2 AND id = ANY ($3) RETURNING id, text`;
    const receipt = await runErasure(deps, (tx) =>
      eraseMemories(tx, scope.id, () => tx.query(sql, [before, scope.id, ids])),
    );
    return receipt.memories;
  });
}

const SETTLED_LONG_AGO = `e.at < $1 AND NOT EXISTS (SELECT FROM recallgate.actions a
  WHERE a.id = e.action_id AND a.status IN ('pending', 'approved', 'running', 'unknown'))`;

/** The hourly job that enforces the limits. With none set there is no job. */
export function retentionJobs(
  deps: ErasureDeps,
  { threadDays, memoryDays, auditDays, keepMemories }: RetentionOptions,
): { recurring: RecurringJob[]; handlers: Record<string, JobHandler> } {
  if (!threadDays && !memoryDays && !auditDays) return { recurring: [], handlers: {} };
  const ago = (count: number): Date => new Date(deps.now().getTime() - count * DAY_MS);
  const enforce: JobHandler = async (_, { signal }) => {
    const threads = threadDays ? await expireThreads(deps, ago(threadDays), keepMemories, signal) : 0;
    const memories = memoryDays ? await expireMemories(deps, ago(memoryDays), signal) : 0;
    const audit = auditDays ? await deleteAudit(deps.db, SETTLED_LONG_AGO, [ago(auditDays)]) : 0;
    deps.logger.info({ threads, memories, audit }, "retention erased what was past its limit");
  };
  return { recurring: [RETENTION_JOB], handlers: { [RETENTION_JOB.name]: enforce } };
}
