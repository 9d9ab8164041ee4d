import pg from "pg";
import type { Database } from "./queryable.js";

/**
 * Frees dead rows for reuse and refreshes the planner's statistics, in the named tables of our schema or else in the
 * whole embedded database, which has no autovacuum and no checkpointer. A server with no tables named is left to its own.
 */
export async function vacuum(db: Pick<Database, "kind" | "query">, tables: readonly string[] = []): Promise<void> {
  if (db.kind === "postgres" && tables.length === 0) return;
  const names = tables.map((table) => `recallgate.${pg.escapeIdentifier(table.replace(/^recallgate\./, ""))}`);
  await db.query(`VACUUM (ANALYZE, SKIP_LOCKED) ${names.join(", ")}`);
  // Only a checkpoint lets go of the write-ahead log.
  if (db.kind === "embedded") await db.query("CHECKPOINT");
}
