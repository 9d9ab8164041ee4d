import type { GraphDeps } from "../deps.js";
import type { Run } from "../run.js";
import type { State, Update } from "../state.js";
import { compact } from "../view.js";

/** Folds the oldest messages into the running summary. */
export async function summarize(deps: GraphDeps, run: Run, state: State): Promise<Update> {
  await compact(deps, run, state.messages);
  return { summary: run.summary ?? null };
}
