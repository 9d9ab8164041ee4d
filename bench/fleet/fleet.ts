import { EventEmitter, once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "@langchain/langgraph-sdk";
import { createTestDatabase } from "../../src/testing/index.js";
import { type Balancer, converse, type Observed, statusOf } from "./conversation.js";
import { type Outside, replyTo, startOutside } from "./outside.js";
import { createKey, type ServerProcess, startServerProcess } from "./servers.js";

export interface FleetOptions {
  conversations: number;
  rounds: number;
  /** How long the model and the bank take to answer. */
  delayMs: number;
  leaseMs: number;
  maxRuns: number;
  /** How many runs are sent at once to the one server that is left. */
  burst: number;
}

/** Every count in `faults` must be 0. */
export interface FleetResult {
  faults: Record<string, number>;
  figures: Record<string, number>;
}

interface Fleet {
  servers: [victim: ServerProcess, survivor: ServerProcess];
  outside: Outside;
  balancer: Balancer;
  reachesVictim(client: Client): boolean;
  /** Every item of a list of the REST API. */
  readAll<Item>(path: string): Promise<Item[]>;
}

const RUNS_PER_ROUND = 3;

function percentile(values: readonly number[], share: number): number {
  return Math.round(values.toSorted((a, b) => a - b)[Math.ceil(share * values.length) - 1] ?? Number.NaN);
}

/** Turns whose message, and then its reply, aren't each in the transcript exactly once. */
async function missingFrom({ readAll }: Fleet, threadId: string, said: readonly string[]): Promise<string[]> {
  const stored = (await readAll<{ content: string }>(`/v1/threads/${threadId}/messages`)).map(({ content }) => content);
  const isOnce = (text: string): boolean => stored.filter((one) => one === text).length === 1;
  return said.flatMap((message) => {
    const turn = message.split(" ")[1] ?? "";
    return isOnce(message) && isOnce(replyTo(turn)) && stored.indexOf(message) < stored.indexOf(replyTo(turn))
      ? []
      : turn;
  });
}

async function killMidway(fleet: Fleet, { conversations, rounds }: FleetOptions): Promise<FleetResult> {
  const observed: Observed = { durations: [], streaming: new Map(), approved: new Set(), rejoined: 0, lost: new Set() };
  const began = performance.now();
  const talking = Promise.all(
    Array.from({ length: conversations }, (_, index) => converse(fleet.balancer, index, rounds, observed)),
  );
  const isHalfway = (): boolean => observed.durations.length >= (conversations * rounds * RUNS_PER_ROUND) / 2;
  // Killing a server that has next to nothing in hand would show nothing.
  const isBusy = (): boolean => [...observed.streaming.values()].filter(fleet.reachesVictim).length >= 2;
  while (!(isHalfway() && isBusy()) && !(await Promise.race([talking, sleep(10)])));
  const before = { durations: [...observed.durations], seconds: (performance.now() - began) / 1000 };
  await fleet.servers[0].stop("SIGKILL");
  const said = await talking;
  const seconds = (performance.now() - began) / 1000;

  for (const [index, messages] of said.entries()) {
    for (const turn of await missingFrom(fleet, `thread-${index}`, messages)) observed.lost.add(turn);
  }
  const { payments } = fleet.outside;
  const paid = new Set(payments);
  const reported = await fleet.readAll<{ args: { order: string } }>("/v1/actions?status=unknown");
  const unknown = new Set(reported.map(({ args }) => args.order));
  return {
    faults: {
      "acknowledged turns lost": observed.lost.size,
      "payments repeated": payments.length - paid.size,
      "payments without approval": [...paid].filter((order) => !observed.approved.has(order)).length,
      "approved, unpaid and unreported": [...observed.approved].filter((id) => !paid.has(id) && !unknown.has(id))
        .length,
    },
    figures: {
      turns: observed.durations.length,
      payments: payments.length,
      "turns rejoined after the kill": observed.rejoined,
      "actions reported as unknown": unknown.size,
      "turns a second, before the kill": Number((before.durations.length / before.seconds).toFixed(1)),
      "p95 ms, before the kill": percentile(before.durations, 0.95),
      "turns a second, whole run": Number((observed.durations.length / seconds).toFixed(1)),
      "p50 ms, whole run": percentile(observed.durations, 0.5),
      "p95 ms, whole run": percentile(observed.durations, 0.95),
      "slowest turn, ms": percentile(observed.durations, 1),
    },
  };
}

/** The model stalls until every request has been answered, so that the server fills up. */
async function overload(fleet: Fleet, { burst }: FleetOptions): Promise<FleetResult> {
  const stall = new EventEmitter();
  fleet.outside.hold = once(stall, "over");
  const sdk = fleet.balancer("application");
  const answers = await Promise.allSettled(
    Array.from({ length: burst }, (_, index) => {
      const input = { messages: [{ role: "user", content: `Note burst-${index}` }] };
      return sdk.runs.create(`burst-${index}`, "agent", { input, ifNotExists: "create" });
    }),
  );
  stall.emit("over");
  const accepted = answers.flatMap((answer) => (answer.status === "fulfilled" ? answer.value : []));
  const refused = answers.filter(
    (answer) => answer.status === "rejected" && [429, 503].includes(statusOf(answer.reason) ?? 0),
  );
  let lost = 0;
  for (const { thread_id, run_id } of accepted) {
    await sdk.runs.join(thread_id, run_id);
    lost += (await missingFrom(fleet, thread_id, [`Note ${thread_id}`])).length;
  }
  const exitCode = await fleet.servers[1].stop("SIGTERM");
  return {
    faults: {
      "overload: other failures": burst - accepted.length - refused.length,
      "overload: accepted and lost": lost,
      "crashes of the other server": Number(exitCode !== 0),
    },
    figures: { "overload: accepted": accepted.length, "overload: 429 or 503": refused.length },
  };
}

function connect(servers: Fleet["servers"], outside: Outside, keys: Record<Parameters<Balancer>[0], string>): Fleet {
  let turn = 0;
  const ofVictim = new WeakSet<Client>();
  return {
    servers,
    outside,
    balancer(role) {
      const alive = servers.filter((server) => server.isAlive());
      const { url } = alive[turn++ % alive.length] ?? servers[1];
      const client = new Client({
        apiUrl: url,
        apiKey: keys[role],
        callerOptions: { maxRetries: 0, maxConcurrency: Infinity },
      });
      if (url === servers[0].url) ofVictim.add(client);
      return client;
    },
    reachesVictim: (client) => ofVictim.has(client),
    async readAll<Item>(path: string) {
      const items: Item[] = [];
      for (const url = new URL(path, servers[1].url); ; ) {
        const response = await fetch(url, { headers: { "x-api-key": keys.application } });
        if (!response.ok) throw new Error(`${path} answered ${response.status}.`);
        const page: { items: Item[]; nextCursor: string | null } = await response.json();
        items.push(...page.items);
        if (page.nextCursor === null) return items;
        url.searchParams.set("cursor", page.nextCursor);
      }
    },
  };
}

/** Two `recallgate serve` processes on a new database of the server that `TEST_DATABASE_URL` names. */
export async function measureFleet(options: FleetOptions): Promise<FleetResult> {
  const [database, outside] = await Promise.all([createTestDatabase(), startOutside(options.delayMs)]);
  const env = { ...database.env, ...outside.env, FLEET_LEASE_MS: String(options.leaseMs), RECALLGATE_LOG: "error" };
  const place = { cwd: await mkdtemp(join(tmpdir(), "recallgate-fleet-")), env };
  const flags = ["--max-runs", String(options.maxRuns)];
  const starting = [startServerProcess(place, flags), startServerProcess(place, flags)] as const;
  try {
    const [victim, survivor, application, reviewer] = await Promise.all([
      ...starting,
      createKey(place, "application"),
      createKey(place, "reviewer"),
    ]);
    const fleet = connect([victim, survivor], outside, { application, reviewer });
    const [kill, burst] = [await killMidway(fleet, options), await overload(fleet, options)];
    return { faults: { ...kill.faults, ...burst.faults }, figures: { ...kill.figures, ...burst.figures } };
  } finally {
    await Promise.allSettled(starting.map(async (server) => (await server).stop("SIGKILL")));
    await outside.close();
    await Promise.all([database.drop(), rm(place.cwd, { recursive: true })]);
  }
}
