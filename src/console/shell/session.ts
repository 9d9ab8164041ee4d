import { createContext, use } from "react";
import type { Api } from "../api/api.js";
import type { Me } from "../api/shapes.js";

export interface Session {
  api: Api;
  me: Me;
  /** `farewell` is shown on the sign-in page. */
  signOut(farewell?: string): void;
}

export const SessionContext = createContext<Session | undefined>(undefined);

export function useSession(): Session {
  const session = use(SessionContext);
  if (!session) throw new Error("This view needs someone to be signed in.");
  return session;
}
