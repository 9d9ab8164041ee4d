import { interrupt } from "@langchain/langgraph";
import { isPending, isRunnable } from "../../actions/action.js";
import { reviewRequest } from "../../actions/review-request.js";
import { toLangChain } from "../../memory/message.js";
import { closeBatch, openActions } from "../batch.js";
import type { GraphDeps } from "../deps.js";
import type { Run } from "../run.js";
import type { Update } from "../state.js";

/** Pauses while any action awaits a person. With nothing approved, it tells the model so, and the model revises. */
export async function humanReview(deps: GraphDeps, run: Run): Promise<Update> {
  const batch = await openActions(deps, run);
  const pending = batch.filter(isPending);
  // LangGraph replays stored resume values into later interrupts, so the guard gives it none: decisions go to the
  // ledger, and this node runs again. The loop is for a value that got there some other way.
  while (pending.length > 0) interrupt(reviewRequest(pending, (tool) => deps.toolbox.find(tool)?.jsonSchema));
  if (batch.some(isRunnable)) return {};
  return { messages: (await closeBatch(deps, run, batch)).map(toLangChain) };
}
