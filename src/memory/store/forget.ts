import type { Queryable } from "../../db/queryable.js";
import type { Source } from "./insert.js";
import { familySql, type Located } from "./read.js";

export interface DeletedMemory {
  id: string;
  text: string;
}

const WHOLE = 2 ** 31 - 1;

/** Messages are known by their text, so that a conversation which is added again, under any id, is known too. */
const messageDigest = (alias: string): string =>
  `encode(substr(sha256(convert_to(${alias}.text, 'UTF8')), 1, 12), 'hex')`;

/**
 * Deletes a memory with its edits and merged duplicates, and leaves hashes that keep extraction from bringing it back.
 * Returns what went.
 */
export async function forgetMemory(tx: Queryable, { scopeId, key }: Located, at: Date): Promise<DeletedMemory[]> {
  const family = await tx.query<{ key: string }>(`${familySql(["edited", "merged"])} SELECT key::text FROM family`, [
    scopeId,
    key,
  ]);
  const keys = family.map((member) => member.key);
  await tx.query(
    `INSERT INTO recallgate.tombstones AS t (scope_id, digest, quote_start, quote_end, at)
     SELECT scope_id, digest, quote_start, quote_end, max(at) FROM (
       SELECT scope_id, digest, 0 AS quote_start, 0 AS quote_end, greatest($2, said_at) AS at
       FROM recallgate.memories WHERE key = ANY ($1) AND digest IS NOT NULL
       UNION ALL SELECT x.scope_id, ${messageDigest("x")}, coalesce(s.quote_start, 0), coalesce(s.quote_end, ${WHOLE}), $2
       FROM recallgate.memories m JOIN recallgate.memory_sources s ON s.memory_key = m.key
         JOIN recallgate.messages x ON x.key = s.message_key
       WHERE m.key = ANY ($1) AND m.origin <> 'action'
     ) marks GROUP BY 1, 2, 3, 4
     ON CONFLICT (scope_id, digest, quote_start, quote_end) DO UPDATE SET at = greatest(t.at, excluded.at)`,
    [keys, at],
  );
  return tx.query<DeletedMemory>("DELETE FROM recallgate.memories WHERE key = ANY ($1) RETURNING id, text", [keys]);
}

/** Keeps extraction from whole messages, such as a request to forget, which names the fact. */
export async function neverExtract(db: Queryable, messages: readonly Source[], at: Date): Promise<void> {
  await db.query(
    `INSERT INTO recallgate.tombstones SELECT x.scope_id, ${messageDigest("x")}, 0, ${WHOLE}, $2
     FROM recallgate.messages x WHERE x.key = ANY ($1) ON CONFLICT DO NOTHING`,
    [messages.map(({ messageKey }) => messageKey), at],
  );
}

/** Whether any of these quotations overlaps one that a forgotten memory was taken from. */
export async function quotesForgotten(db: Queryable, sources: readonly Source[]): Promise<boolean> {
  const rows = await db.query(
    `SELECT FROM jsonb_to_recordset($1) AS s ("messageKey" bigint, start integer, "end" integer)
       JOIN recallgate.messages x ON x.key = s."messageKey"
       JOIN recallgate.tombstones t ON t.scope_id = x.scope_id AND t.digest = ${messageDigest("x")}
     WHERE t.quote_start < s."end" AND s.start < t.quote_end LIMIT 1`,
    [JSON.stringify(sources)],
  );
  return rows.length > 0;
}
