import { describe, expect, it } from "vitest";
import { measureFleet } from "../../bench/fleet/fleet.js";

describe.runIf(process.env.TEST_DATABASE_URL)("two server processes", () => {
  it("lose no acknowledged turn and repeat no payment when one is killed, and shed overload", async () => {
    const options = { conversations: 8, rounds: 2, delayMs: 150, leaseMs: 3000, maxRuns: 16, burst: 40 };
    const { faults, figures } = await measureFleet(options);
    expect(Object.entries(faults).filter(([, count]) => count !== 0)).toEqual([]);
    expect(figures["turns rejoined after the kill"]).toBeGreaterThan(0);
    expect(figures.payments + figures["actions reported as unknown"]).toBeGreaterThanOrEqual(12);
    expect(figures["overload: 429 or 503"]).toBeGreaterThanOrEqual(24);
  }, 120_000);
});
