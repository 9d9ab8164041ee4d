import type { RunnableConfig } from "@langchain/core/runnables";
import type { Checkpoint, CheckpointMetadata, CheckpointTuple } from "@langchain/langgraph";
import { PostgresSaver } from "@langchain/langgraph-checkpoint-postgres";
import { translateDatabaseError } from "../db/errors.js";
import type { Database } from "../db/queryable.js";
import { RecallgateError } from "../errors.js";
import type { Leases } from "./lease.js";

/** The key in `configurable` under which a run's lease token travels. LangGraph traces no key that starts so. */
export const LEASE_KEY = "__recallgate_lease";

type Versions = Parameters<PostgresSaver["put"]>[3];
type Writes = Parameters<PostgresSaver["putWrites"]>[1];

const FENCED = "(SELECT CASE WHEN $2::uuid IS NULL THEN true ELSE recallgate.hold($1, $2) END)";

interface CheckpointRow {
  id: string;
  parent: string | null;
  checkpoint: Checkpoint;
  metadata: CheckpointMetadata;
  values: string;
  writes: [Uint8Array, Uint8Array, Uint8Array, Uint8Array, Uint8Array, Uint8Array][] | null;
  /** It has binary values, or an old format: the official reader takes over. */
  unusual: boolean;
}

// The official query returns the window as hex inside an array, which the driver parses a character at a time.
const GET = `
  SELECT c.checkpoint_id AS id, c.parent_checkpoint_id AS parent, c.checkpoint, c.metadata,
    concat('{', blobs.values, '}') AS values, blobs.binary OR (c.checkpoint ->> 'v')::integer < 4 AS unusual,
    (SELECT array_agg(ARRAY[w.task_id::bytea, w.channel::bytea, w.type::bytea, w.blob, convert_to(w.task_path, 'UTF8'),
       w.idx::text::bytea])
     FROM recallgate.checkpoint_writes w
     WHERE w.thread_id = $1 AND w.checkpoint_ns = $2 AND w.checkpoint_id = c.checkpoint_id) AS writes
  FROM (
    SELECT * FROM recallgate.checkpoints WHERE thread_id = $1 AND checkpoint_ns = $2
      AND ($3::text IS NULL OR checkpoint_id = $3) ORDER BY checkpoint_id DESC LIMIT 1
  ) c, LATERAL (
    SELECT string_agg(to_json(b.channel)::text || ':' || convert_from(b.blob, 'UTF8'), ',') FILTER (WHERE b.type = 'json') AS values,
      bool_or(b.type NOT IN ('json', 'empty')) AS binary
    FROM jsonb_each_text(c.checkpoint -> 'channel_versions') v JOIN recallgate.checkpoint_blobs b
      ON b.thread_id = $1 AND b.checkpoint_ns = $2 AND b.channel = v.key AND b.version = v.value
  ) blobs`;

const PUT = `
  WITH blobs AS (
    INSERT INTO recallgate.checkpoint_blobs (thread_id, checkpoint_ns, channel, version, type, blob)
    SELECT $1, $3, b.channel, b.version, b.type, substring($12::bytea FROM b.start FOR b.size)
    FROM unnest($8::text[], $9::text[], $10::text[], $11::integer[], $13::integer[]) AS b (channel, version, type, start, size)
    WHERE ${FENCED}
    ON CONFLICT DO NOTHING
  )
  INSERT INTO recallgate.checkpoints (thread_id, checkpoint_ns, checkpoint_id, parent_checkpoint_id, checkpoint, metadata)
  SELECT $1, $3, $4, $5, $6, $7 WHERE ${FENCED}
  ON CONFLICT (thread_id, checkpoint_ns, checkpoint_id)
  DO UPDATE SET checkpoint = EXCLUDED.checkpoint, metadata = EXCLUDED.metadata`;

// LangGraph gives errors and interrupts negative indexes, and those alone replace an earlier write.
const PUT_WRITES = `
  INSERT INTO recallgate.checkpoint_writes
    (thread_id, checkpoint_ns, checkpoint_id, task_id, task_path, idx, channel, type, blob)
  SELECT $1, $3, $4, $5, $6, w.* FROM unnest($7::integer[], $8::text[], $9::text[], $10::bytea[]) AS w WHERE ${FENCED}
  ON CONFLICT (thread_id, checkpoint_ns, checkpoint_id, task_id, idx)
  DO UPDATE SET channel = EXCLUDED.channel, type = EXCLUDED.type, blob = EXCLUDED.blob WHERE EXCLUDED.idx < 0`;

