-- An index key is a scope and a term's hash, so that a lookup reads one owner's entries, however many owners there
-- are. Keys only find candidates: the scope and the term itself are checked on the row.
CREATE FUNCTION recallgate.term_key(scope bigint, term text) RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$ SELECT (scope << 32) | (hashtextextended(term COLLATE "C", 0) & 4294967295) $$;

CREATE FUNCTION recallgate.term_keys(scope bigint, terms text[]) RETURNS bigint[]
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE COST 10000 AS $$
BEGIN
  RETURN ARRAY(SELECT recallgate.term_key(scope, term) FROM unnest(terms) term);
END $$;

-- The pending list speeds up an import. Every lookup reads all of it, so it is kept at its smallest.
CREATE INDEX messages_terms ON recallgate.messages
  USING gin (recallgate.term_keys(scope_id, tsvector_to_array(terms))) WITH (gin_pending_list_limit = 64);
CREATE INDEX memories_terms ON recallgate.memories
  USING gin (recallgate.term_keys(scope_id, tsvector_to_array(terms))) WITH (gin_pending_list_limit = 64);
-- ANALYZE would keep samples of the keys past an erasure.
ALTER INDEX recallgate.messages_terms ALTER 1 SET STATISTICS 0;
ALTER INDEX recallgate.memories_terms ALTER 1 SET STATISTICS 0;
CREATE INDEX memories_by_time ON recallgate.memories (scope_id, valid_from);

CREATE TYPE recallgate.search_filter AS (
  scopes bigint[],
  kinds text[],
  thread_id text,
  since timestamptz,
  until timestamptz,
  metadata jsonb,
  -- The messages that the window already holds: an object keyed by id, because that is searched by bisection.
  window_thread text,
  window_ids jsonb,
  -- A memory must hold at `held_at`, or at some time in the past period that the query names. NULL admits all history.
  held_at timestamptz,
  period_start timestamptz,
  period_end timestamptz
);

-- Both are inlined. `IS TRUE` keeps the planner from preferring an index on the scope to the one that is meant.
CREATE FUNCTION recallgate.admits_message(m recallgate.messages, f recallgate.search_filter) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
  SELECT (m.scope_id = ANY (f.scopes) AND NOT m.abandoned AND octet_length(m.text) > 0
    AND (f.thread_id IS NULL OR m.thread_id = f.thread_id)
    AND (f.since IS NULL OR m.created_at >= f.since) AND (f.until IS NULL OR m.created_at < f.until)
    AND (f.metadata IS NULL OR m.metadata @> f.metadata)
    AND (f.window_thread IS NULL OR m.thread_id <> f.window_thread OR NOT f.window_ids ? m.id)) IS TRUE
$$;

CREATE FUNCTION recallgate.admits_memory(m recallgate.memories, f recallgate.search_filter) RETURNS boolean
LANGUAGE sql STABLE AS $$
  SELECT (m.scope_id = ANY (f.scopes) AND m.kind = ANY (f.kinds)
    AND (f.thread_id IS NULL OR m.thread_id = f.thread_id)
    AND (f.since IS NULL OR m.valid_from >= f.since) AND (f.until IS NULL OR m.valid_from < f.until)
    AND (f.metadata IS NULL OR m.metadata @> f.metadata)
    AND (f.held_at IS NULL
      -- A fact that was stated to begin later doesn't hold yet. The minute allows for clocks that differ.
      OR (coalesce(least(m.valid_to, m.expires_at), 'infinity') > f.held_at AND (m.origin <> 'stated' OR m.kind <> 'fact'
        OR m.valid_from <= f.held_at + interval '1 minute' OR m.valid_from < f.period_end))
      OR (f.period_end <= f.held_at AND m.valid_from < f.period_end AND least(m.valid_to, m.expires_at) > f.period_start)
    )) IS TRUE
$$;

