/** `crypto.randomUUID` exists only on HTTPS and localhost, and a team's server may be neither. */
export function newId(): string {
  const digit = (byte: number): string => (byte % 16).toString(16);
  const hex = Array.from(crypto.getRandomValues(new Uint8Array(30)), digit).join("");
  return hex.replace(/(.{8})(.{4})(.{3})(.{3})/, "$1-$2-4$3-8$4-");
}