function required(config: RunnableConfig, key: string): string {
  const value: unknown = config.configurable?.[key];
  if (typeof value === "string") return value;
  throw new RecallgateError("invalid_id", `The config has no ${key}.`, `Pass { configurable: { ${key} } }.`);
}

/** The official saver and its tables, with each write made one statement and fenced by the run's lease. */
export class FencedSaver extends PostgresSaver {
  readonly #db: Database;
  readonly #leases: Pick<Leases, "find">;

  constructor(db: Database, leases: Pick<Leases, "find">) {
    super(db.pool, undefined, { schema: "recallgate" });
    this.#db = db;
    this.#leases = leases;
  }

  override async getTuple(config: RunnableConfig): Promise<CheckpointTuple | undefined> {
    const { thread_id, checkpoint_ns = "", checkpoint_id, [LEASE_KEY]: token } = config.configurable ?? {};
    const lease = this.#leases.find(token);
    const loaded = lease?.loaded;
    if (lease) lease.loaded = undefined;
    if (loaded && !checkpoint_id) return loaded;
    const [row] = await this.#db.query<CheckpointRow>(GET, [thread_id, checkpoint_ns, checkpoint_id || undefined], {
      prepare: true,
    });
    if (!row) return undefined;
    if (row.unusual) {
      return super.getTuple(config).catch((error: unknown) => Promise.reject(translateDatabaseError(error)));
    }
    const at = (id: string): RunnableConfig => ({ configurable: { thread_id, checkpoint_ns, checkpoint_id: id } });
    const checkpoint = await this._loadCheckpoint(row.checkpoint, []);
    checkpoint.channel_values = await this.serde.loadsTyped("json", row.values);
    return {
      config: at(row.id),
      checkpoint,
      metadata: row.metadata,
      parentConfig: row.parent === null ? undefined : at(row.parent),
      pendingWrites: await this._loadWrites(row.writes),
    };
  }

  override async put(
    config: RunnableConfig,
    checkpoint: Checkpoint,
    metadata: CheckpointMetadata,
    newVersions: Versions,
  ): Promise<RunnableConfig> {
    const threadId = required(config, "thread_id");
    const { checkpoint_ns = "", checkpoint_id: parent, [LEASE_KEY]: token } = config.configurable ?? {};
    const dumped = await this._dumpBlobs(threadId, checkpoint_ns, checkpoint.channel_values, newVersions);
    // A reader treats a missing blob as an empty one. The rest go as one binary value: an array would go as hex.
    let offset = 1;
    const blobs = dumped.flatMap(([, , channel, version, type, bytes]) => {
      if (!bytes) return [];
      offset += bytes.length;
      return { channel, version, type, bytes, start: offset - bytes.length };
    });
    await this.#db.query(
      PUT,
      [
        ...[threadId, token, checkpoint_ns, checkpoint.id, parent],
        ...[this._dumpCheckpoint(checkpoint), await this._dumpMetadata(metadata)],
        ...(["channel", "version", "type", "start"] as const).map((column) => blobs.map((blob) => blob[column])),
        Buffer.concat(blobs.map(({ bytes }) => bytes)),
        blobs.map(({ bytes }) => bytes.length),
      ],
      { prepare: true },
    );
    const lease = this.#leases.find(token);
    if (lease) lease.written = checkpoint.id;
    return { configurable: { thread_id: threadId, checkpoint_ns, checkpoint_id: checkpoint.id } };
  }

  override async putWrites(config: RunnableConfig, writes: Writes, taskId: string, taskPath = ""): Promise<void> {
    const [threadId, checkpointId] = [required(config, "thread_id"), required(config, "checkpoint_id")];
    const { checkpoint_ns = "", [LEASE_KEY]: token } = config.configurable ?? {};
    const dumped = await this._dumpWrites(threadId, checkpoint_ns, checkpointId, taskId, writes, taskPath);
    // One statement can't write an index twice, and the later write wins.
    const rows = [...new Map(dumped.map((row) => [row[5], row])).values()];
    await this.#db.query(PUT_WRITES, [
      ...[threadId, token, checkpoint_ns, checkpointId, taskId, taskPath],
      ...([5, 6, 7] as const).map((column) => rows.map((row) => row[column])),
      rows.map((row) => Buffer.from(row[8])),
    ]);
  }

  /** The pool isn't ours to end. */
  override async end(): Promise<void> {}
}
