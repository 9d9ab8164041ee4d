import { SYSTEM } from "../actions/ledger.js";
import type { Queryable } from "../db/queryable.js";
import { JOBS } from "../jobs/store.js";

/** Gives the trail an ending for actions that are about to be erased unfinished. `column` says what `ids` are. */
export async function closeActions(
  tx: Queryable,
  column: "thread_id" | "batch_id",
  ids: readonly string[],
): Promise<void> {
  await tx.query(
    `UPDATE recallgate.actions SET status = CASE status WHEN 'running' THEN 'unknown' ELSE 'cancelled' END,
       version = version + 1, event = 'erased', actor = $2, reason = NULL
     WHERE ${column} = ANY ($1) AND status IN ('pending', 'approved', 'running')`,
    [ids, SYSTEM],
  );
}

/** Deletes the jobs whose payload has one of the given values in one of the given fields, and counts them. */
export async function dropJobs(tx: Queryable, fields: Record<string, readonly string[]>): Promise<number> {
  const conditions = Object.keys(fields).map(
    (field, at) => `payload->>'${field}' IN (SELECT unnest($${at + 1}::text[]))`,
  );
  const sql = `DELETE FROM ${JOBS} WHERE ${conditions.join(" OR ")} RETURNING id`;
  return (await tx.query(sql, Object.values(fields))).length;
}
