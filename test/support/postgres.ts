import { execFile } from "node:child_process";
import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { freePort, launch, type StopServer, serverFolder, serverUser } from "./postgres-process.js";

/** "fast" is an orderly shutdown. "crash" ends every backend at once, and the next start recovers. */
type Shutdown = "fast" | "crash";

export interface PrivatePostgres {
  /** The database `postgres`, as the superuser. It stays the same across restarts. */
  url: string;
  /** Stops the server and keeps its data, for `resume`. */
  halt(how?: Shutdown): Promise<void>;
  resume(): Promise<void>;
  restart(how?: Shutdown): Promise<void>;
  /** Stops the server and deletes its data. */
  stop(): Promise<void>;
}

/** A Postgres server of the caller's own, from the programs in `TEST_POSTGRES_BIN`. */
export async function startPostgres(settings: Record<string, string | number> = {}): Promise<PrivatePostgres> {
  const bin = process.env.TEST_POSTGRES_BIN;
  if (!bin) throw new Error("Set TEST_POSTGRES_BIN to the folder that holds initdb and postgres.");
  const folder = await serverFolder();
  const port = await freePort();
  const all = { port, listen_addresses: "127.0.0.1", unix_socket_directories: "", fsync: "off", ...settings };
  const args = ["-D", folder, ...Object.entries(all).flatMap(([name, value]) => ["-c", `${name}=${value}`])];
  let end: StopServer | undefined;

  async function resume() {
    end = await launch(join(bin ?? "", "postgres"), args, folder, /ready to accept connections/);
  }
  async function halt(how: Shutdown = "fast") {
    await end?.(how === "fast" ? "SIGINT" : "SIGQUIT");
  }
  async function stop() {
    await halt("crash");
    await rm(folder, { recursive: true, force: true });
  }

  try {
    const initdb = ["-D", folder, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"];
    await promisify(execFile)(join(bin, "initdb"), initdb, { ...serverUser(), cwd: folder });
    await resume();
  } catch (error) {
    await stop();
    throw error;
  }
  const url = `postgres://postgres@127.0.0.1:${port}/postgres`;
  return { url, halt, resume, stop, restart: (how) => halt(how).then(resume) };
}

/** PgBouncer in transaction mode, in front of every database of the server at `serverUrl`. */
export async function startPgBouncer(serverUrl: string): Promise<{ url: string; stop(): Promise<void> }> {
  const { hostname, port: serverPort, username } = new URL(serverUrl);
  const folder = await serverFolder();
  const port = await freePort();
  const config = [
    "[databases]",
    `* = host=${hostname} port=${serverPort} user=${username}`,
    "[pgbouncer]",
    "listen_addr = 127.0.0.1",
    `listen_port = ${port}`,
    "unix_socket_dir =",
    "auth_type = any",
    "pool_mode = transaction",
    "default_pool_size = 5",
    "max_client_conn = 500",
  ];
  await writeFile(join(folder, "pgbouncer.ini"), config.join("\n"), { mode: 0o644 });
  const end = await launch("pgbouncer", ["pgbouncer.ini"], folder, /listening on 127[\s\S]*process up/);
  return {
    url: `postgres://${username}@127.0.0.1:${port}/postgres`,
    stop: () => end("SIGQUIT").then(() => rm(folder, { recursive: true, force: true })),
  };
}

/** The database of `databaseUrl`, reached through the pooler. */
export function throughPooler(databaseUrl: string, poolerUrl = process.env.TEST_PGBOUNCER_URL): string {
  if (!poolerUrl) throw new Error("Set TEST_PGBOUNCER_URL.");
  return Object.assign(new URL(poolerUrl), { pathname: new URL(databaseUrl).pathname }).href;
}
