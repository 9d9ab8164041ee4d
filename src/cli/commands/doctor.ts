import type { Command } from "commander";
import { type CommonFlags, withFlags, withGate } from "../frame.js";
import { output, safe, style } from "../output.js";

export function register(program: Command): void {
  withFlags(program.command("migrate"), "json")
    .description("create or update the tables; any other command does so too")
    .action((flags: CommonFlags) =>
      withGate(async ({ info: { database }, internals: { db } }) => {
        output(flags, { database, pgvector: db.hasVector }, () => `Up to date: ${safe(database)}.`);
      }),
    );

  withFlags(program.command("doctor"), "json")
    .description("say which database, model and embeddings are in use, and what is wrong with them")
    .action(async (flags: CommonFlags) => {
      const { examine } = await import("../checks.js");
      const checks = await examine();
      const ok = checks.every(({ status }) => status !== "failed");
      const marks = { ok: style.green("✓"), note: style.yellow("!"), failed: style.red("✗") };
      output(flags, { ok, checks }, () =>
        checks
          .map(({ name, status, detail, advice }) => {
            const more = advice ? `\n${" ".repeat(14)}${style.dim(safe(advice))}` : "";
            return `${marks[status]} ${name.padEnd(12)}${safe(detail)}${more}`;
          })
          .join("\n"),
      );
      if (!ok) process.exitCode = 1;
    });
}
