import { termWorth } from "./bm25.js";
import type { Found } from "./candidates.js";
import type { Ranked } from "./fusion.js";
import type { Query } from "./query.js";

/** A term that a fifth of a history holds says nothing about any one message. Small histories have no such terms. */
const isCommonplace = (frequency: number, total: number): boolean => frequency > 20 && frequency > total / 5;

const ASKS_ABOUT_THE_PAST = /\b(?:did|was|were|said|told|happened|talked|discussed|remind|recap|summari[sz]e)\b/i;

/**
 * Ranks only say which candidate is best. This says whether one is good enough to be put in a prompt unasked:
 * it shares telling words with the query, or is close to it in meaning, or was found by an exact key.
 */
export function relevanceTest(query: Query, found: Found, isNear: (ref: string) => boolean): (hit: Ranked) => boolean {
  const worth = termWorth(query, found);
  const strong = query.terms.flatMap(({ term, weak }, at) =>
    weak ? [] : { term, frequency: found.frequencies[at] ?? 0 },
  );
  const whole = strong.reduce((sum, { term }) => sum + (worth.get(term) ?? 0), 0);
  const exact = ["topic", ...[...found.channels.keys()].map(({ name }) => name)];
  const byTime = strong.length <= 3 && ASKS_ABOUT_THE_PAST.test(query.text);
  return ({ candidate, channels }) => {
    if (exact.some((name) => name in channels) || isNear(candidate.ref) || (byTime && "time" in channels)) return true;
    const shared = strong.filter(({ term }) => candidate.counts.has(term));
    const telling = shared.filter(({ frequency }) => !isCommonplace(frequency, found.total));
    if (telling.length >= 2 || telling.some(({ term }) => /\d.{2}|@/.test(term))) return true;
    if (telling.length === 1 && (strong.length <= 6 || !candidate.turn)) return true;
    return shared.length > 0 && shared.reduce((sum, { term }) => sum + (worth.get(term) ?? 0), 0) >= 0.6 * whole;
  };
}
