import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    globalSetup: ["test/support/built.ts"],
    // Two cores get two workers, and more than six would each hold an embedded database in memory for little gain.
    maxWorkers: Math.min(availableParallelism(), 6),
    testTimeout: 60_000,
    hookTimeout: 120_000,
  },
});
