import type { RunnableConfig } from "@langchain/core/runnables";
import type { GraphDeps } from "../graph/deps.js";
import { type Blocks, createBlocks } from "../memory/blocks/blocks.js";
import type { LongTermMemory } from "../memory/long-term.js";
import type { Trust } from "../memory/recalled.js";
import { createErasure, type Erasure, type Forgetting } from "../privacy/erasure.js";
import type { Owner, ScopeRef } from "../threads/scope.js";
import { actionContext } from "../tools/traits.js";
import { createWindowMemory, type WindowMemory } from "../window/summaries.js";
import { createThreadMemory, type ThreadMemory } from "./thread-memory.js";

/** One user's or one space's memory. It can reach nobody else's. */
export interface Memory extends Omit<LongTermMemory, "forget">, Forgetting, Erasure, ThreadMemory, WindowMemory {
  readonly owner: Owner;
  /** Labelled notes that are in every prompt. */
  readonly blocks: Blocks;
}

/** `trust` is that of the memories written through it. */
export function createMemory(deps: GraphDeps, ref: ScopeRef, trust: Trust = "operator"): Memory {
  return deps.telemetry.writes<Memory>({
    owner: ref.owner,
    blocks: deps.telemetry.writes(createBlocks(deps.db, ref), "blocks."),
    ...deps.longTerm.handle(ref, trust),
    ...createThreadMemory(deps, ref),
    ...createWindowMemory(deps, ref),
    ...createErasure(deps, ref),
  });
}

/** Inside a tool: the memory of the thread's owner. `config` is the tool's second argument. */
export function toolMemory(config: RunnableConfig): Memory {
  actionContext(config);
  return config.configurable?.memory();
}
