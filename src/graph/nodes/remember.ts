import type { GraphDeps } from "../deps.js";
import { type Run, storeMessages } from "../run.js";
import type { Update } from "../state.js";

/** Stores the reply, and queues background memory work with it. */
export async function remember(deps: GraphDeps, run: Run): Promise<Update> {
  await storeMessages(deps, run);
  return {};
}
