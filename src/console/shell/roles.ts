// The server enforces these. The console only avoids offering what would be refused.
import type { Me } from "../api/shapes.js";

export type View = "inbox" | "chat" | "memory" | "audit";

export function viewsOf({ role }: Me): [View, ...View[]] {
  return role === "reviewer" ? ["inbox", "audit"] : ["inbox", "chat", "memory", "audit"];
}

export const maySettle = ({ role }: Me): boolean => role === "reviewer" || role === "admin";

/** The name under which this key decides. An application decides as the user that it acts for. */
export const nameFor = ({ role, name }: Me, requester = name): string => (role === "application" ? requester : name);
