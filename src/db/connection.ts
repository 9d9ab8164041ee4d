import type { Pool, PoolClient } from "pg";
import { RecallgateError } from "../errors.js";
import type { Logger } from "../logger.js";
import { errorLabel, sqlState, translateDatabaseError, unavailable } from "./errors.js";
import type { NameStatement } from "./prepared.js";
import type { Database, Queryable, QueryOptions } from "./queryable.js";

export interface DatabaseHooks {
  logger: Logger;
  /** Told about steps that take seconds, such as the embedded database's first start. */
  onProgress?: ((text: string) => void) | undefined;
}

/** A way to reach a database that may not be migrated yet. */
export interface Connection extends Pick<Database, "kind" | "description" | "pool"> {
  /** Set where the sessions are ours alone, and so can keep prepared statements. */
  nameStatement?: NameStatement;
  end(): Promise<void>;
}

export interface Session extends Queryable {
  /** Like `Database.transaction`, and also hands over the driver's client. */
  transaction<Result>(work: (tx: Queryable, client: PoolClient) => Promise<Result>): Promise<Result>;
  close(): Promise<void>;
}

/** An `error` event that nobody hears kills the process, and a restarting server raises one on every client. */
function surviveDisconnects(pool: Pool, logger: Logger): () => void {
  const onError = (error: Error): void => logger.debug({ error: errorLabel(error) }, "a database connection ended");
  const watch = (client: PoolClient): void => void client.off("error", onError).on("error", onError);
  pool.on("error", onError).on("connect", watch).on("acquire", watch);
  return () => pool.off("error", onError).off("connect", watch).off("acquire", watch);
}

function queryOn(client: PoolClient, { nameStatement }: Connection): Queryable["query"] {
  return async (text, values, options) => {
    try {
      const name = options?.prepare ? await nameStatement?.(client, text) : undefined;
      const result = await (name ? client.query({ name, text, values }) : client.query(text, values));
      // Several statements in one text give a list of results.
      return Array.isArray(result) ? result.at(-1).rows : result.rows;
    } catch (error) {
      throw translateDatabaseError(error);
    }
  };
}

/** Queries and transactions on a connection, with failures translated. */
export function createSession(connection: Connection, logger: Logger): Session {
  const stopWatching = surviveDisconnects(connection.pool, logger);
  const waiting = new Set<Promise<PoolClient>>();
  let closing: Promise<void> | undefined;

  async function checkOut(): Promise<PoolClient> {
    if (closing) throw new RecallgateError("closed", "The database has been closed.", "Open Recallgate again.");
    const client = connection.pool.connect();
    waiting.add(client);
    try {
      return await client;
    } catch (error) {
      throw unavailable(error, connection.description);
    } finally {
      waiting.delete(client);
    }
  }

  async function close(): Promise<void> {
    // A pool that is ending never answers those who are still in its queue.
    await Promise.allSettled(waiting);
    await connection.end();
    // A pool of our own keeps its listeners, since its sockets may still be closing.
    if (!connection.pool.ended) stopWatching();
  }

  return {
    async query<Row>(text: string, values?: unknown[], options?: QueryOptions): Promise<Row[]> {
      const client = await checkOut();
      let broken = false;
      try {
        return await queryOn(client, connection)<Row>(text, values, options);
      } catch (error) {
        // A statement that Postgres refused leaves the connection sound, and a new one is costly.
        broken = sqlState(error) === undefined || translateDatabaseError(error).code === "database_unavailable";
        throw error;
      } finally {
        client.release(broken);
      }
    },

    async transaction(work) {
      const client = await checkOut();
      const query = queryOn(client, connection);
      let broken = false;
      try {
        await query("BEGIN");
        const result = await work({ query }, client);
        const commit = await client.query("COMMIT").catch((error: unknown) => {
          throw translateDatabaseError(error);
        });
        // Postgres answers COMMIT with a silent rollback when `work` caught a failed statement.
        if (commit.command !== "COMMIT") throw translateDatabaseError(new Error("the transaction was rolled back"));
        return result;
      } catch (error) {
        await query("ROLLBACK").catch(() => {
          broken = true;
        });
        throw error;
      } finally {
        client.release(broken);
      }
    },

    close() {
      closing ??= close();
      return closing;
    },
  };
}
