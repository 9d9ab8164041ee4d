import { createRequire } from "node:module";
import pg from "pg";
import type { Logger } from "../logger.js";

export const JOBS_SCHEMA = "recallgate_jobs";

const LIBRARIES = ["@langchain/langgraph-checkpoint-postgres", "graphile-worker"];

/** Changes when either library is upgraded, which is when its set-up has to run again. */
export function libraryVersions(): string {
  const require = createRequire(import.meta.url);
  return LIBRARIES.map((name) => `${name}@${require(`${name}/package.json`).version}`).join(" ");
}

/**
 * A pool whose only client is our open transaction, so that a library's set-up is atomic and under our lock, even on
 * a single connection. Both libraries probe for tables by failing, hence a savepoint around each statement.
 */
function poolInside(client: pg.PoolClient): pg.Pool {
  async function query(statement: string | pg.QueryConfig, values?: unknown[]): Promise<unknown> {
    if (typeof statement === "string" && /^(begin|commit|rollback)$/i.test(statement)) return { rows: [] };
    await client.query("SAVEPOINT library");
    try {
      const result = await client.query(statement, values);
      await client.query("RELEASE library");
      return result;
    } catch (error) {
      await client.query("ROLLBACK TO library");
      throw error;
    }
  }
  const ignore = (): void => {};
  const borrowed = { query, release: ignore, on: ignore, removeListener: ignore };
  // graphile-worker warns on the console about a pool without these listeners.
  return Object.assign(new pg.Pool().on("error", ignore).on("connect", ignore), { connect: async () => borrowed });
}

/** Creates or upgrades the tables of the checkpointer and the queue, inside the caller's transaction. */
export async function setUpLibraries(client: pg.PoolClient, logger: Logger): Promise<void> {
  const [{ PostgresSaver }, graphile] = await Promise.all([
    import("@langchain/langgraph-checkpoint-postgres"),
    import("graphile-worker"),
  ]);
  const pool = poolInside(client);
  await new PostgresSaver(pool, undefined, { schema: "recallgate" }).setup();
  await graphile.runMigrations({
    pgPool: pool,
    schema: JOBS_SCHEMA,
    noPreparedStatements: true,
    logger: new graphile.Logger(() => (_level, message) => logger.debug({}, message)),
  });
}
