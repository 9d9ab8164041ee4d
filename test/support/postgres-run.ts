// Usage: TEST_POSTGRES_BIN=DIR tsx test/support/postgres-run.ts COMMAND [ARGS]
// Runs the command with TEST_DATABASE_URL and TEST_PGBOUNCER_URL naming servers that last as long as it does.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { startPgBouncer, startPostgres } from "./postgres.js";

const [command = "", ...args] = process.argv.slice(2);
const postgres = await startPostgres({ max_connections: 300 });
try {
  const pooler = await startPgBouncer(postgres.url);
  try {
    const env = { ...process.env, TEST_DATABASE_URL: postgres.url, TEST_PGBOUNCER_URL: pooler.url };
    const child = spawn(command, args, { env, stdio: "inherit" });
    for (const signal of ["SIGINT", "SIGTERM"] as const) process.on(signal, () => child.kill(signal));
    const [code] = await once(child, "exit");
    process.exitCode = code ?? 1;
  } finally {
    await pooler.stop();
  }
} finally {
  await postgres.stop();
}
