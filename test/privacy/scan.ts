/** Where a text stands in the database: every column of every table of every schema is read, bytes included. */
export async function findEverywhere(db, text) {
  const columns = await db.query(
    `SELECT format('%I.%I', n.nspname, c.relname) AS "table", quote_ident(a.attname) AS "column",
       a.atttypid = 'bytea'::regtype AS bytes
     FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace JOIN pg_attribute a ON a.attrelid = c.oid
     WHERE c.relkind IN ('r', 'm') AND n.nspname !~ '^pg_|^information_schema$' AND a.attnum > 0 AND NOT a.attisdropped`,
  );
  const searches = columns.map(({ table, column, bytes }) => {
    const value = bytes ? `encode(${column}, 'escape')` : `${column}::text`;
    return `SELECT '${table}.${column}' AS place WHERE EXISTS (SELECT FROM ${table} WHERE strpos(lower(${value}), $1) > 0)`;
  });
  const found = await db.query(searches.join(" UNION ALL "), [text.toLowerCase()]);
  return found.map(({ place }) => place.replace(/^recallgate\./, "")).sort();
}

/** A word that no other test has written. */
export const marker = () => `ZEBRA${crypto.randomUUID().replace(/\D/g, "").slice(0, 10)}`;
