import type { Scores } from "./bm25.js";
import type { Candidate } from "./candidates.js";
import type { SearchSettings } from "./options.js";
import type { Query } from "./query.js";
import { countTerms } from "./terms.js";

/** The share of a message's score that goes to the turn this many places after it. An answer follows its question. */
const SPREAD = [
  [-2, 0.15],
  [-1, 0.25],
  [1, 0.45],
  [2, 0.25],
] as const;
const THREAD_SHARE = 0.5;
const SPEAKER_GAIN = 0.4;

/** Finds the candidate that is `offset` turns after another in its thread. */
export type Neighbours = (candidate: Candidate, offset: number) => Candidate | undefined;

export function neighboursAmong(candidates: readonly Candidate[]): Neighbours {
  const byPlace = new Map(candidates.flatMap((c) => (c.turn ? [[`${c.turn.seq} ${c.threadId}`, c] as const] : [])));
  return ({ turn, threadId }, offset) => turn && byPlace.get(`${turn.seq + offset} ${threadId}`);
}

/** The names of the speakers that the query mentions. */
export function namedSpeakers(candidates: readonly Candidate[], query: Query): Set<string> {
  const asked = new Set(query.terms.map(({ term }) => term));
  const names = new Set(candidates.flatMap(({ turn }) => turn?.name ?? []));
  return new Set([...names].filter((name) => [...countTerms(name).keys()].some((term) => asked.has(term))));
}

export interface Conversation {
  candidates: readonly Candidate[];
  neighbour: Neighbours;
  speakers: Set<string>;
  settings: SearchSettings["context"];
}

/** Adds to one channel's scores what the conversation says: the turns around a message, its thread, its speaker. */
export function inContext(own: Scores, threads: Map<string, number>, conversation: Conversation): Scores {
  const { candidates, neighbour, speakers, settings } = conversation;
  const scores: Scores = new Map();
  const best = Math.max(0, ...[...own].map(([{ turn }, score]) => (turn ? score : 0)));
  const bestThread = Math.max(0, ...threads.values()) || 1;
  let top = 0;
  for (const candidate of candidates) {
    if (!candidate.turn) continue;
    let score = own.get(candidate) ?? 0;
    for (const [offset, share] of SPREAD) {
      const source = neighbour(candidate, -offset);
      if (source) score += settings.neighbours * share * (own.get(source) ?? 0);
    }
    if (score === 0) continue;
    score += (settings.thread * THREAD_SHARE * best * (threads.get(candidate.threadId ?? "") ?? 0)) / bestThread;
    if (speakers.has(candidate.turn.name ?? "")) score *= 1 + settings.speaker * SPEAKER_GAIN;
    scores.set(candidate, score);
    top = Math.max(top, score);
  }
  // A memory has no conversation to gain from, so it is granted what the best message gained.
  for (const [candidate, score] of own)
    if (!candidate.turn) scores.set(candidate, best > 0 ? (score * top) / best : score);
  return scores;
}
