import { createHash } from "node:crypto";
import type { Owner } from "../../threads/scope.js";

export function hashOf(...parts: unknown[]): string {
  return createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, 24);
}

/** A wording without what doesn't change its meaning: case, spacing, the full stop. */
export function plainWording(text: string): string {
  return text
    .normalize("NFKC")
    .toLowerCase()
    .replace(/\s+/g, " ")
    .trim()
    .replace(/ ?[.!。]$/, "");
}

export function digestOf(kind: string, text: string): string {
  return hashOf(kind, plainWording(text));
}

/** The same for the same owner and content, in any database. `nth` counts a fact that ended and came to hold again. */
export function memoryId({ tenantId, kind, name }: Owner, identity: string, nth = 0): string {
  return hashOf(tenantId, kind, name, identity, nth).slice(0, 16);
}
