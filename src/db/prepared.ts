import { createHash } from "node:crypto";
import type { PoolClient } from "pg";

/** The name under which a client may keep a statement, if it may. */
export type NameStatement = (client: PoolClient, text: string) => Promise<string | undefined>;

/**
 * A pooler hands each transaction another backend, which lacks the statement or has it already. It also makes up the
 * process id that it gives its client, so a connection is direct if the backend confirms that id.
 */
async function isDirect(client: PoolClient): Promise<boolean> {
  const { rows } = await client.query<{ pid: number }>("SELECT pg_backend_pid() AS pid");
  return rows[0]?.pid === Reflect.get(client, "processID");
}

export function createStatementNamer(): NameStatement {
  const direct = new WeakMap<PoolClient, boolean>();
  const names = new Map<string, string>();
  return async (client, text) => {
    if (!direct.has(client)) direct.set(client, await isDirect(client));
    if (!direct.get(client)) return undefined;
    if (!names.has(text)) names.set(text, `recallgate_${createHash("sha256").update(text).digest("hex").slice(0, 24)}`);
    return names.get(text);
  };
}
