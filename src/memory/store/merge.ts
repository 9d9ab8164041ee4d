import type { Queryable } from "../../db/queryable.js";
import { TRUST_LEVELS } from "./record.js";
import { endMemory } from "./write.js";

/**
 * Of two memories that say the same, keeps the more trusted, else the first. The other stays as its history with its own
 * sources, and takes its place if it is erased.
 */
export async function mergeMemories(
  tx: Queryable,
  keys: readonly [string, string],
): Promise<{ ended: string; kept: string } | undefined> {
  const [kept, ended] = await tx.query<{ key: string; expiresAt: Date | null }>(
    `SELECT m.key::text, m.expires_at AS "expiresAt" FROM recallgate.memories m
     WHERE m.key = ANY ($1) AND m.valid_to IS NULL ORDER BY array_position($2::text[], m.trust) DESC, m.valid_from, m.key`,
    [keys, TRUST_LEVELS],
  );
  // One that lasts longer isn't a mere repetition.
  const outlasts = kept?.expiresAt && (!ended?.expiresAt || ended.expiresAt > kept.expiresAt);
  if (!kept || !ended || outlasts) return undefined;
  await tx.query(
    `WITH adopted AS (
       UPDATE recallgate.memories m SET superseded_by = k.id FROM recallgate.memories k, recallgate.memories e
       WHERE k.key = $1 AND e.key = $2 AND m.scope_id = e.scope_id AND m.superseded_by = e.id AND m.end_reason = 'merged')
     UPDATE recallgate.memories k SET said_at = greatest(k.said_at, e.said_at), topic_key = coalesce(k.topic_key, e.topic_key)
     FROM recallgate.memories e WHERE k.key = $1 AND e.key = $2 AND (e.trust = k.trust OR e.trust = 'user')`,
    [kept.key, ended.key],
  );
  await endMemory(tx, ended.key, kept.key, "merged");
  return { ended: ended.key, kept: kept.key };
}