-- The entries of `terms` that are among `wanted`, with their counts.
CREATE FUNCTION recallgate.matched(terms tsvector, wanted text[]) RETURNS tsvector
LANGUAGE sql IMMUTABLE AS $$ SELECT ts_filter(setweight(terms, 'A', wanted), '{a}') $$;

CREATE TYPE recallgate.matches AS (total bigint, frequencies integer[], keys bigint[]);

-- Keyword candidates among messages, with the statistics for BM25. At most `budget` index entries are followed, whatever
-- the size of the history: a term that would overrun its share is "frequent", and is looked up with other such terms.
-- The planner settings and each OFFSET 0, here and below, pin plans that are cached and stay right as the tables grow.
CREATE FUNCTION recallgate.match_messages(f recallgate.search_filter, wanted text[], budget integer, pool integer,
  OUT total bigint, OUT frequencies integer[], OUT keys bigint[])
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_sort = off
SET enable_memoize = off SET jit = off AS $$
#variable_conflict use_variable
DECLARE
  sample CONSTANT integer := 32;
  size CONSTANT integer := cardinality(wanted);
  early text[];
  late text[];
  share integer;
  estimate integer;
  hits bigint[];
  postings bigint[] := '{}';
  weights real[] := '{}';
  frequent text[] := '{}';
  together text[];
BEGIN
  -- Both ends of the history are sampled, since a subject may fill the latest messages and be rare in the whole.
  SELECT (SELECT coalesce(sum(last_seq), 0) FROM (SELECT last_seq FROM recallgate.threads WHERE scope_id = ANY (f.scopes) LIMIT 256) t),
    ARRAY(SELECT unnest(tsvector_to_array(recallgate.matched(terms, wanted))) FROM (
      SELECT terms FROM recallgate.messages WHERE scope_id = f.scopes[1] ORDER BY created_at LIMIT sample) m),
    ARRAY(SELECT unnest(tsvector_to_array(recallgate.matched(terms, wanted))) FROM (
      SELECT terms FROM recallgate.messages WHERE scope_id = f.scopes[1] ORDER BY created_at DESC LIMIT sample) m)
  INTO total, early, late;
  frequencies := '{}';
  FOR i IN 1 .. size LOOP
    share := budget / (size - i + 1);
    estimate := total * least(1, sqrt(cardinality(array_positions(early, wanted[i])) * cardinality(array_positions(late, wanted[i]))) / sample);
    IF estimate < 2 * share THEN
      hits := ARRAY(SELECT m.key FROM recallgate.messages m
        WHERE recallgate.term_keys(m.scope_id, tsvector_to_array(m.terms))
            && ARRAY(SELECT recallgate.term_key(scope, wanted[i]) FROM unnest(f.scopes) scope)
          AND recallgate.admits_message(m, f) LIMIT share);
      budget := budget - cardinality(hits);
      total := greatest(total, cardinality(hits));
      IF cardinality(hits) < share THEN
        frequencies[i] := cardinality(hits);
        postings := postings || hits;
        weights := weights || array_fill(ln(1 + total::real / (1 + cardinality(hits)))::real, ARRAY[cardinality(hits)]);
        CONTINUE;
      END IF;
    END IF;
    frequencies[i] := greatest(estimate, least(2 * share, (share + total) / 2));
    frequent := frequent || wanted[i];
  END LOOP;
  keys := ARRAY(SELECT key FROM unnest(postings, weights) p (key, weight)
    GROUP BY key ORDER BY sum(weight) DESC, key DESC LIMIT pool);
  -- In a long text the rare words say what it is about. In a short question every word may matter.
  IF cardinality(frequent) = 0 OR (size > 12 AND cardinality(keys) >= pool / 4) THEN RETURN; END IF;

  frequent := ARRAY(SELECT term FROM unnest(frequent) term ORDER BY frequencies[array_position(wanted, term)] LIMIT 6);
  SELECT keys || array_agg(key), max(present) INTO keys, estimate FROM (
    SELECT m.* FROM unnest(f.scopes) scope, LATERAL (
      SELECT m.key, length(recallgate.matched(m.terms, frequent)) AS present, recallgate.admits_message(m, f) AS admitted
      FROM recallgate.messages m WHERE m.scope_id = scope ORDER BY m.created_at DESC LIMIT 256) m
    WHERE admitted AND present > 0 ORDER BY present DESC, key DESC LIMIT pool / 4) latest;
  -- Nothing older can match a long text better than a recent message that has all of these.
  IF size > 12 AND estimate = cardinality(frequent) THEN RETURN; END IF;

  -- From the most telling combination to the least, until there are enough. The index has no order, so the newest
  -- are taken from a few times as many.
  share := pool / 2;
  FOR together IN
    SELECT terms FROM (VALUES (1, frequent), (2, frequent[:3]), (3, frequent[:2]), (4, frequent[:1] || frequent[3:3]),
      (5, frequent[2:3]), (6, frequent[:1]), (7, frequent[2:2])) c (n, terms)
    WHERE cardinality(terms) > 0 GROUP BY terms ORDER BY cardinality(terms) DESC, min(n)
  LOOP
    hits := ARRAY(SELECT m.key FROM unnest(f.scopes) scope, LATERAL (
      SELECT m.key FROM recallgate.messages m
      WHERE recallgate.term_keys(m.scope_id, tsvector_to_array(m.terms)) @> recallgate.term_keys(scope, together)
        AND recallgate.admits_message(m, f) LIMIT share * 8) m ORDER BY m.key DESC LIMIT share);
    keys := keys || hits;
    share := share - cardinality(hits);
    EXIT WHEN share <= pool / 4;
  END LOOP;
