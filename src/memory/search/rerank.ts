import { RecallgateError } from "../../errors.js";
import type { Reranker } from "../../models/embeddings/reranker.js";
import type { Candidate } from "./candidates.js";
import { CHUNK_CHARS } from "./chunks.js";
import { excerpt } from "./excerpt.js";
import { byScore, type Ranked } from "./fusion.js";
import { withSpeaker } from "./indexer.js";
import type { Query } from "./query.js";

/** Reads the best hits beside the query. Their bodies must be loaded. */
export async function rerank(
  reranker: Reranker,
  head: Ranked[],
  ranking: { query: Query; hints: Map<string, number> },
  signal: AbortSignal,
): Promise<Ranked[]> {
  const { query, hints } = ranking;
  const passage = ({ body, turn, ref }: Candidate) =>
    withSpeaker(turn?.name, excerpt(body?.text ?? "", query, CHUNK_CHARS, hints.get(ref)));
  const scores = await reranker.score(
    query.standalone.slice(-600).toWellFormed(),
    head.map(({ candidate }) => passage(candidate)),
    signal,
  );
  if (scores.length !== head.length || !scores.every(Number.isFinite)) {
    throw new RecallgateError(
      "embeddings_failed",
      "The reranker didn't give one number for each passage.",
      "Check its score().",
    );
  }
  const order = scores.toSorted((a, b) => b - a);
  return head
    .map((hit, at) => {
      const score = scores[at] ?? 0;
      const rank = order.indexOf(score) + 1;
      return { ...hit, score: hit.score + 2 / (20 + rank), channels: { ...hit.channels, reranker: { rank, score } } };
    })
    .sort(byScore);
}
