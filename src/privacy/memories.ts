import type { Queryable } from "../db/queryable.js";
import type { DeletedMemory } from "../memory/store/forget.js";
import { combined, eraseQuotations, type Outcome } from "./derived.js";
import { countVectors } from "./receipt.js";

/** Runs `remove`, which deletes some of a scope's memories, and takes their words out of what their readers were told. */
export async function eraseMemories(
  tx: Queryable,
  scopeId: string,
  remove: () => Promise<DeletedMemory[]>,
): Promise<Outcome> {
  const countOwn = (): Promise<number> => countVectors(tx, "scope_id = $1 AND memory_key IS NOT NULL", [scopeId]);
  const before = await countOwn();
  const memories = await remove();
  const own = { memories: memories.length, vectors: Math.max(0, before - (await countOwn())) };
  const members = await tx.query<{ id: string }>(
    "SELECT member_id::text AS id FROM recallgate.space_grants WHERE space_id = $1 ORDER BY member_id",
    [scopeId],
  );
  const outcomes: Outcome[] = [];
  for (const reader of [scopeId, ...members.map(({ id }) => id)]) {
    outcomes.push(await eraseQuotations(tx, reader, { threadIds: [], messages: [], memories }));
  }
  return combined(own, outcomes);
}
