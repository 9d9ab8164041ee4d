import { statSync, writeFileSync } from "node:fs";
import { parse } from "dotenv";
import { readTextSync } from "../files/text.js";

export const ENV_FILE = ".env";

type Environment = Record<string, string | undefined>;

/** Python users often have a folder of this name. */
export function hasEnvFile(file = ENV_FILE): boolean {
  return statSync(file, { throwIfNoEntry: false })?.isDirectory() === false;
}

function readEnvFile(file: string): string {
  return hasEnvFile(file) ? readTextSync(file, { maxBytes: 2 ** 20 }) : "";
}

/** Reads `.env` into the environment. A variable that is already set wins, even if it is empty. */
export function loadEnvFile(file = ENV_FILE, env: Environment = process.env): void {
  for (const [name, value] of Object.entries(parse(readEnvFile(file)))) env[name] ??= value;
}

/** Adds a line to `.env`, where the last line for a name wins. The file is saved as UTF-8. */
export function saveSetting(name: string, value: string, file = ENV_FILE): void {
  const before = readEnvFile(file);
  writeFileSync(file, `${before}${before === "" || before.endsWith("\n") ? "" : "\n"}${name}=${value}\n`, {
    mode: 0o600,
  });
}
