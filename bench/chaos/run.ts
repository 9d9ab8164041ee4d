// Usage: TEST_POSTGRES_BIN=DIR npx tsx bench/chaos/run.ts [--actions 1000] [--seed 1] [--only recallgate|stock]
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { PostgresSaver } from "@langchain/langgraph-checkpoint-postgres";
import { startScriptedServer } from "../../src/testing/index.js";
import { startPostgres } from "../../test/support/postgres.js";
import { seeded } from "../prose.js";
import { ACTIONS_PER_THREAD, converse, type Observed, refundAgent } from "./client.js";
import { startFleet, type WorkerSettings } from "./fleet.js";

const WORKERS = 3;
const CONVERSATIONS_AT_ONCE = 24;
const THREADS_PER_FAULT = 15;
const RESTART_EVERY = 4;

const { values: flags } = parseArgs({
  options: {
    actions: { type: "string", default: "1000" },
    seed: { type: "string", default: "1" },
    only: { type: "string" },
  },
});

/** Judges by the effects file and by what the clients saw, never by the ledger. */
function tally(effectsFile: string, { decided, unknown, stuck, lost }: Observed): Record<string, number> {
  const lines = readFileSync(effectsFile, "utf8").split("\n").filter(Boolean);
  const effects = lines.map((line): { order: string; amount: number } => JSON.parse(line));
  const refunded = new Set(effects.map(({ order }) => order));
  const dropped = [...decided].filter(([order, amount]) => amount > 0 && !refunded.has(order) && !unknown.has(order));
  return {
    unapproved: effects.filter(({ order, amount }) => decided.get(order) !== amount).length,
    repeated: effects.length - refunded.size,
    stranded: Math.max(stuck, dropped.length),
    "lost messages": lost,
  };
}

async function measure(
  system: WorkerSettings["system"],
): Promise<{ faults: Record<string, number>; run: Record<string, number> }> {
  const random = seeded(Number(flags.seed));
  const folder = mkdtempSync(join(tmpdir(), "recallgate-chaos-"));
  const effectsFile = join(folder, "effects.jsonl");
  writeFileSync(effectsFile, "");
  const [postgres, model] = await Promise.all([startPostgres(), startScriptedServer(refundAgent)]);
  if (system === "stock") {
    const saver = PostgresSaver.fromConnString(postgres.url);
    await saver.setup().finally(() => saver.end());
  }
  const fleet = startFleet({ system, databaseUrl: postgres.url, modelUrl: model.url, effectsFile }, WORKERS, random);
  const observed: Observed = { decided: new Map(), unknown: new Set(), stuck: 0, acknowledged: 0, lost: 0 };
  let [threads, restarts, finished] = [0, 0, false];

  async function customer(): Promise<void> {
    while (threads * ACTIONS_PER_THREAD < Number(flags.actions))
      await converse(fleet, `thread-${threads++}`, observed, random);
  }
  async function saboteur(): Promise<void> {
    await fleet.call("warm-up", { read: true });
    // Faults follow progress, not time, so that a slower system doesn't get more of them.
    for (let fault = 1; !finished; fault++) {
      while (!finished && threads < fault * THREADS_PER_FAULT) await sleep(50);
      await sleep(random() * 500);
      if (fault % RESTART_EVERY === 0 && !finished) await postgres.restart(restarts++ % 2 ? "fast" : "crash");
      else while (!finished && !fleet.killOne()) await sleep(50);
    }
  }

  const sabotage = saboteur();
  try {
    await Promise.all(Array.from({ length: CONVERSATIONS_AT_ONCE }, customer));
    const run = {
      actions: observed.decided.size,
      messages: observed.acknowledged,
      "reported unknown": observed.unknown.size,
      SIGKILLs: fleet.deaths.killed,
      "Postgres restarts": restarts,
      "workers that died of one": fleet.deaths.crashed,
    };
    return { faults: tally(effectsFile, observed), run };
  } finally {
    finished = true;
    await sabotage;
    await Promise.all([fleet.stop(), model.close()]);
    await postgres.stop();
    rmSync(folder, { recursive: true });
  }
}

for (const system of (["recallgate", "stock"] as const).filter((name) => (flags.only ?? name) === name)) {
  const { faults, run } = await measure(system);
  console.log(system, { ...faults, ...run });
  if (system === "recallgate" && Object.values(faults).some((count) => count > 0)) process.exitCode = 1;
}
