import type { ThreadInfo } from "./directory.js";
import type { OwnerSelector } from "./scope.js";

/** Whose memory holds a thread. */
export function ownerSelectorOf({ id, tenantId, userId, space }: ThreadInfo): OwnerSelector {
  if (userId !== undefined) return { tenantId, userId };
  return space === undefined ? { tenantId, privateThread: id } : { tenantId, space };
}
