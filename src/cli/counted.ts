/** "2 threads, 1 memory", from counts by their plural names. Zeros are left out. */
export function counted(counts: Record<string, number | undefined>): string {
  return Object.entries(counts)
    .filter(([, count]) => count)
    .map(([plural, count]) => `${count} ${count === 1 ? plural.replace(/ies$/, "y").replace(/s$/, "") : plural}`)
    .join(", ");
}
