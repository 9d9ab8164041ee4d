import type { Scores } from "./bm25.js";
import type { Candidate } from "./candidates.js";

const RANK_CONSTANT = 20;

export interface Channel {
  name: string;
  weight: number;
  scores: Scores;
}

/** Where a channel placed a hit, from 1, and the score that it gave. */
export interface ChannelScore {
  rank: number;
  score: number;
}

export interface Ranked {
  candidate: Candidate;
  score: number;
  channels: Record<string, ChannelScore>;
}

/** Best first. Ties go to the more recent. */
export function byScore(a: Omit<Ranked, "channels">, b: Omit<Ranked, "channels">): number {
  return b.score - a.score || b.candidate.time - a.candidate.time || Number(b.candidate.key) - Number(a.candidate.key);
}

/** Weighted reciprocal rank fusion. Equal scores in a channel share a rank. */
export function fuse(channels: readonly Channel[]): Ranked[] {
  const fused = new Map<Candidate, Ranked>();
  for (const { name, weight, scores } of channels) {
    if (weight === 0) continue;
    let last: ChannelScore = { rank: 0, score: Number.NaN };
    for (const [index, [candidate, score]] of [...scores].sort((a, b) => b[1] - a[1]).entries()) {
      if (score !== last.score) last = { rank: index + 1, score };
      const entry = fused.get(candidate) ?? { candidate, score: 0, channels: {} };
      entry.score += weight / (RANK_CONSTANT + last.rank);
      entry.channels[name] = { ...last };
      fused.set(candidate, entry);
    }
  }
  return [...fused.values()].sort(byScore);
}
