import type { Queryable } from "../db/queryable.js";
import { enqueue } from "../jobs/request.js";
import { redactSecrets } from "../memory/secrets.js";
import { findQuotations, mendQuotations, type Originals } from "./quotations.js";
import { countVectors, type Receipt, receiptOf } from "./receipt.js";
import { resetWindow } from "./windows.js";

export const RESET_JOB = "privacy.reset";

/** What a transaction erased, and the threads whose checkpoints have to be made again once it commits. */
export interface Outcome {
  receipt: Receipt;
  reset: string[];
}

export function combined(own: Partial<Receipt>, outcomes: readonly Outcome[]): Outcome {
  return {
    receipt: receiptOf(own, ...outcomes.map(({ receipt }) => receipt)),
    reset: outcomes.flatMap(({ reset }) => reset),
  };
}

/** Takes out of the scope's blocks what the agent wrote there by actions that are being erased. */
export async function unwriteBlocks(
  tx: Queryable,
  scopeId: string,
  column: "thread_id" | "batch_id",
  ids: readonly string[],
): Promise<number> {
  const edits = await tx.query<{ args: { label?: unknown; text?: unknown } }>(
    `SELECT args FROM recallgate.actions WHERE ${column} = ANY ($1) AND tool = 'edit_block' AND attempts > 0
     ORDER BY created_at DESC, position DESC`,
    [ids],
  );
  const changed = new Set<string>();
  for (const { args } of edits) {
    const written = typeof args.text === "string" ? redactSecrets(args.text).toWellFormed() : "";
    const lines = written.split(/[\n\0]/).flatMap((line) => line.trim() || []);
    const blocks = await tx.query<{ key: string; value: string }>(
      `SELECT key::text, value FROM recallgate.blocks
       WHERE scope_id = $1 AND lower(label) = lower($2) AND NOT read_only ORDER BY key FOR UPDATE`,
      [scopeId, String(args.label).replaceAll("\0", "")],
    );
    for (const { key, value } of blocks) {
      const rest = lines.reduce(withoutLine, value);
      if (rest === value) continue;
      const sql = "UPDATE recallgate.blocks SET value = $2, version = version + 1, updated_at = now() WHERE key = $1";
      await tx.query(sql, [key, rest]);
      changed.add(key);
    }
  }
  return changed.size;
}

/** An edit adds whole lines, or replaces a part of one. A part that stands twice can't be told from other words. */
function withoutLine(value: string, written: string): string {
  const lines = value.split("\n");
  const others = lines.filter((line) => line.trim() !== written);
  if (others.length < lines.length) return others.join("\n");
  const parts = value.split(written);
  return parts.length === 2 ? parts.join("") : value;
}

/** Takes the originals' words out of the messages that stay, and resets those messages' threads. */
export async function eraseQuotations(tx: Queryable, scopeId: string, originals: Originals): Promise<Outcome> {
  const mended = await mendQuotations(tx, scopeId, await findQuotations(tx, scopeId, originals));
  const firstSeqs = new Map(mended.toSorted((a, b) => b.seq - a.seq).map(({ threadId, seq }) => [threadId, seq]));
  const outcome: Outcome = { receipt: receiptOf({ quotations: mended.length }), reset: [] };
  for (const [threadId, seq] of firstSeqs) {
    const [thread] = await tx.query<{ busy: boolean | null }>(
      "SELECT lease_until > now() AS busy FROM recallgate.threads WHERE id = $1 FOR NO KEY UPDATE",
      [threadId],
    );
    // The turn under way may be the very one that asked for this erasure, so it is left to finish.
    if (thread?.busy) {
      await enqueue(tx, [{ name: RESET_JOB, payload: { threadId, seq } }]);
    } else {
      outcome.receipt = receiptOf(outcome.receipt, await resetWindow(tx, threadId, seq));
      outcome.reset.push(threadId);
    }
  }
  return outcome;
}

/** Runs `remove`, which deletes threads or messages, and follows what triggers then delete into its quotations. */
export async function eraseWithDerived(
  tx: Queryable,
  scopeId: string,
  { threadIds, messages }: Omit<Originals, "memories">,
  remove: () => Promise<unknown>,
): Promise<Outcome> {
  const going = [threadIds, messages.map(({ key }) => key)];
  const keys = "SELECT key FROM recallgate.messages WHERE thread_id = ANY ($1) UNION ALL SELECT unnest($2::bigint[])";
  const resting = await tx.query<{ key: string; id: string; text: string }>(
    `SELECT key::text, id, text FROM recallgate.memories
     WHERE key IN (SELECT memory_key FROM recallgate.memory_sources WHERE message_key IN (${keys}))`,
    going,
  );
  const restingKeys = [resting.map(({ key }) => key)];
  const ofMemories = (): Promise<number> => countVectors(tx, "memory_key = ANY ($1)", restingKeys);
  const vectors = (await countVectors(tx, `message_key IN (${keys})`, going)) + (await ofMemories());
  const ofMessages = await eraseQuotations(tx, scopeId, { threadIds, messages, memories: [] });

  await remove();

  const sql = "SELECT key::text FROM recallgate.memories WHERE key = ANY ($1)";
  const left = new Set((await tx.query<{ key: string }>(sql, restingKeys)).map(({ key }) => key));
  const memories = resting.filter(({ key }) => !left.has(key));
  const outcomes = [ofMessages];
  if (memories.length > 0) outcomes.push(await eraseQuotations(tx, scopeId, { threadIds: [], messages: [], memories }));
  const own = { memories: memories.length, vectors: vectors - (await ofMemories()) };
  return combined(own, outcomes);
}
