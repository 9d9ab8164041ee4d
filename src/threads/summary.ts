import type { Queryable } from "../db/queryable.js";
import type { Fence } from "./fence.js";

/** Replaces the running summary on the thread's row. */
export async function storeSummary(db: Queryable, fence: Fence, summary: object | undefined): Promise<void> {
  await db.query(
    "UPDATE recallgate.threads SET summary = $3, synced_checkpoint = NULL WHERE id = $1 AND (SELECT recallgate.hold($1, $2))",
    [fence.threadId, fence.token, summary && JSON.stringify(summary)],
  );
}
