import { setMaxListeners } from "node:events";
import type { Job } from "graphile-worker";
import { errorLabel } from "../db/errors.js";
import type { Queryable } from "../db/queryable.js";
import { hasCode } from "../errors.js";
import type { Logger } from "../logger.js";
import { createLane } from "./lane.js";
import type { JobsOptions } from "./options.js";
import type { JobHandler } from "./request.js";
import { countDue, freeAbandoned, handBack, renewLocks } from "./schedule.js";

/** A lane ends after this many jobs, so that whoever waits on it gets to look up. */
const JOBS_PER_LANE = 100;

export interface WorkerParts {
  db: Queryable;
  logger: Logger;
  handlers: Record<string, JobHandler>;
  options: JobsOptions;
}

export interface Worker {
  /** The lanes now running. Each rejects if the database failed under it. */
  readonly lanes: ReadonlySet<Promise<void>>;
  /** Each is told of every job that starts. */
  readonly observers: Set<(job: Job) => void>;
  /** Starts a lane for each due job, as far as `concurrency` allows. */
  fill(): Promise<void>;
  /** Frees the jobs of dead workers. */
  recover(): Promise<void>;
  stop(): Promise<void>;
}

async function settlesWithin(work: Promise<unknown>, ms: number): Promise<boolean> {
  let timer: NodeJS.Timeout | undefined;
  const timeout = new Promise<boolean>((resolve) => {
    timer = setTimeout(resolve, ms, false);
  });
  return Promise.race([work.then(() => true), timeout]).finally(() => clearTimeout(timer));
}

/** Runs this process's share of the jobs. It has no clock of its own: the queue says when to look for work. */
export function createWorker({ db, logger, handlers, options }: WorkerParts): Worker {
  const names = Object.keys(handlers);
  const lane = createLane(db, names);
  const lanes = new Set<Promise<void>>();
  const observers = new Set<(job: Job) => void>();
  const inHand = new Set<Job>();
  const shutdown = new AbortController();
  setMaxListeners(0, shutdown.signal);
  let heartbeat: NodeJS.Timeout | undefined;
  let stopping = false;

  const idsInHand = (): string[] => [...inHand].map((job) => job.id);
  const warn = (message: string) => (error: unknown) => logger.warn({ error: errorLabel(error) }, message);
  const beat = (): void => void renewLocks(db, idsInHand()).catch(warn("running jobs couldn't be renewed"));

  async function run(job: Job): Promise<void> {
    const fields = { job: job.id, task: job.task_identifier, attempt: job.attempts };
    if (stopping) return giveUp(job);
    if (inHand.size === 0) heartbeat = setInterval(beat, options.leaseMs / 4).unref();
    inHand.add(job);
    for (const observe of observers) observe(job);
    try {
      await handlers[job.task_identifier]?.(job.payload, { signal: shutdown.signal, attempt: job.attempts });
      logger.debug(fields, "job done");
    } catch (error) {
      if (hasCode(error, "erased")) return logger.debug(fields, "job dropped, since its data was erased");
      if (shutdown.signal.aborted) return await giveUp(job);
      const label = errorLabel(error);
      if (job.attempts < job.max_attempts) logger.warn({ ...fields, error: label }, "job failed and will be retried");
      else logger.error({ ...fields, error: label }, "job failed on its last attempt");
      // The message is stored with the job, where erasure wouldn't find a user's text.
      throw new Error(label, { cause: error });
    } finally {
      inHand.delete(job);
      if (inHand.size === 0) clearInterval(heartbeat);
    }
  }

  /** Throws, or graphile-worker would delete the job. It records no failure for a job that it no longer holds. */
  async function giveUp(job: Job): Promise<never> {
    await handBack(db, job.id, job.locked_by).catch(warn("an interrupted job couldn't be handed back"));
    throw new Error("Shutdown");
  }

  function startLane(): void {
    let left = JOBS_PER_LANE;
    const running = lane(run, () => --left > 0 && !stopping).finally(() => lanes.delete(running));
    lanes.add(running);
    running.catch(warn("the job queue couldn't be updated"));
  }

  return {
    lanes,
    observers,

    async fill() {
      const free = (): number => (stopping ? 0 : options.concurrency - lanes.size);
      if (free() === 0) return;
      for (let due = await countDue(db, names, free()); due > 0 && free() > 0; due--) startLane();
    },

    async recover() {
      const count = await freeAbandoned(db, options.leaseMs, idsInHand());
      if (count > 0) logger.warn({ count }, "took back the jobs of a worker that went silent");
    },

    async stop() {
      stopping = true;
      const finished = Promise.allSettled(lanes);
      if (await settlesWithin(finished, options.shutdownMs)) return;
      shutdown.abort();
      if (await settlesWithin(finished, Math.max(options.shutdownMs, 1000))) return;
      clearInterval(heartbeat);
      logger.warn({ jobs: idsInHand() }, "jobs ignored the shutdown, and will run again when their lease ends");
    },
  };
}