END $$;

-- Everything that ranking needs to know of messages, as one value. Candidates are the keyword matches, the `given`
-- keys, the messages of the named period, and the neighbours of the `seeds` best. The `carried` best bring their text.
-- `matches` is what match_messages returned, if the caller has asked it already.
CREATE FUNCTION recallgate.find_messages(f recallgate.search_filter, wanted text[], importance real[], given bigint[],
  budget integer, pool integer, seeds integer, reach integer, carried integer, matches recallgate.matches) RETURNS json
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_sort = off
SET enable_memoize = off SET jit = off AS $$
#variable_conflict use_variable
DECLARE
  found recallgate.matches := matches;
  keys bigint[];
  worth real[];
  shown CONSTANT text[] := wanted || '?'::text;
BEGIN
  IF NOT 'message' = ANY (f.kinds) THEN RETURN NULL; END IF;
  IF found IS NULL THEN found := recallgate.match_messages(f, wanted, budget, pool); END IF;
  keys := found.keys;
  FOR i IN 1 .. cardinality(wanted) LOOP
    worth[i] := importance[i] * ln((found.total + 1) / (found.frequencies[i] + 0.5::real));
  END LOOP;
  IF f.period_start IS NOT NULL THEN
    keys := keys || ARRAY(SELECT m.key FROM unnest(f.scopes) scope, LATERAL (
      SELECT m.key FROM recallgate.messages m
      WHERE m.scope_id = scope AND m.created_at >= f.period_start AND m.created_at < f.period_end
        AND recallgate.admits_message(m, f) ORDER BY m.created_at DESC LIMIT greatest(seeds, pool / 8)) m);
  END IF;
  RETURN (
    WITH centres AS (
      (SELECT thread_id, seq, row_number() OVER (ORDER BY (
          SELECT sum(worth[array_position(wanted, term)]) FROM unnest(tsvector_to_array(recallgate.matched(terms, wanted))) term
        ) / (1 + length(terms) / 200::real) DESC NULLS LAST, created_at DESC, key DESC) AS place
       FROM recallgate.messages WHERE key = ANY (keys) LIMIT seeds)
      UNION ALL SELECT thread_id, seq, NULL FROM recallgate.messages WHERE key = ANY (given[:seeds])
    ), chosen AS (
      SELECT key, bool_or(carry) AS carry FROM (
        SELECT m.key, c.place <= carried AND abs(m.seq - c.seq) <= 1 AS carry FROM centres c, LATERAL (
          SELECT m.key, m.seq FROM recallgate.messages m
          WHERE m.thread_id = c.thread_id AND m.seq BETWEEN c.seq - reach AND c.seq + reach ORDER BY m.seq OFFSET 0) m
        -- A caller that takes the text along and has no vectors can use no other candidates.
        UNION ALL SELECT unnest(keys || given), false WHERE carried = 0 OR cardinality(given) > 0) k
      GROUP BY key
    )
    SELECT json_build_object('total', found.total, 'frequencies', found.frequencies, 'rows', coalesce(array_agg(ARRAY[
      m.key::text, (date_part('epoch', m.created_at) * 1000)::bigint::text, length(m.terms)::text,
      recallgate.matched(m.terms, shown)::text, m.thread_id, m.scope_id::text, CASE WHEN c.carry THEN m.id END,
      CASE WHEN c.carry AND octet_length(m.text) <= 16000 THEN m.text END, m.seq::text, m.role, m.name]), '{}'))
    FROM chosen c, LATERAL (
      SELECT * FROM recallgate.messages m WHERE m.key = c.key AND recallgate.admits_message(m, f) OFFSET 0) m);
