// The config file of the servers under test.
import { tool } from "@langchain/core/tools";
import { z } from "zod";
import type { RecallgateOptions } from "../../src/index.js";

const refund = tool(
  async ({ order }) => (await fetch(String(process.env.FLEET_BANK_URL), { method: "POST", body: order })).text(),
  { name: "refund", description: "Refunds an order.", schema: z.object({ order: z.string() }) },
);

export default {
  tools: [refund],
  policy: { refund: "review" },
  threads: { leaseMs: Number(process.env.FLEET_LEASE_MS) },
} satisfies RecallgateOptions;
