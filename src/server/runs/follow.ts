import { setTimeout as sleep } from "node:timers/promises";
import type { Queryable } from "../../db/queryable.js";
import { retryWhileDown } from "../../db/retry.js";
import { RecallgateError } from "../../errors.js";
import type { Journal } from "./journal.js";
import { isActive, type Outcome, type Run, type RunEvent } from "./run.js";
import type { Runner } from "./runner.js";
import { listRuns, readEvents } from "./store.js";

const POLL_MS = 200;

export interface Following {
  run: Run;
  /** Given to the request that started the run, which may be over before the response is read. */
  journal?: Journal;
  /** The id of the last event that the client has. */
  after: number;
  signal: AbortSignal;
  /** The thread's values now, as JSON. They stand in for events that weren't kept. */
  currentValues(): Promise<string>;
}

const GONE: Outcome = {
  status: "error",
  error: { error: "erased", message: "The run was deleted with its thread or its message. Start again." },
};

function* endingOf({ id }: Run, { status, error }: Outcome): Generator<RunEvent> {
  if (error) yield { event: "error", data: JSON.stringify(error) };
  yield { event: "end", data: JSON.stringify({ run_id: id, status }) };
}

/** A run's events up to its end: from memory while this server has the run, else from the database. */
export async function* follow(
  { db, runner }: { db: Queryable; runner: Runner },
  { run, journal: given, after: seen, signal, currentValues }: Following,
): AsyncGenerator<RunEvent> {
  let after = seen;
  for (let journal = given ?? runner.journalOf(run.id); ; journal = runner.journalOf(run.id)) {
    for (const reader = journal?.read(after, signal); reader; ) {
      const next = await reader.next();
      if (next.done && next.value) return yield* endingOf(run, next.value);
      if (next.done) break;
      after = next.value.id;
      yield next.value;
    }
    if (runner.stopped) throw new RecallgateError("closed", "The server has shut down.", "Join the run on another.");

    // The status is read first: a run's last events are stored before it ends.
    const [current] = await retryWhileDown(() => listRuns(db, run.threadId, { id: run.id }));
    if (!current) return yield* endingOf(run, GONE);
    const events = current.resumable ? await retryWhileDown(() => readEvents(db, run.id, after)) : [];
    yield* events;
    after = events.at(-1)?.id ?? after;
    if (events.length > 0) continue;
    if (!isActive(current)) {
      if (!current.resumable) yield { event: "values", data: await retryWhileDown(currentValues) };
      return yield* endingOf(run, current);
    }
    await sleep(POLL_MS, undefined, { signal });
  }
}
