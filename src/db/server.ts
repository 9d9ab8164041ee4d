import pg from "pg";
import { RecallgateError } from "../errors.js";
import type { Connection } from "./connection.js";
import { createStatementNamer } from "./prepared.js";

const CONNECT_TIMEOUT_MS = 10_000;
const POOL_WAIT_MS = 60_000;

/** A raw `/`, `?` or `#` in a password ends the host early, and the rest would be shown as a host or a database. */
const SPILLED_PASSWORD = /^[a-z]+:\/\/[^/?#@]*:[^/?#@]*[/?#][^=]*@/i;

function describe(config: pg.ClientConfig): string {
  const { host, port, database } = new pg.Client(config);
  return `Postgres at ${host}:${port}/${database ?? ""}`;
}

function describeUrl(url: string): string {
  // The parser's error quotes the URL, password and all, so it can't be the cause.
  const refuse = (reason: string): RecallgateError =>
    new RecallgateError(
      "invalid_option",
      `The database URL can't be used (${reason}).`,
      "Write it as postgres://user:password@host:5432/database, with special characters percent-encoded.",
    );
  if (SPILLED_PASSWORD.test(url)) throw refuse("its password holds a raw /, ? or #");
  try {
    return describe({ connectionString: url });
  } catch (error) {
    throw refuse(error instanceof Error && "syscall" in error ? error.message : "it doesn't parse");
  }
}

/** The pool has one timeout for both, but a dead host should fail much sooner than a wait for a busy pool. */
class PromptClient extends pg.Client {
  constructor(config?: pg.ClientConfig) {
    super({ ...config, connectionTimeoutMillis: CONNECT_TIMEOUT_MS });
  }
}

/** A pool of our own on the server that `url` names. */
export function connectToUrl(url: string): Connection {
  const description = describeUrl(url);
  const pool = new pg.Pool({
    Client: PromptClient,
    connectionString: url,
    fallback_application_name: "recallgate",
    connectionTimeoutMillis: POOL_WAIT_MS,
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000,
    allowExitOnIdle: true,
  });
  return { kind: "postgres", description, pool, nameStatement: createStatementNamer(), end: () => pool.end() };
}

/** The caller's pool, which stays theirs to end. */
export function borrowPool(pool: pg.Pool): Connection {
  return { kind: "postgres", description: describe(pool.options), pool, end: async () => {} };
}
