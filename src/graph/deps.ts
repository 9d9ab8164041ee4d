import type { Action } from "../actions/action.js";
import type { DecideDeps } from "../actions/decide.js";
import type { BatchDeps } from "../actions/run-batch.js";
import type { JobRequest } from "../jobs/request.js";
import type { LongTerm } from "../memory/long-term.js";
import type { Search } from "../memory/search/search.js";
import type { ModelCaller } from "../models/caller.js";
import type { FencedSaver } from "../threads/checkpointer.js";
import type { Leases } from "../threads/lease.js";
import type { ThreadOptions } from "../threads/options.js";
import type { Scope } from "../threads/scope.js";
import type { Window } from "../window/window.js";

/** All that the graph is made from. */
export interface GraphDeps extends DecideDeps, BatchDeps {
  leases: Leases;
  saver: FencedSaver;
  window: Window;
  caller: ModelCaller;
  search: Search;
  longTerm: LongTerm;
  threadOptions: ThreadOptions;
  maxSteps: number;
  requireActionId: boolean;
  /** Makes a thread's checkpoint again from its transcript, with no model call and no tool run. */
  refreshThread(threadId: string): Promise<void>;
  /** Empties the caches of this process that are keyed by text. */
  dropCaches(): void;
  /** The scoped memory handle that tools get. */
  memoryFor(scope: Scope): unknown;
  /** Background work for new messages. `finished` is the batch whose results they are, if they are. */
  jobsAfterMessages(scope: Scope, threadId: string, finished?: readonly Action[]): JobRequest[];
}
