import type { BaseMessage } from "@langchain/core/messages";
import type { Database } from "../../db/queryable.js";
import { parseOrThrow } from "../../errors.js";
import type { JobHandler, JobRequest } from "../../jobs/request.js";
import type { Logger } from "../../logger.js";
import type { Embedder } from "../../models/embeddings/embedder.js";
import type { Scope } from "../../threads/scope.js";
import type { MemoryKind, Recalled } from "../recalled.js";
import { findCandidates, loadBodies, type MemoryChannel } from "./candidates.js";
import { neighboursAmong } from "./conversation.js";
import type { ChannelScore } from "./fusion.js";
import { pack } from "./injection.js";
import { type SearchOptions, type SearchSettings, searchRequestSchema } from "./options.js";
import { analyseQuery } from "./query.js";
import { rank } from "./ranking.js";
import { relevanceTest } from "./relevance.js";

export type { MemoryChannel } from "./candidates.js";
export type { SearchOptions } from "./options.js";

export interface SearchDependencies {
  db: Database;
  embedder: Embedder | undefined;
  options: SearchSettings;
  logger: Logger;
  /** Asks the chat model, for HyDE. */
  complete?: (messages: BaseMessage[], options: { signal?: AbortSignal }) => Promise<{ text: string }>;
  countTokens: (text: string) => number;
  now: () => Date;
  channels?: readonly MemoryChannel[];
}

export interface SearchHit {
  id: string;
  kind: MemoryKind;
  threadId?: string;
  text: string;
  score: number;
  createdAt: Date;
  channels: Record<string, ChannelScore>;
}

export interface RecallRequest {
  threadId: string;
  query: string;
  previous: string[];
  exclude: string[];
  maxTokens: number;
  signal?: AbortSignal;
}

export type Search = ReturnType<typeof createSearch>;

export function createSearch({ db, options, countTokens, now, channels = [] }: SearchDependencies) {
  const given = { messages: [], memories: [] };
  const handlers: Record<string, JobHandler> = {};
  return {
    handlers,
    jobsAfterWrite: (_scopeId: string): JobRequest[] => [],
    async search(scopes: Scope[], text: string, raw: SearchOptions = {}): Promise<SearchHit[]> {
      const request = parseOrThrow(searchRequestSchema, raw, {
        code: "invalid_option",
        what: "The search options",
        remedy: "See docs/search.md.",
      });
      const query = analyseQuery(text, {
        previous: request.previous,
        now: request.now ?? now(),
        timeZone: options.timeZone,
      });
      const filter = { ...request, scopeIds: scopes.map(({ id }) => id), heldAt: request.history ? undefined : now() };
      const effort = { budget: 6000, pool: 400, seeds: 60, reach: 2, carried: 0 };
      const found = await findCandidates(db, { query, filter, effort, channels, given });
      const hits = rank(query, found, {}, options).slice(0, request.limit);
      await loadBodies(
        db,
        hits.map(({ candidate }) => candidate),
      );
      return hits.flatMap(({ candidate: { body, kind, threadId, time }, score, channels }) =>
        body ? { id: body.id, kind, threadId, text: body.text, score, createdAt: new Date(time), channels } : [],
      );
    },
    async recall(scopes: Scope[], request: RecallRequest): Promise<Recalled[]> {
      const query = analyseQuery(request.query, { previous: request.previous, now: now(), timeZone: options.timeZone });
      const window = { threadId: request.threadId, ids: request.exclude };
      const filter = { scopeIds: scopes.map(({ id }) => id), window, heldAt: now() };
      const effort = { budget: 2000, pool: 96, seeds: 16, reach: 1, carried: 16 };
      const found = await findCandidates(db, { query, filter, effort, channels, given });
      const hits = rank(query, found, {}, options).filter(relevanceTest(query, found, () => false));
      const neighbour = neighboursAmong(found.candidates);
      return pack(hits, { query, neighbour, hints: new Map(), maxTokens: request.maxTokens, countTokens });
    },
  };
}
