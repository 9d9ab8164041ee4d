import { z } from "zod";
import { RecallgateError } from "../errors.js";
import { idSchema } from "../ids.js";
import type { Action, Requirements } from "./action.js";

/** Who is deciding. In process these are taken on trust; the server takes them from the API key. */
export const reviewerSchema = z.object({
  reviewer: idSchema.optional(),
  roles: z.array(z.string()).optional(),
});
export type Reviewer = z.infer<typeof reviewerSchema>;

export const ANONYMOUS = "(anonymous)";

/** Both sets of requirements hold, so that an edit can't shed one. */
export function stricter(before: Requirements, after: Requirements): Requirements {
  const reviewers = Math.max(before.reviewers ?? 1, after.reviewers ?? 1);
  return { ...before, ...after, ...(reviewers > 1 && { reviewers }) };
}

function forbidden(problem: string): RecallgateError {
  return new RecallgateError(
    "forbidden",
    problem,
    "It is still pending. Have a reviewer who qualifies decide, passing `reviewer` and `roles`.",
  );
}

/** Throws unless this reviewer may add an approval. Rejecting and responding run nothing, so anyone may. */
export function checkAuthority(
  { userId, approvals }: Pick<Action, "userId" | "approvals">,
  requires: Requirements,
  { reviewer, roles = [] }: Reviewer,
): void {
  if (requires.role !== undefined && !roles.includes(requires.role)) {
    throw forbidden(`Approving this action needs the role "${requires.role}".`);
  }
  if ((requires.notRequester || requires.reviewers) && reviewer === undefined) {
    throw forbidden("Approving this action needs a named reviewer.");
  }
  if (requires.notRequester && reviewer === userId) throw forbidden("The requester may not approve this action.");
  if (reviewer !== undefined && approvals.includes(reviewer)) {
    throw forbidden("This reviewer has already approved the action, and it needs another.");
  }
}
