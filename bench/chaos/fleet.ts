import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

export interface WorkerSettings {
  system: "recallgate" | "stock";
  databaseUrl: string;
  modelUrl: string;
  effectsFile: string;
}

export type Request = { message: { role: "user"; id: string; content: string } } | { resume: object } | { read: true };

export interface ThreadView {
  messages: { id: string; text: string }[];
  pause?: { id: string; order: string; amount: number };
}

export interface Call {
  id: number;
  threadId: string;
  request: Request;
}

export interface Answer {
  id: number;
  view?: ThreadView;
  error?: string;
}

export interface Fleet {
  /** Asks a random live worker. A worker that dies answers with the error "died". */
  call(threadId: string, request: Request): Promise<Omit<Answer, "id">>;
  /** SIGKILLs a random worker, unless it is the only one up. */
  killOne(): boolean;
  /** How many workers were killed, and how many died by themselves. */
  deaths: { killed: number; crashed: number };
  stop(): Promise<void>;
}

/** Worker processes that are started again whenever they die. */
export function startFleet(settings: WorkerSettings, size: number, random: () => number): Fleet {
  const all = new Set<ChildProcess>();
  const ready = new Map<ChildProcess, Map<number, (answer: Omit<Answer, "id">) => void>>();
  const deaths = { killed: 0, crashed: 0 };
  const pick = (): ChildProcess | undefined => [...ready.keys()][Math.floor(random() * ready.size)];
  let [calls, stopped] = [0, false];

  function spawn(): void {
    const child = fork(join(import.meta.dirname, "worker.ts"), [JSON.stringify(settings)], {
      stdio: ["ignore", "ignore", "ignore", "ipc"],
    });
    all.add(child);
    child.on("message", (answer: Answer | "ready") => {
      if (answer === "ready") ready.set(child, new Map());
      else ready.get(child)?.get(answer.id)?.(answer);
    });
    child.once("exit", (_, signal) => {
      if (!stopped && ready.has(child)) deaths[signal === "SIGKILL" ? "killed" : "crashed"]++;
      for (const answer of ready.get(child)?.values() ?? []) answer({ error: "died" });
      ready.delete(child);
      all.delete(child);
      if (!stopped) spawn();
    });
  }
  for (let index = 0; index < size; index++) spawn();

  return {
    deaths,
    killOne: () => ready.size > 1 && (pick()?.kill("SIGKILL") ?? false),
    async call(threadId, request) {
      const deadline = Date.now() + 120_000;
      let child = pick();
      for (; !child; child = pick()) {
        if (Date.now() > deadline) throw new Error("No worker comes up. Run bench/chaos/worker.ts by hand to see why.");
        await sleep(50);
      }
      const [id, worker] = [++calls, child];
      return new Promise((resolve) => {
        ready.get(worker)?.set(id, resolve);
        worker.send({ id, threadId, request } satisfies Call, (error) => error && resolve({ error: "died" }));
      });
    },
    async stop() {
      stopped = true;
      await Promise.all([...all].map((child) => child.kill("SIGKILL") && once(child, "exit")));
    },
  };
}
