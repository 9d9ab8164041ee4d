import type { Command } from "commander";
import { type CommonFlags, positiveInteger, withFlags, withGate } from "../frame.js";
import { output, table, when } from "../output.js";

export function register(program: Command): void {
  const threads = program.command("threads").description("list and read conversations");

  withFlags(threads.command("list"), "user", "tenant", "json")
    .description("list threads, the most recently active first")
    .option("--limit <count>", "how many", positiveInteger)
    .action((flags: CommonFlags & { limit?: number }) =>
      withGate(async (gate) => {
        const found = await gate.threads.list({ userId: flags.user, tenantId: flags.tenant, limit: flags.limit });
        output(flags, found, () => {
          if (found.length === 0) return "No threads. Start one with `recallgate chat`.";
          return table(
            ["id", "user", "status", "messages", "active", "title"],
            found.map((one) => [
              one.id,
              one.userId ?? one.space,
              one.status,
              one.messages,
              when(one.updatedAt),
              one.title,
            ]),
          );
        });
      }),
    );
}
