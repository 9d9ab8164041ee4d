import { z } from "zod";
import type { Queryable } from "../db/queryable.js";
import { parseOrThrow, RecallgateError } from "../errors.js";
import type { JobRequest } from "./request.js";

// graphile-worker's public view has no payloads and can't be updated, so this folder uses the tables behind it.
export const JOBS = "recallgate_jobs._private_jobs";
export const TASKS = "recallgate_jobs._private_tasks";

const STATE = "CASE WHEN j.locked_at IS NOT NULL THEN 'running' WHEN j.is_available THEN 'waiting' ELSE 'failed' END";

const filterSchema = z.strictObject({
  state: z.enum(["waiting", "running", "failed"]).optional(),
  limit: z.int().min(1).max(10_000).default(1000),
});

export type JobFilter = z.input<typeof filterSchema>;

/** A job has `failed` once its attempts are used up. Until then it is `waiting`, with its last error. */
export type JobState = NonNullable<JobFilter["state"]>;

export interface Job {
  id: string;
  name: string;
  state: JobState;
  payload: JobRequest["payload"];
  attempts: number;
  maxAttempts: number;
  runAt: Date;
  /** The last error's name and code, never its message. */
  error: string | null;
}

/** Jobs that are not done, soonest first. */
export async function listJobs(db: Queryable, filter: JobFilter = {}): Promise<Job[]> {
  const { state, limit } = parseOrThrow(filterSchema, filter, {
    code: "invalid_option",
    what: "The job filter",
    remedy: "Give a state of waiting, running or failed, or none.",
  });
  return db.query<Job>(
    `SELECT j.id::text, t.identifier AS name, ${STATE} AS state, j.payload, j.attempts,
            j.max_attempts AS "maxAttempts", j.run_at AS "runAt", j.last_error AS error
     FROM ${JOBS} j JOIN ${TASKS} t ON t.id = j.task_id
     WHERE $1::text IS NULL OR ${STATE} = $1 ORDER BY j.run_at, j.id LIMIT $2`,
    [state ?? null, limit],
  );
}

/** How many jobs are in each state. */
export async function countJobs(db: Queryable): Promise<Record<JobState, number>> {
  const counts = { waiting: 0, running: 0, failed: 0 };
  const rows = await db.query<{ state: JobState; count: number }>(
    `SELECT ${STATE} AS state, count(*)::int FROM ${JOBS} j GROUP BY 1`,
  );
  for (const { state, count } of rows) counts[state] = count;
  return counts;
}

/** Gives a job a fresh set of attempts, starting now unless it has a deadline still ahead. */
export async function retryJob(db: Queryable, id: string): Promise<void> {
  const sql = `UPDATE ${JOBS} SET attempts = 0, updated_at = now(),
                 run_at = CASE WHEN attempts = 0 AND flags ? 'deadline' THEN run_at ELSE now() END
               WHERE id = $1 AND locked_at IS NULL RETURNING id`;
  if (/^\d{1,18}$/.test(id) && (await db.query(sql, [id])).length > 0) return;
  const remedy = "List the jobs for the ids of those that failed.";
  throw new RecallgateError("not_found", "No failed or waiting job has that id.", remedy);
}

/** Deletes the jobs whose payload holds all of `match`, and counts them. A running one finishes but isn't retried. */
export async function removeJobs(db: Queryable, match: JobRequest["payload"]): Promise<number> {
  const pattern = JSON.stringify(match);
  if (pattern === "{}") {
    throw new RecallgateError("invalid_input", "An empty match would remove every job.", "Name a payload field.");
  }
  return (await db.query(`DELETE FROM ${JOBS} WHERE payload::jsonb @> $1::jsonb RETURNING id`, [pattern])).length;
}
