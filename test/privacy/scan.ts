/** Where a text stands in the database: every column of every table of every schema is read, bytes included. */
export async function findEverywhere(db, text) {
  // One pass over each table: a subquery for each column takes Postgres longer to plan than to run.
  const tables = await db.query(
    `SELECT format('SELECT unnest(ARRAY[%s]) AS place FROM %I.%I', string_agg(format(
         'CASE WHEN bool_or(strpos(lower(%s), $1) > 0) THEN %L END',
         format(CASE WHEN a.atttypid = 'bytea'::regtype THEN 'encode(%I, ''escape'')' ELSE '%I::text' END, a.attname),
         format('%I.%I.%I', n.nspname, c.relname, a.attname)), ', '), n.nspname, c.relname) AS search
     FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace JOIN pg_attribute a ON a.attrelid = c.oid
     WHERE c.relkind IN ('r', 'm') AND n.nspname !~ '^pg_|^information_schema$' AND a.attnum > 0 AND NOT a.attisdropped
     GROUP BY n.nspname, c.relname`,
  );
  const found = await db.query(tables.map(({ search }) => search).join(" UNION ALL "), [text.toLowerCase()]);
  return found.flatMap(({ place }) => place?.replace(/^recallgate\./, "") ?? []).sort();
}

/** A word that no other test has written. */
export const marker = () => `ZEBRA${crypto.randomUUID().replace(/\D/g, "").slice(0, 10)}`;
