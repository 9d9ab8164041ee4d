import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { chown, mkdtemp } from "node:fs/promises";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Neither Postgres nor PgBouncer will run as root. */
export function serverUser(): { uid?: number; gid?: number } {
  if (process.getuid?.() !== 0) return {};
  const name = spawnSync("id", ["postgres"]).status === 0 ? "postgres" : "nobody";
  const id = (flag: string) => Number(execFileSync("id", [flag, name], { encoding: "utf8" }));
  return { uid: id("-u"), gid: id("-g") };
}

export async function serverFolder(): Promise<string> {
  const folder = await mkdtemp(join(tmpdir(), "recallgate-server-"));
  const { uid = -1, gid = -1 } = serverUser();
  await chown(folder, uid, gid);
  return folder;
}

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

export type StopServer = (signal: NodeJS.Signals) => Promise<void>;

/** Waits for the server's own word that it is ready, so that a failed bind can't pass for success. */
export async function launch(command: string, args: string[], cwd: string, ready: RegExp): Promise<StopServer> {
  const env = { ...process.env, LC_ALL: "C" };
  const child = spawn(command, args, { ...serverUser(), cwd, env, stdio: ["ignore", "ignore", "pipe"] });
  const abandon = () => child.kill("SIGQUIT");
  process.once("exit", abandon);
  const exited = new Promise<void>((resolve) => child.once("close", () => resolve()));
  void exited.then(() => process.off("exit", abandon));
  let log = "";
  await new Promise<void>((resolve, reject) => {
    child.once("error", reject).stderr.on("data", (chunk) => {
      log = (log + chunk).slice(-8000);
      if (ready.test(log)) resolve();
    });
    void exited.then(() => reject(new Error(`${command} didn't start:\n${log}`)));
  });
  return (signal) => {
    child.kill(signal);
    return exited;
  };
}
