const KEPT = ["type", "description", "enum", "const", "required", "$ref"];
const ANY_VALUE = ["string", "number", "boolean", "object"].map((type) => ({ type }));

/**
 * A tool's JSON Schema cut down to its structure, for servers that compile schemas into grammars and fail on a
 * pattern or a large bound. Nothing is loosened by it: calls are checked against the whole schema afterwards.
 */
export function plainSchema(schema: unknown): Record<string, unknown> {
  const given: Record<string, unknown> = typeof schema === "object" && schema !== null ? { ...schema } : {};
  const plain = Object.fromEntries(Object.entries(given).filter(([keyword]) => KEPT.includes(keyword)));
  for (const keyword of ["properties", "$defs", "definitions"]) {
    const entries = Object.entries(given[keyword] ?? {}).map(([name, part]) => [name, plainSchema(part)]);
    if (entries.length > 0) plain[keyword] = Object.fromEntries(entries);
  }
  for (const keyword of ["anyOf", "oneOf", "allOf"]) {
    const parts = given[keyword];
    if (Array.isArray(parts)) plain[keyword] = parts.map(plainSchema);
  }
  if (given.type === "array") plain.items = plainSchema(given.items);
  if (given.type === "object") plain.properties ??= {};
  const saysNothing = Object.keys(plain).every((keyword) => keyword === "description");
  return saysNothing ? { ...plain, anyOf: ANY_VALUE } : plain;
}
