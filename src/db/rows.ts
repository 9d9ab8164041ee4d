/** Drops a row's NULL columns, so that they read as the optional fields that its type declares. */
export function withoutNulls<Row extends object>(row: Row): Row {
  return Object.fromEntries(Object.entries(row).filter(([, value]) => value !== null)) as Row;
}
