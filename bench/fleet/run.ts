// Usage: TEST_DATABASE_URL=postgres://... npx tsx bench/fleet/run.ts [--conversations 100] [--rounds 3] [--burst 600]
import { parseArgs } from "node:util";
import { z } from "zod";
import { ensureBuilt } from "../../scripts/checkout.mjs";
import { measureFleet } from "./fleet.js";

const { values } = parseArgs({
  options: {
    conversations: { type: "string", default: "100" },
    rounds: { type: "string", default: "3" },
    burst: { type: "string", default: "600" },
  },
});
const count = z.coerce.number().int().positive();
const sizes = z.object({ conversations: count, rounds: count, burst: count }).parse(values);
if (!process.env.TEST_DATABASE_URL)
  throw new Error("Set TEST_DATABASE_URL to a Postgres on which databases may be made.");

ensureBuilt();
const { faults, figures } = await measureFleet({ ...sizes, delayMs: 50, leaseMs: 5000, maxRuns: 256 });
console.table({ ...faults, ...figures });
if (Object.values(faults).some((faulty) => faulty > 0)) process.exitCode = 1;
