import type { BaseMessage } from "@langchain/core/messages";
import type { GraphDeps } from "./deps.js";
import { type Run, storeMessages } from "./run.js";
import { loadCheckpoint, messagesAt } from "./time-travel.js";
import { recallFor } from "./view.js";

/**
 * Begins the `recall` node's two statements for a plain new message, so that the database works while LangGraph sets
 * itself up. The node waits for both, and reports their failure.
 */
export async function headStart(deps: GraphDeps, run: Run, input: readonly BaseMessage[]): Promise<void> {
  void storeMessages(deps, run);
  run.lease.loaded = await loadCheckpoint(deps, run.lease.threadId);
  recallFor(deps, run, [...messagesAt(run.lease.loaded), ...input]).catch(() => {});
}
