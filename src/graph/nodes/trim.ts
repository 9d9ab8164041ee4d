import type { GraphDeps } from "../deps.js";
import type { Run } from "../run.js";
import type { State, Update } from "../state.js";
import { evictions } from "../view.js";

/** Removes from the window what the summary now covers. The transcript keeps it. */
export async function trim(deps: GraphDeps, run: Run, state: State): Promise<Update> {
  return { messages: evictions(deps, run, state.messages) };
}
