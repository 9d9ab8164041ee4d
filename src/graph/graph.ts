import type { RunnableConfig } from "@langchain/core/runnables";
import { AsyncLocalStorageProviderSingleton } from "@langchain/core/singletons";
import type { IterableReadableStream } from "@langchain/core/utils/stream";
import { END, type LangGraphRunnableConfig } from "@langchain/langgraph";
import { parseCall } from "./call-config.js";
import type { GraphDeps } from "./deps.js";
import { createGuard } from "./guard.js";
import { checkUpdate } from "./input.js";
import { REFRESH_KEY } from "./reconcile.js";
import { loadCheckpoint } from "./time-travel.js";
import { type AgentGraph, NODES_PER_STEP, wireGraph } from "./wiring.js";

type Options = LangGraphRunnableConfig & { durability?: string; checkpointDuring?: boolean; timeout?: number };
type Supersteps = Parameters<AgentGraph["bulkUpdateState"]>[1];

/** The part of a compiled graph that the guard replaces, without the generics that overriding would have to repeat. */
interface Overridable {
  config?: Options;
  stream(input: unknown, options?: Options): Promise<IterableReadableStream<unknown>>;
  streamEvents(...args: unknown[]): unknown;
  bulkUpdateState(config: Options, supersteps: Supersteps): Promise<RunnableConfig>;
}

/** Inside another graph's node, LangGraph would hand us that graph's checkpointer and context. */
function asRootRun<Result>(work: () => Result): Result {
  return AsyncLocalStorageProviderSingleton.getInstance().run(undefined, work);
}

/** The graph, with the guard inside it: `invoke`, `batch`, `streamEvents` and `withConfig` copies all reach `stream`. */
export function createGraph(deps: GraphDeps): { graph: AgentGraph; close(): Promise<void> } {
  const guard = createGuard(deps);
  const compiled = wireGraph(deps, guard.runOf);
  const Compiled = compiled.constructor as new (fields: object) => Overridable;
  const recursionLimit = (deps.maxSteps + 2) * NODES_PER_STEP;

  class GuardedGraph extends Compiled {
    constructor(fields: object) {
      super(fields);
      // `langgraphjs dev` assigns its in-memory checkpointer here, which would take threads out of Postgres.
      Object.defineProperty(this, "checkpointer", { get: () => deps.saver, set: () => {}, enumerable: true });
    }

    override stream(input: unknown, options: Options = {}): Promise<IterableReadableStream<unknown>> {
      const durability =
        options.checkpointDuring === undefined ? (options.durability ?? this.config?.durability ?? "exit") : undefined;
      const merged = (config: Options): Options => ({
        ...options,
        ...config,
        durability,
        recursionLimit,
        signal: undefined,
        timeout: undefined,
      });
      return asRootRun(async () =>
        guard.stream(parseCall(this.config, options), input, {
          stream: (checked, config) => super.stream(checked, merged(config)),
          echo: (state, config) => new Compiled({ ...this, checkpointer: undefined }).stream(state, merged(config)),
        }),
      );
    }

    override streamEvents(...args: unknown[]): unknown {
      return asRootRun(() => super.streamEvents(...args));
    }

    override bulkUpdateState(options: Options, supersteps: Supersteps): Promise<RunnableConfig> {
      // Where it goes next is the guard's business, so LangGraph needn't guess which node an update stands for.
      const placed = supersteps.map(({ updates }) => ({
        updates: updates.map((update) => ({ ...update, asNode: update.asNode ?? "remember" })),
      }));
      return asRootRun(async () => {
        const call = parseCall(this.config, options);
        const updates = placed.flatMap((step) => step.updates);
        for (const { values } of updates) checkUpdate(values, deps.threadOptions.maxMessageBytes);
        const { written, paused } = await guard.update(
          call,
          (config) => super.bulkUpdateState({ ...options, ...config }, placed),
          // This is how Agent Inbox dismisses a thread.
          updates.some(({ asNode }) => asNode === END),
        );
        if (!paused) return written;
        // The new checkpoint has no interrupt, so no UI would show the action that still waits.
        const refresh = { configurable: { thread_id: call.threadId, [REFRESH_KEY]: true } };
        for await (const _ of await this.stream(null, refresh));
        return (await loadCheckpoint(deps, call.threadId))?.config ?? written;
      });
    }
  }

  const graph: object = new GuardedGraph({ ...compiled });
  return { graph: graph as AgentGraph, close: guard.close };
}
