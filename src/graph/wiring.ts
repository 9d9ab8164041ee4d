import type { RunnableConfig } from "@langchain/core/runnables";
import {
  type CompiledStateGraph,
  END,
  type Interrupt,
  type LastValue,
  type Messages,
  START,
  StateGraph,
} from "@langchain/langgraph";
import type { ReviewRequest } from "../actions/review-request.js";
import type { GraphDeps } from "./deps.js";
import { execute } from "./nodes/execute.js";
import { humanReview } from "./nodes/human-review.js";
import { propose } from "./nodes/propose.js";
import { recall } from "./nodes/recall.js";
import { remember } from "./nodes/remember.js";
import { summarize } from "./nodes/summarize.js";
import { trim } from "./nodes/trim.js";
import type { Run } from "./run.js";
import { type Context, contextSchema, inputSchema, type State, stateSchema, type Update } from "./state.js";
import { viewOf } from "./view.js";

type Node = (deps: GraphDeps, run: Run, state: State, config: RunnableConfig) => Promise<Update>;

/** The most nodes that one round of tool calls passes through. */
export const NODES_PER_STEP = 5;

/** `runOf` finds the run that the guard started. Without one, the graph only echoes its input. */
export function wireGraph(deps: GraphDeps, runOf: (config: RunnableConfig) => Run | undefined): object {
  const node =
    (work: Node) =>
    async (state: State, config: RunnableConfig): Promise<Update> => {
      const run = runOf(config);
      run?.signal.throwIfAborted();
      return run ? work(deps, run, state, config) : {};
    };
  const toModel = ({ messages }: State, config: RunnableConfig): "summarize" | "propose" => {
    const run = runOf(config);
    return run && !run.batch && deps.window.overflows(viewOf(run, messages)) ? "summarize" : "propose";
  };
  const hasBatch = (config: RunnableConfig): boolean => runOf(config)?.batch !== undefined;
  const isSilent = (config: RunnableConfig): boolean => runOf(config)?.silent ?? runOf(config) === undefined;

  return new StateGraph({ state: stateSchema, input: inputSchema, context: contextSchema })
    .addNode("recall", node(recall))
    .addNode("summarize", node(summarize))
    .addNode("trim", node(trim))
    .addNode("propose", node(propose))
    .addNode("human_review", node(humanReview))
    .addNode("execute", node(execute))
    .addNode("remember", node(remember))
    .addEdge(START, "recall")
    .addConditionalEdges("recall", (state, config) => (isSilent(config) ? END : toModel(state, config)), [
      "summarize",
      "propose",
      END,
    ])
    .addEdge("summarize", "trim")
    .addEdge("trim", "propose")
    .addConditionalEdges("propose", (_, config) => (hasBatch(config) ? "human_review" : "remember"), [
      "human_review",
      "remember",
    ])
    .addConditionalEdges("human_review", (state, config) => (hasBatch(config) ? "execute" : toModel(state, config)), [
      "execute",
      "summarize",
      "propose",
    ])
    .addConditionalEdges("execute", toModel, ["summarize", "propose"])
    .addEdge("remember", END)
    .compile({ checkpointer: deps.saver, name: "agent" });
}

type NodeName =
  typeof START | typeof END | "recall" | "summarize" | "trim" | "propose" | "human_review" | "execute" | "remember";

/** Derived from the zod schemas, LangGraph's types would require every key of the context, and lack the interrupt. */
type Channels<Values> = { [Key in keyof Values]: LastValue<Values[Key]> };
type Output = State & { __interrupt__?: Interrupt<ReviewRequest>[] };

/** The agent's compiled graph. */
export type AgentGraph = CompiledStateGraph<
  State,
  { messages?: Messages },
  NodeName,
  typeof inputSchema,
  Channels<Output>,
  Channels<Context>
>;
