import type { RunnableConfig } from "@langchain/core/runnables";
import { toLangChain } from "../../memory/message.js";
import { executeBatch, openActions } from "../batch.js";
import type { GraphDeps } from "../deps.js";
import type { Run } from "../run.js";
import type { State, Update } from "../state.js";

/** Runs what the ledger says is approved. It never reads the state, so no edit or replay of that can run anything. */
export async function execute(deps: GraphDeps, run: Run, _state: State, config: RunnableConfig): Promise<Update> {
  const results = await executeBatch(deps, run, await openActions(deps, run), config);
  return { messages: results.map(toLangChain) };
}
