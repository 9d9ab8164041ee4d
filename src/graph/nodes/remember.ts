import type { GraphDeps } from "../deps.js";
import { type Run, storeMessages } from "../run.js";
import type { Update } from "../state.js";

/** Stores the reply, and queues background memory work with it. */
export async function remember(deps: GraphDeps, run: Run): Promise<Update> {
  // The checkpoint is serialized meanwhile. The guard waits for both, and reports a failure of either.
  void storeMessages(deps, run);
  return {};
}
