import { existsSync, readFileSync } from "node:fs";
import { parse } from "dotenv";

/** Reads `.env` into the environment, where a variable that is already set wins. */
export async function loadEnvFile(file = ".env", env = process.env): Promise<void> {
  if (!existsSync(file)) return;
  for (const [name, value] of Object.entries(parse(readFileSync(file)))) env[name] ??= value;
}
