import { bm25, type Scores, termWorth, threadBm25 } from "./bm25.js";
import type { Candidate, Found } from "./candidates.js";
import { type Conversation, inContext, namedSpeakers, neighboursAmong } from "./conversation.js";
import { type Channel, fuse, type Ranked } from "./fusion.js";
import type { SearchSettings } from "./options.js";
import { DAY, type Period } from "./period.js";
import type { Query } from "./query.js";

/** People tell of a day for some days after it. */
const TOLD_WITHIN = 3 * DAY;

/** Cosine similarities by candidate ref, for each vector channel that ran. */
export type Similarities = Partial<Record<"vector" | "hyde", Map<string, number>>>;

function isIn(period: Period, { time, endTime, turn }: Candidate): boolean {
  if (turn) return time >= period.start && time < period.end + TOLD_WITHIN;
  return time < period.end && (endTime ?? time) >= period.start;
}

function scoresWhere(candidates: readonly Candidate[], score: (candidate: Candidate) => number | undefined): Scores {
  const scores: Scores = new Map();
  for (const candidate of candidates) {
    const value = score(candidate);
    if (value !== undefined) scores.set(candidate, value);
  }
  return scores;
}

function vectorScores(similarities: Map<string, number>, conversation: Conversation): Scores {
  const floor = Math.min(...similarities.values()) - 0.01;
  const own = scoresWhere(conversation.candidates, ({ ref }) => {
    const similarity = similarities.get(ref);
    return similarity === undefined ? undefined : similarity - floor;
  });
  const threads = new Map<string, number>();
  for (const [{ turn, threadId = "" }, score] of own) {
    if (turn) threads.set(threadId, Math.max(score, threads.get(threadId) ?? 0));
  }
  return inContext(own, threads, conversation);
}

/** Orders what was found, best first. Pure. */
export function rank(query: Query, found: Found, similarities: Similarities, settings: SearchSettings): Ranked[] {
  const { candidates } = found;
  const { weights } = settings;
  const conversation: Conversation = {
    candidates,
    neighbour: neighboursAmong(candidates),
    speakers: namedSpeakers(candidates, query),
    settings: settings.context,
  };
  const worth = termWorth(query, found);
  const keyword = inContext(bm25(candidates, worth), threadBm25(candidates, worth), conversation);
  const topics = new Set(query.topics);
  const topic = scoresWhere(candidates, ({ topicKey }) =>
    topicKey && topics.has(topicKey) ? topicKey.length : undefined,
  );
  const channels: Channel[] = [
    { name: "keyword", weight: weights.keyword, scores: keyword },
    { name: "topic", weight: weights.topic, scores: topic },
  ];
  for (const name of ["vector", "hyde"] as const) {
    const near = similarities[name];
    if (near) channels.push({ name, weight: weights[name], scores: vectorScores(near, conversation) });
  }
  for (const [{ name, weight }, refs] of found.channels) {
    const scores = scoresWhere(candidates, ({ ref }) => (refs.includes(ref) ? 1 / (1 + refs.indexOf(ref)) : undefined));
    channels.push({ name, weight, scores });
  }
  const ranked = fuse(channels);
  const { period } = query;
  if (!period) return ranked;
  // The time channel holds what lies in the period, in the order that the other channels give it.
  const relevance = new Map(ranked.map(({ candidate, score }) => [candidate, score]));
  const scores = scoresWhere(candidates, (c) => (isIn(period, c) ? (relevance.get(c) ?? 0) : undefined));
  return fuse([...channels, { name: "time", weight: weights.time, scores }]);
}
