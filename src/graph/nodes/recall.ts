import { isDeepStrictEqual } from "node:util";
import type { GraphDeps } from "../deps.js";
import { type Run, storeMessages } from "../run.js";
import type { State, Update } from "../state.js";
import { recallFor } from "../view.js";

/** Stores the new input in the transcript, and finds the memories that bear on it. */
export async function recall(deps: GraphDeps, run: Run, state: State): Promise<Update> {
  await storeMessages(deps, run);
  if (!run.silent && !run.batch) await recallFor(deps, run, state.messages);
  // The thread's row has the summary; the state mirrors it for Studio and for forks.
  return isDeepStrictEqual(state.summary ?? undefined, run.summary) ? {} : { summary: run.summary ?? null };
}
