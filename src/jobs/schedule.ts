import type { Queryable } from "../db/queryable.js";
import { JOBS, TASKS } from "./store.js";

/** A job that is queued once per period, however many processes there are. Its payload is empty. */
export interface RecurringJob {
  name: string;
  everyMs: number;
}

const NAMED = `task_id IN (SELECT id FROM ${TASKS} WHERE identifier = ANY($1))`;

/** How many jobs with one of `names` could start now, counting no further than `limit`. */
export async function countDue(db: Queryable, names: string[], limit: number): Promise<number> {
  const sql = `SELECT FROM ${JOBS} WHERE is_available AND run_at <= now() AND ${NAMED} LIMIT $2`;
  return (await db.query(sql, [names, limit])).length;
}

/** Makes jobs due that only wait out a `delayMs`, except those in `skip`. Returns what identifies each one's work. */
export async function skipDelays(db: Queryable, names: string[], skip: string[]): Promise<string[]> {
  const identity = "task_id || payload::text";
  const rows = await db.query<{ identity: string }>(
    `UPDATE ${JOBS} SET run_at = least(run_at, now()) WHERE id IN (
       SELECT id FROM ${JOBS} WHERE is_available AND attempts = 0 AND flags IS NULL AND ${NAMED}
         AND ${identity} <> ALL($2) FOR NO KEY UPDATE SKIP LOCKED)
     RETURNING ${identity} AS identity`,
    [names, skip],
  );
  return rows.map((row) => row.identity);
}

/** Queues the recurring jobs whose period has passed. The row's lock picks one process to do it. */
export async function queueRecurring(db: Queryable, recurring: readonly RecurringJob[]): Promise<void> {
  if (recurring.length === 0) return;
  await db.query(
    `WITH wanted AS (
       SELECT name, now() - "everyMs" * interval '1 millisecond' AS since
       FROM jsonb_to_recordset($1) AS (name text, "everyMs" float8)
     ), claimed AS (
       INSERT INTO recallgate.recurring_jobs AS r (name, queued_at)
       SELECT name, now() FROM wanted w
       WHERE NOT EXISTS (SELECT FROM recallgate.recurring_jobs WHERE name = w.name AND queued_at > w.since)
       ORDER BY name
       ON CONFLICT (name) DO UPDATE SET queued_at = now()
         WHERE r.queued_at <= (SELECT max(since) FROM wanted WHERE name = r.name)
       RETURNING name
     )
     SELECT recallgate.enqueue(jsonb_agg(jsonb_build_object('name', name, 'key', 'recurring', 'payload', '{}'::jsonb)))
     FROM claimed`,
    [JSON.stringify(recurring)],
  );
}

/** Tells other workers that these jobs are still being worked on. */
export async function renewLocks(db: Queryable, ids: string[]): Promise<void> {
  await db.query(`UPDATE ${JOBS} SET locked_at = now() WHERE id = ANY($1) AND locked_at IS NOT NULL`, [ids]);
}

/** Frees the jobs of workers that have gone silent, which graphile-worker alone would do after four hours. */
export async function freeAbandoned(db: Queryable, leaseMs: number, inHand: string[]): Promise<number> {
  const rows = await db.query(
    `UPDATE ${JOBS} SET locked_at = NULL, locked_by = NULL, last_error = 'WorkerLost' WHERE id IN (
       SELECT id FROM ${JOBS} WHERE locked_at < now() - $1 * interval '1 millisecond' AND id <> ALL($2)
       FOR NO KEY UPDATE SKIP LOCKED)
     RETURNING id`,
    [leaseMs, inHand],
  );
  return rows.length;
}

/** Hands back a job that shutdown interrupted, without counting the attempt against it. */
export async function handBack(db: Queryable, id: string, lockedBy: string | null): Promise<void> {
  await db.query(
    `UPDATE ${JOBS} SET locked_at = NULL, locked_by = NULL, attempts = attempts - 1 WHERE id = $1 AND locked_by = $2`,
    [id, lockedBy],
  );
}
