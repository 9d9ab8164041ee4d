import { setTimeout as sleep } from "node:timers/promises";
import { errorLabel } from "../../db/errors.js";
import { RecallgateError } from "../../errors.js";
import type { Recallgate } from "../../recallgate.js";
import type { ApiKey } from "../auth/keys.js";
import { createShare, overloaded } from "../http/limits.js";
import type { ServerSettings } from "../options.js";
import { type Execution, execute } from "./execution.js";
import type { Journal } from "./journal.js";
import type { ClaimedRun, NewRun, Run } from "./run.js";
import { adoptRuns, cancelRun, insertRun, purgeRuns, renewRuns } from "./store.js";

const TICK_MS = 500;
const PURGE_MS = 60_000;

/** Carries out the runs that this server accepts, and those that another leaves behind. */
export interface Runner {
  start(): void;
  checkOpen(): void;
  /** Whether `stop` has finished. */
  readonly stopped: boolean;
  /** Holds one of the server's places during `work`, or throws `overloaded` or `rate_limited` before it starts. */
  admit<Result>(key: ApiKey, work: () => Promise<Result>): Promise<Result>;
  /** Once this returns, the run is in the database. `prepare` runs only if there is room. */
  submit(key: ApiKey, prepare: () => Promise<NewRun>): Promise<{ run: Run; journal: Journal }>;
  cancel(runId: string, options: { withdraw: boolean }): Promise<void>;
  journalOf(runId: string): Journal | undefined;
  stop(): Promise<void>;
}

export function createRunner(gate: Recallgate, { maxRuns, shutdownMs }: ServerSettings): Runner {
  const { db, logger } = gate.internals;
  const { leaseMs } = gate.internals.settings.threads;
  const executions = new Map<string, Execution>();
  const admitted = new Set<Promise<unknown>>();
  const share = createShare(maxRuns, "runs");
  let phase: "serving" | "stopping" | "stopped" = "serving";
  let timer: NodeJS.Timeout | undefined;
  let ticking: Promise<void> | undefined;
  let purgedAt = Number.NEGATIVE_INFINITY;
  let failing = false;

  function launch(run: ClaimedRun): Execution {
    const execution = execute(gate, run);
    executions.set(run.id, execution);
    void execution.done.then(() => executions.delete(run.id));
    return execution;
  }

  async function renew(): Promise<void> {
    const mine = [...executions.values()];
    if (mine.length === 0) return;
    const rows = await renewRuns(
      db,
      mine.map(({ run }) => run),
      leaseMs,
    );
    const cancelled = new Map(rows.map((row) => [row.id, row.cancelled]));
    for (const { run, cancel, abandon } of mine) {
      if (!cancelled.has(run.id)) abandon();
      else if (cancelled.get(run.id)) cancel();
    }
  }

  async function tick(): Promise<void> {
    try {
      await renew();
      if (phase !== "serving") return;
      // These are taken even with no room: runs that fill the places may be queued behind them.
      const adopted = await adoptRuns(db, [...executions.keys()], leaseMs);
      if (adopted.length > 0) logger.warn({ count: adopted.length }, "took over unfinished runs");
      for (const run of adopted) launch(run);
      if (performance.now() - purgedAt > PURGE_MS) {
        purgedAt = performance.now();
        await purgeRuns(db);
      }
      failing = false;
    } catch (error) {
      if (!failing) logger.warn({ error: errorLabel(error) }, "runs can't be read; still trying");
      failing = true;
    }
  }

  function checkOpen(): void {
    if (phase !== "serving") throw new RecallgateError("closed", "The server is shutting down.", "Try again.");
  }

  async function admit<Result>(key: ApiKey, work: () => Promise<Result>): Promise<Result> {
    checkOpen();
    if (executions.size + admitted.size >= maxRuns) throw overloaded("The server has too many runs under way.");
    share.check(key);
    const working = work();
    share.hold(key, working);
    admitted.add(working);
    return working.finally(() => admitted.delete(working));
  }

  async function drain(): Promise<void> {
    await Promise.allSettled([ticking, ...admitted]);
    await Promise.all([...executions.values()].map(({ done }) => done));
  }

  return {
    checkOpen,
    admit,
    get stopped() {
      return phase === "stopped";
    },
    journalOf: (runId) => executions.get(runId)?.journal,
    submit: (key, prepare) =>
      admit(key, async () => {
        const execution = launch(await insertRun(db, await prepare(), leaseMs));
        share.hold(key, execution.done);
        return execution;
      }),

    start() {
      const beat = (): void => {
        ticking ??= tick().finally(() => {
          ticking = undefined;
        });
      };
      timer = setInterval(beat, Math.min(TICK_MS, leaseMs / 3));
    },

    async cancel(runId, { withdraw }) {
      await cancelRun(db, runId, withdraw);
      executions.get(runId)?.cancel();
    },

    async stop() {
      phase = "stopping";
      await Promise.race([drain(), sleep(shutdownMs, undefined, { ref: false })]);
      for (const { abandon } of executions.values()) abandon();
      await Promise.all([...executions.values()].map(({ done }) => done));
      clearInterval(timer);
      await ticking;
      phase = "stopped";
    },
  };
}
