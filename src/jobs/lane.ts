import type { Job, RunOnceOptions, TaskList } from "graphile-worker";
import pRetry from "p-retry";
import pg from "pg";
import { JOBS_SCHEMA } from "../db/library-schemas.js";
import type { Queryable } from "../db/queryable.js";
import { hasCode } from "../errors.js";

/** Runs due jobs one after another, until none is left or `more` says no. */
export type Lane = (run: (job: Job) => Promise<void>, more: () => boolean) => Promise<void>;

/**
 * What graphile-worker gets for a client: each statement borrows a connection only while it runs. It never rejects,
 * since graphile-worker doesn't await its own bookkeeping, and a rejection there would kill the process.
 */
function forgivingClient(db: Queryable): { client: pg.PoolClient; settled(): Promise<void> } {
  const inFlight = new Set<Promise<unknown>>();
  const failures: unknown[] = [];
  async function query({ text, values }: pg.QueryConfig): Promise<{ rows: unknown[] }> {
    const rows = pRetry(() => db.query(text, values), {
      retries: 3,
      minTimeout: 250,
      shouldRetry: (error) => hasCode(error, "database_unavailable"),
    }).catch((error: unknown) => {
      failures.push(error);
      return [];
    });
    inFlight.add(rows);
    return { rows: await rows.finally(() => inFlight.delete(rows)) };
  }
  return {
    client: Object.assign(new pg.Client(), { query, release: () => {} }),
    async settled() {
      await Promise.all(inFlight);
      if (failures.length > 0) throw failures[0];
    },
  };
}

/**
 * graphile-worker claims, completes and backs off the jobs, in its run-once mode. Its continuous mode holds a
 * connection for LISTEN, which starves a small pool and hears nothing through a pooler or on the embedded database.
 */
export function createLane(db: Queryable, names: string[]): Lane {
  let shared: RunOnceOptions | undefined;
  return async (run, more) => {
    const { Logger, runTaskListOnce } = await import("graphile-worker");
    // One object for all runs, because graphile-worker keeps a cache for each that it sees and never drops it.
    shared ??= {
      schema: JOBS_SCHEMA,
      noPreparedStatements: true,
      noHandleSignals: true,
      // Its entries repeat ours, with stack traces. Every failure reaches our logger through `run` or `settled`.
      logger: new Logger(() => () => {}),
    };
    const tasks: TaskList = {};
    for (const name of names) {
      tasks[name] = (_payload, { job }) =>
        run(job).finally(() => {
          if (!more()) void pool.gracefulShutdown();
        });
    }
    const { client, settled } = forgivingClient(db);
    const pool = runTaskListOnce(shared, tasks, client);
    await pool.promise;
    await settled().catch((error: unknown) => {
      // That cache may now hold the empty answer to a failed statement.
      shared = undefined;
      throw error;
    });
  };
}
