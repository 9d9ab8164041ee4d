import { v5 } from "@langchain/core/utils/uuid";

const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;
const NAMESPACE = "5f0c1d0e-6b0a-4c55-9d53-7a1f3e2b8c41";

/** The dev server takes only UUIDs as thread ids, so a thread with another id goes by one derived from it. */
export interface Aliases {
  /** The dev server's id for one of our threads. */
  toStudio(threadId: string): string;
  /** Our id for one of the dev server's threads, once `toStudio` has seen it. */
  fromStudio(studioId: string): string;
}

export function createAliases(): Aliases {
  const ours = new Map<string, string>();
  return {
    toStudio(threadId) {
      if (UUID.test(threadId)) return threadId;
      const alias = v5(threadId, NAMESPACE);
      ours.set(alias, threadId);
      return alias;
    },
    fromStudio: (studioId) => ours.get(studioId) ?? studioId,
  };
}