END $$;

-- The same for memories, of which there are far fewer. Candidates are the keyword matches, the `given` keys, those
-- filed under one of `topics`, and those that began in the named period.
CREATE FUNCTION recallgate.find_memories(f recallgate.search_filter, wanted text[], topics text[], given bigint[],
  budget integer, pool integer, carried integer) RETURNS json
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_memoize = off
SET jit = off AS $$
#variable_conflict use_variable
DECLARE
  total integer := (SELECT count(*) FROM (SELECT FROM recallgate.memories WHERE scope_id = ANY (f.scopes) LIMIT budget) m);
BEGIN
  IF total = 0 OR f.kinds <@ '{message}' THEN RETURN NULL; END IF;
  RETURN (
    WITH postings AS MATERIALIZED (
      SELECT term, m.key, count(*) OVER (PARTITION BY term) AS frequency FROM unnest(wanted) term, LATERAL (
        SELECT m.key FROM recallgate.memories m
        WHERE recallgate.term_keys(m.scope_id, tsvector_to_array(m.terms))
            && ARRAY(SELECT recallgate.term_key(scope, term) FROM unnest(f.scopes) scope)
          AND recallgate.admits_memory(m, f) LIMIT budget / greatest(1, cardinality(wanted) / 4)) m
    ), chosen AS (
      SELECT key, min(place) <= carried AS carry FROM (
        (SELECT key, row_number() OVER (ORDER BY sum(ln(1 + total::real / frequency)) DESC, key DESC) AS place
         FROM postings GROUP BY key ORDER BY place LIMIT pool)
        UNION ALL SELECT unnest(given), 1
        UNION ALL (SELECT key, 1 FROM recallgate.memories m
          WHERE scope_id = ANY (f.scopes) AND topic_key = ANY (topics) AND recallgate.admits_memory(m, f)
          ORDER BY valid_from DESC LIMIT pool / 8)
        UNION ALL (SELECT key, 1 FROM recallgate.memories m
          WHERE scope_id = ANY (f.scopes) AND valid_from >= f.period_start AND valid_from < f.period_end
            AND recallgate.admits_memory(m, f) ORDER BY valid_from DESC LIMIT pool / 8)) k
      GROUP BY key
    )
    SELECT json_build_object('total', total,
      'frequencies', ARRAY(SELECT (SELECT count(*) FROM postings p WHERE p.term = w.term) FROM unnest(wanted) w (term)),
      'rows', coalesce(array_agg(ARRAY[
        m.key::text, (date_part('epoch', m.valid_from) * 1000)::bigint::text, length(m.terms)::text,
        recallgate.matched(m.terms, wanted)::text, m.thread_id, m.scope_id::text, CASE WHEN c.carry THEN m.id END,
        CASE WHEN c.carry AND octet_length(m.text) <= 16000 THEN m.text END, m.kind, m.trust, m.topic_key,
        (date_part('epoch', nullif(least(m.valid_to, m.expires_at), 'infinity')) * 1000)::bigint::text]), '{}'))
    FROM chosen c, LATERAL (
      SELECT * FROM recallgate.memories m WHERE m.key = c.key AND recallgate.admits_memory(m, f) OFFSET 0) m);
