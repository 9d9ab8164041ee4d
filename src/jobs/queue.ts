import { errorLabel } from "../db/errors.js";
import { RecallgateError } from "../errors.js";
import { drainJobs } from "./drain.js";
import { type JobsOptions, jobsOptionsSchema } from "./options.js";
import { queueRecurring, type RecurringJob } from "./schedule.js";
import { countJobs, type Job, type JobFilter, type JobState, listJobs, retryJob } from "./store.js";
import { createWorker, type WorkerParts } from "./worker.js";

export { type JobsOptions, jobsOptionsSchema } from "./options.js";
export type { RecurringJob } from "./schedule.js";
export { type Job, type JobFilter, type JobState, removeJobs } from "./store.js";

export interface Queue {
  /** Starts working in the background, unless `worker` is false. An idle worker doesn't keep the process alive. */
  start(): Promise<void>;
  /** Takes no more jobs, lets running ones finish for `shutdownMs`, then aborts them and hands them back. */
  stop(): Promise<void>;
  /** Runs every job that is due or merely delayed, and those that they queue. A job's failure shows in `list`. */
  drain(): Promise<void>;
  list(filter?: JobFilter): Promise<Job[]>;
  /** Gives a failed job a fresh set of attempts. */
  retry(id: string): Promise<void>;
  /** How many jobs are in each state, across all processes. */
  depth(): Promise<Record<JobState, number>>;
}

export interface QueueParts extends Omit<WorkerParts, "options"> {
  recurring?: readonly RecurringJob[];
  options?: Partial<JobsOptions>;
}

/** The job queue. It takes only the jobs that `handlers` names, and leaves the rest to other processes. */
export function createQueue({ db, logger, handlers, recurring = [], options: given = {} }: QueueParts): Queue {
  const options = jobsOptionsSchema.parse(given);
  const parts = { db, logger, handlers, options };
  const worker = createWorker(parts);
  const upkeepMs = Math.min(options.leaseMs / 4, ...recurring.map(({ everyMs }) => everyMs / 4));
  const stopped = new AbortController();
  const watched = new WeakSet<Promise<void>>();
  let timer: NodeJS.Timeout | undefined;
  let polling: Promise<void> | undefined;
  let stopping: Promise<void> | undefined;
  let lastUpkeep = Number.NEGATIVE_INFINITY;
  let failing = false;

  async function upkeep(): Promise<void> {
    await worker.recover();
    await queueRecurring(db, recurring);
    lastUpkeep = performance.now();
  }

  async function look(): Promise<void> {
    try {
      if (performance.now() - lastUpkeep >= upkeepMs) await upkeep();
      await worker.fill();
      failing = false;
    } catch (error) {
      // Once per outage, not once per poll.
      if (!failing) logger.warn({ error: errorLabel(error) }, "the job queue can't be read; still trying");
      failing = true;
    }
  }

  function poll(): void {
    if (stopped.signal.aborted) return;
    polling ??= look().finally(() => {
      polling = undefined;
    });
  }

  /** A busy worker looks again as soon as a lane ends, so that a backlog doesn't move at the pace of the poll. */
  function keepBusy(): void {
    for (const lane of worker.lanes) {
      if (!watched.has(lane)) lane.then(poll, poll);
      watched.add(lane);
    }
  }

  return {
    async start() {
      if (!options.worker || timer || stopped.signal.aborted) return;
      worker.observers.add(keepBusy);
      // The first look waits too, so that a short command doesn't take jobs only to hand them back.
      timer = setInterval(poll, options.pollMs).unref();
    },

    stop() {
      stopped.abort();
      clearInterval(timer);
      stopping ??= Promise.all([polling, worker.stop()]).then(() => {});
      return stopping;
    },

    async drain() {
      if (stopping) throw new RecallgateError("closed", "The job queue has been stopped.", "Open Recallgate again.");
      await upkeep();
      await drainJobs(worker, parts, stopped.signal);
    },

    list: (filter) => listJobs(db, filter),
    retry: (id) => retryJob(db, id),
    depth: () => countJobs(db),
  };
}
