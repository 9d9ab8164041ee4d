import type { BaseMessage } from "@langchain/core/messages";
import type { GraphDeps } from "./deps.js";
import { type Run, storeMessages } from "./run.js";
import { loadCheckpoint, messagesAt } from "./time-travel.js";
import { recallFor } from "./view.js";

/**
 * Begins the `recall` node's work for a plain new message, so that the database searches while LangGraph sets itself up.
 * The node waits for the search, and reports its failure.
 */
export async function headStart(deps: GraphDeps, run: Run, input: readonly BaseMessage[]): Promise<void> {
  const [latest] = await Promise.all([loadCheckpoint(deps, run.lease.threadId), storeMessages(deps, run)]);
  run.lease.loaded = latest;
  recallFor(deps, run, [...messagesAt(latest), ...input]).catch(() => {});
}
