import type { Queryable } from "../../db/queryable.js";
import { fieldsOf, firstText } from "./fields.js";
import { unwrap } from "./message.js";

/** A channel of a stock `PostgresSaver`'s threads. `schema` is quoted for SQL. */
export interface Channel {
  db: Queryable;
  schema: string;
  name: string;
}

export interface StockThread {
  /** Each with the time of the first checkpoint that held it. */
  messages: { value: unknown; at: Date | undefined; removed: boolean }[];
  user: unknown;
}

interface Step {
  id: string;
  parent: string | null;
  at: Date | undefined;
  version: string | null;
  user: unknown;
  userVersion: string | null;
}

interface Stored {
  type: string;
  blob: Buffer | null;
}

const NOT_JSON = "threads that aren't stored as JSON, such as Python's";
const NO_MESSAGES = "threads with no messages in that channel (see --channel)";

/** The checkpoints from the first to the newest, without the branches that forks left. */
async function readSteps(
  { db, schema, name }: Channel,
  threadId: string,
  userKey: string | undefined,
): Promise<Step[]> {
  const rows = await db.query<Step>(
    `SELECT checkpoint_id AS id, parent_checkpoint_id AS parent, (checkpoint->>'ts')::timestamptz AS at,
       checkpoint->'channel_versions'->>$2 AS version, checkpoint->'channel_versions'->>$3 AS "userVersion",
       metadata->$3 AS user
     FROM ${schema}.checkpoints WHERE thread_id = $1 AND checkpoint_ns = '' ORDER BY checkpoint_id COLLATE "C" DESC`,
    [threadId, name, userKey],
  );
  const steps: Step[] = [];
  for (const step of rows) if (steps.length === 0 || steps.at(-1)?.parent === step.id) steps.push(step);
  return steps.reverse();
}

async function readBlob(
  { db, schema, name }: Channel,
  threadId: string,
  version: string | null,
): Promise<Stored | undefined> {
  const sql = `SELECT type, blob FROM ${schema}.checkpoint_blobs
    WHERE thread_id = $1 AND checkpoint_ns = '' AND channel = $2 AND version = $3 AND type <> 'empty'`;
  return (await db.query<Stored>(sql, [threadId, name, version]))[0];
}

function readWrites({ db, schema, name }: Channel, threadId: string, checkpointId: string | null): Promise<Stored[]> {
  const sql = `SELECT type, blob FROM ${schema}.checkpoint_writes
    WHERE thread_id = $1 AND checkpoint_ns = '' AND channel = $2 AND checkpoint_id = $3 ORDER BY task_id, idx`;
  return db.query<Stored>(sql, [threadId, name, checkpointId]);
}

/** As plain JSON: the saver's own reader would build whatever classes the data names. */
function valuesIn({ blob }: Stored): unknown[] {
  const value: unknown = JSON.parse(String(blob), (_, inner) =>
    inner?.lc === 2 && inner.type === "undefined" ? undefined : inner,
  );
  return [fieldsOf(value).type === "delta_snapshot" ? fieldsOf(value).value : value].flat();
}

/** Replays a thread's checkpoints. If it can't be read, the result is the reason. */
export async function readStockThread(
  channel: Channel,
  threadId: string,
  userKey?: string,
): Promise<StockThread | string> {
  const steps = await readSteps(channel, threadId, userKey);
  const seen = new Map<string, { value: unknown; at: Date | undefined }>();
  let live = new Set<string>();
  let version: string | null = null;
  for (const step of steps) {
    if (step.version === version) continue;
    version = step.version;
    // A delta channel stores its whole value only now and then, and in between the writes that change it.
    const whole = await readBlob(channel, threadId, version);
    const stored = whole ? [whole] : await readWrites(channel, threadId, step.parent);
    if (stored.some(({ type }) => type !== "json")) return NOT_JSON;
    if (whole) live = new Set();
    for (const given of stored.flatMap(valuesIn)) {
      const value = typeof given === "string" ? { role: "user", content: given } : given;
      const { fields, role } = unwrap(fieldsOf(value));
      const key = firstText(fields.id) ?? `${live.size} ${JSON.stringify(fields.content)}`;
      if (role !== "RemoveMessage") {
        seen.set(key, { value, at: seen.get(key)?.at ?? step.at ?? undefined });
        live.add(key);
      } else if (key === "__remove_all__") live.clear();
      else live.delete(key);
    }
  }
  if (seen.size === 0) return NO_MESSAGES;
  const inState =
    userKey && (await readBlob({ ...channel, name: userKey }, threadId, steps.at(-1)?.userVersion ?? null));
  // What was removed is older than what is left, which keeps the order that the graph gave it.
  const keys = [...[...seen.keys()].filter((key) => !live.has(key)), ...live];
  return {
    messages: keys.map((key) => ({ value: seen.get(key)?.value, at: seen.get(key)?.at, removed: !live.has(key) })),
    user:
      steps.findLast(({ user }) => user !== null)?.user ??
      (inState && inState.type === "json" ? valuesIn(inState)[0] : undefined),
  };
}
