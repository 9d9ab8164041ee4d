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

  override getTuple(config: RunnableConfig): Promise<CheckpointTuple | undefined> {
    return super.getTuple(config).catch((error: unknown) => Promise.reject(translateDatabaseError(error)));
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
    await this.#db.query(PUT, [
      ...[threadId, token, checkpoint_ns, checkpoint.id, parent],
      ...[this._dumpCheckpoint(checkpoint), await this._dumpMetadata(metadata)],
      ...(["channel", "version", "type", "start"] as const).map((column) => blobs.map((blob) => blob[column])),
      Buffer.concat(blobs.map(({ bytes }) => bytes)),
      blobs.map(({ bytes }) => bytes.length),
    ]);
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
