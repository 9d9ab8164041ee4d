import { z } from "zod";
import { bindDecisions, staleDecision } from "../actions/binding.js";
import { recordDecisions } from "../actions/decide.js";
import { invalidResume, type Resume } from "../actions/decision.js";
import { readLastBatch } from "../actions/ledger.js";
import { findActions } from "../actions/queries.js";
import { ownerOfThread } from "../threads/directory.js";
import { checkOwner, findThreadScope, type OwnerClaim, threadNotFound } from "../threads/ownership.js";
import type { Call } from "./call-config.js";
import type { GraphDeps } from "./deps.js";
import { findForkPoint, loadCheckpoint } from "./time-travel.js";

const interruptsSchema = z.union([z.object({ id: z.string() }), z.array(z.object({ id: z.string() }))]);

/** A resume may leave the owner out, but what it does say must be true. */
export function claimOf({ context: { tenantId, userId } }: Call): OwnerClaim {
  return userId === undefined ? { tenantId } : { tenantId, kind: "user", name: userId };
}

/** A resume that was meant for an earlier pause must not reach this one. */
async function checkCurrent(deps: GraphDeps, call: Call, { interruptId }: Resume): Promise<void> {
  if (await findForkPoint(deps, call.threadId, call.checkpointId)) {
    throw staleDecision("The thread has moved on from that checkpoint.");
  }
  if (interruptId === undefined) return;
  const writes = (await loadCheckpoint(deps, call.threadId))?.pendingWrites ?? [];
  const interrupts = writes.flatMap(([, channel, value]) =>
    channel === "__interrupt__" ? interruptsSchema.parse(value) : [],
  );
  if (!interrupts.some(({ id }) => id === interruptId))
    throw staleDecision("The thread isn't paused at that interrupt.");
}

/** Records a resume's decisions in the ledger. It needs no lease, so it means what was pending on arrival. */
export async function recordResume(deps: GraphDeps, call: Call, resume: Resume): Promise<void> {
  const { threadId, context, submittedAt = deps.now() } = call;
  const named = resume.decisions.flatMap(({ actionId }) => actionId ?? []);
  const nameless = named.length < resume.decisions.length;
  if (nameless && deps.requireActionId) throw invalidResume("This agent needs an actionId in every decision.");

  const batch = await readLastBatch(deps.db, threadId);
  const owner = batch[0] ? ownerOfThread(threadId, batch[0]) : await findThreadScope(deps.db, threadId);
  if (!owner) throw threadNotFound();
  checkOwner(owner, claimOf(call));
  if (nameless) await checkCurrent(deps, call, resume);

  const older = await findActions(
    deps.db,
    named.filter((id) => !batch.some((action) => action.id === id)),
  );
  const known = [...batch, ...older.filter((action) => action.threadId === threadId)];
  const bound = bindDecisions(resume, { batch, known }, submittedAt);
  await recordDecisions(deps, bound, { reviewer: context.reviewer, roles: context.roles });
}