END $$;
-- A model is known by what it makes of a fixed text as well as by its name, so that one swapped in under the same name
-- is still told apart. The vectors themselves need pgvector, which may come later: their table is made on first use.
CREATE TABLE recallgate.embedding_models (
  id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  name text NOT NULL,
  probe real[] NOT NULL,
  created_at timestamptz NOT NULL DEFAULT now()
);

-- A thread's messages are committed in order, so one number says which of them a model has seen.
CREATE TABLE recallgate.embedded_threads (
  thread_id text NOT NULL REFERENCES recallgate.threads ON DELETE CASCADE,
  model_id integer NOT NULL REFERENCES recallgate.embedding_models ON DELETE CASCADE,
  through_seq integer NOT NULL,
  PRIMARY KEY (thread_id, model_id)
) WITH (fillfactor = 70);

CREATE FUNCTION recallgate.drop_memory_vectors() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM recallgate.vectors WHERE memory_key = OLD.key;
  RETURN NULL;
END $$;

-- The passages nearest to `query` in one owner's messages or memories. `hnsw` names the index that a large owner has,
-- and `ordering` is its ORDER BY. Rows are checked against the filter in order of distance, so few are checked.
CREATE FUNCTION recallgate.nearest(f recallgate.search_filter, side text, among text, hnsw text, ordering text,
  query text, wanted integer) RETURNS json
LANGUAGE plpgsql SET enable_seqscan = off SET enable_sort = off SET jit = off AS $$
DECLARE
  statement CONSTANT text := $sql$
    SELECT coalesce(json_agg(json_build_array(key::text, start, -distance)), '[]') FROM (
      SELECT v.* FROM (
        SELECT %1$s_key AS key, start, embedding <#> $1::halfvec AS distance FROM recallgate.vectors
        WHERE %3$s AND embedding IS NOT NULL ORDER BY %4$s OFFSET 0) v
      WHERE (SELECT recallgate.admits_%1$s(m, $2) FROM recallgate.%2$s m WHERE m.key = v.key) LIMIT $3) v $sql$;
  source CONSTANT text := CASE side WHEN 'message' THEN 'messages' ELSE 'memories' END;
  result json;
BEGIN
  IF EXISTS (SELECT FROM pg_index WHERE indexrelid = to_regclass(hnsw) AND indisvalid) THEN
    -- pgvector's settings exist once it is loaded, and the second only from version 0.8.
    EXECUTE 'SELECT $1::halfvec' USING query;
    PERFORM set_config('hnsw.ef_search', least(1000, greatest(400, 8 * wanted))::text, true);
    PERFORM set_config('hnsw.iterative_scan', 'relaxed_order', true)
      WHERE current_setting('hnsw.iterative_scan', true) IS NOT NULL;
    EXECUTE format(statement, side, source, among, ordering) INTO result USING query, f, wanted;
    -- Fewer means that the graph search gave up before it reached what a narrow filter admits.
    IF json_array_length(result) = wanted THEN RETURN result; END IF;
  END IF;
  EXECUTE format(statement, side, source, among, 'distance') INTO result USING query, f, wanted;
  RETURN result;
END $$;
