-- Triggers, so that no way of deleting or superseding can leave behind what was derived.

CREATE FUNCTION recallgate.source_gone() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM recallgate.memory_sources WHERE memory_key = OLD.memory_key AND support = OLD.support;
  DELETE FROM recallgate.memories m WHERE m.key = OLD.memory_key AND m.derived
    AND NOT EXISTS (SELECT FROM recallgate.memory_sources s WHERE s.memory_key = OLD.memory_key);
  RETURN NULL;
END $$;
CREATE TRIGGER source_gone AFTER DELETE ON recallgate.memory_sources
  FOR EACH ROW EXECUTE FUNCTION recallgate.source_gone();

CREATE FUNCTION recallgate.drop_profile_line(scope bigint, line text) RETURNS void LANGUAGE sql AS $$
  UPDATE recallgate.blocks b
  SET value = array_to_string(array_remove(string_to_array(b.value, E'\n'), line), E'\n'),
      version = version + 1, updated_at = now()
  WHERE b.scope_id = scope AND b.thread_id IS NULL AND b.label = 'profile' AND line = ANY (string_to_array(b.value, E'\n'));
$$;

-- A transaction's id is its epoch, so that a thousand writes in one change the row once.
CREATE FUNCTION recallgate.outdate_cache(scope bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  UPDATE recallgate.cache_epochs SET epoch = pg_current_xact_id()::text
  WHERE scope_id = scope AND epoch <> pg_current_xact_id()::text
    AND EXISTS (SELECT FROM recallgate.scopes WHERE id = scope);
END $$;

-- Evidence spells an item `"id":…,"text":…`. The paused run's checkpoint has a copy, in its review request.
CREATE FUNCTION recallgate.mark_evidence(action uuid, item_id text, quote text, change text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  plain CONSTANT text := format('"id":%s,"text":%s', item_id, quote);
  superseded CONSTANT text := '"changed":"superseded",' || plain;
  marked CONSTANT text := CASE change WHEN 'superseded' THEN superseded ELSE format('"changed":"forgotten","id":%s', item_id) END;
  thread text;
BEGIN
  UPDATE recallgate.actions a SET evidence = replace(replace(a.evidence::text, superseded, plain), plain, marked)::json
  WHERE a.id = action AND (change = 'forgotten' OR a.status = 'pending')
    AND EXISTS (SELECT FROM recallgate.threads t JOIN recallgate.scopes s ON s.id = t.scope_id WHERE t.id = a.thread_id)
  RETURNING a.thread_id INTO thread;
  IF NOT FOUND THEN RETURN; END IF;
  UPDATE recallgate.actions a
  SET stale = true, version = version + 1, event = 'stale', actor = '(system)', reason = 'Its evidence was ' || change || '.'
  WHERE a.id = action AND a.status = 'pending' AND NOT a.stale;
  UPDATE recallgate.checkpoint_writes w
  SET blob = convert_to(replace(replace(convert_from(w.blob, 'UTF8'), superseded, plain), plain, marked), 'UTF8')
  WHERE w.thread_id = thread AND w.channel = '__interrupt__' AND w.type = 'json';
END $$;

CREATE FUNCTION recallgate.memory_changed() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF TG_OP = 'INSERT' THEN
    PERFORM recallgate.outdate_cache(NEW.scope_id);
    RETURN NULL;
  END IF;
  IF NOT EXISTS (SELECT FROM recallgate.scopes WHERE id = OLD.scope_id) THEN RETURN NULL; END IF;
  PERFORM recallgate.outdate_cache(OLD.scope_id);
  IF OLD.profile_line IS NOT NULL AND (TG_OP = 'DELETE' OR coalesce(NEW.valid_to, NEW.expires_at) IS NOT NULL) THEN
    PERFORM recallgate.drop_profile_line(OLD.scope_id, OLD.profile_line);
    UPDATE recallgate.memories SET profile_line = NULL WHERE key = OLD.key;
  END IF;
  IF TG_OP = 'DELETE' THEN
    -- A duplicate that was merged into it takes its place. What it superseded stays in the past.
    UPDATE recallgate.memories m SET superseded_by = OLD.superseded_by,
      valid_to = CASE WHEN m.end_reason = 'merged' THEN OLD.valid_to ELSE m.valid_to END,
      end_reason = CASE WHEN m.end_reason = 'merged' THEN OLD.end_reason ELSE m.end_reason END
    WHERE m.scope_id = OLD.scope_id AND m.superseded_by = OLD.id;
  ELSIF OLD.valid_to IS NULL AND NEW.valid_to IS NOT NULL AND NEW.end_reason IS DISTINCT FROM 'merged' THEN
    PERFORM recallgate.mark_evidence(l.action_id, l.item_id, l.quote, 'superseded')
    FROM recallgate.evidence_links l WHERE l.memory_key = ANY (OLD.key || ARRAY(SELECT key FROM recallgate.memories
      WHERE scope_id = OLD.scope_id AND superseded_by = OLD.id AND end_reason = 'merged'));
  END IF;
  RETURN NULL;
END $$;
CREATE TRIGGER memory_changed AFTER INSERT OR DELETE OR UPDATE OF text, valid_to, expires_at, trust
  ON recallgate.memories FOR EACH ROW EXECUTE FUNCTION recallgate.memory_changed();

CREATE FUNCTION recallgate.messages_gone() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  PERFORM recallgate.outdate_cache(scope_id) FROM (SELECT DISTINCT scope_id FROM gone) scopes;
  DELETE FROM recallgate.memory_changes WHERE thread_id = ANY (ARRAY(SELECT DISTINCT thread_id FROM gone));
  RETURN NULL;
END $$;
CREATE TRIGGER messages_gone AFTER DELETE ON recallgate.messages REFERENCING OLD TABLE AS gone
  FOR EACH STATEMENT EXECUTE FUNCTION recallgate.messages_gone();

-- Also catches what changed between the model's reading it and the action's being entered.
CREATE FUNCTION recallgate.link_evidence() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
  importing CONSTANT boolean := coalesce(current_setting('recallgate.importing', true) = 'on', false);
  item record;
  memory record;
  message bigint;
BEGIN
  FOR item IN
    SELECT DISTINCT (i->'id')::text AS item_id, (i->'text')::text AS quote, i->>'id' AS id, i->>'kind' AS kind,
      i->>'threadId' AS thread_id, i->>'validTo' IS NULL AS held,
      CASE WHEN i->>'space' IS NULL THEN NEW.scope_id ELSE (
        SELECT s.id FROM recallgate.scopes own JOIN recallgate.scopes s USING (tenant_id)
        WHERE own.id = NEW.scope_id AND s.kind = 'space' AND s.name = i->>'space') END AS scope_id
    FROM (SELECT json_array_elements(NEW.evidence->'memories')
          UNION ALL SELECT json_array_elements(a->'foundIn') FROM json_array_elements(NEW.evidence->'arguments') a) e (i)
    WHERE i->>'text' IS NOT NULL OR i->>'changed' = 'forgotten'
  LOOP
    SELECT m.key, m.valid_to, m.end_reason INTO memory FROM recallgate.memories m
    WHERE item.kind <> 'message' AND m.scope_id = item.scope_id AND m.id = item.id FOR SHARE;
    SELECT m.key INTO message FROM recallgate.messages m
    WHERE item.kind = 'message' AND m.scope_id = item.scope_id AND m.thread_id = item.thread_id AND m.id = item.id
    FOR KEY SHARE;
    IF item.quote IS NOT NULL AND (memory.key IS NOT NULL OR message IS NOT NULL) THEN
      INSERT INTO recallgate.evidence_links VALUES (NEW.id, memory.key, message, item.item_id, item.quote);
    ELSIF NOT importing THEN
      PERFORM recallgate.mark_evidence(NEW.id, item.item_id, item.quote, 'forgotten');
    END IF;
    IF item.held AND memory.valid_to IS NOT NULL AND memory.end_reason IS DISTINCT FROM 'merged' AND NOT importing THEN
      PERFORM recallgate.mark_evidence(NEW.id, item.item_id, item.quote, 'superseded');
    END IF;
  END LOOP;
  RETURN NULL;
END $$;
CREATE TRIGGER link_evidence AFTER INSERT ON recallgate.actions
  FOR EACH ROW WHEN (NEW.evidence IS NOT NULL) EXECUTE FUNCTION recallgate.link_evidence();
CREATE TRIGGER link_edited_evidence AFTER UPDATE ON recallgate.actions
  FOR EACH ROW WHEN (NEW.evidence IS NOT NULL AND NEW.revision <> OLD.revision) EXECUTE FUNCTION recallgate.link_evidence();

CREATE FUNCTION recallgate.evidence_gone() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  PERFORM recallgate.mark_evidence(OLD.action_id, OLD.item_id, OLD.quote, 'forgotten');
  RETURN NULL;
END $$;
CREATE TRIGGER evidence_gone AFTER DELETE ON recallgate.evidence_links
  FOR EACH ROW EXECUTE FUNCTION recallgate.evidence_gone();

-- The memories that now hold in place of an action's superseded evidence. They are looked up and never copied, so
-- forgetting one leaves no quotation. A space's memories show only while the action's owner may read it.
CREATE FUNCTION recallgate.replacements(action uuid, owner bigint) RETURNS json LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN (
    WITH RECURSIVE chain AS (
      SELECT m.scope_id, m.superseded_by AS id
      FROM recallgate.evidence_links l JOIN recallgate.memories m ON m.key = l.memory_key
      WHERE l.action_id = action AND (m.scope_id = owner
        OR EXISTS (SELECT FROM recallgate.space_grants WHERE member_id = owner AND space_id = m.scope_id))
        AND strpos((SELECT evidence::text FROM recallgate.actions WHERE id = action),
          '"changed":"superseded","id":' || l.item_id) > 0
      UNION
      SELECT m.scope_id, m.superseded_by FROM chain c JOIN recallgate.memories m USING (scope_id, id))
    SELECT json_agg(json_build_object('kind', m.kind, 'trust', m.trust, 'date', m.valid_from, 'id', m.id,
      'text', left(m.text, 500)) ORDER BY m.key)
    FROM chain c JOIN recallgate.memories m USING (scope_id, id) WHERE m.valid_to IS NULL);
END $$;

-- An outcome that becomes known late corrects its episode.
CREATE FUNCTION recallgate.outcome_known() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  PERFORM recallgate.enqueue(jsonb_build_array(jsonb_build_object('name', 'memory.episodes', 'key', NEW.batch_id,
    'payload', jsonb_build_object('scopeId', NEW.scope_id::text, 'batchId', NEW.batch_id))));
  RETURN NULL;
END $$;
CREATE TRIGGER outcome_known AFTER UPDATE ON recallgate.actions
  FOR EACH ROW WHEN (OLD.status = 'unknown' AND NEW.status <> 'unknown') EXECUTE FUNCTION recallgate.outcome_known();

-- The memories within two hops of the entities that have one of `names`, nearest first. Every step is bounded, so an
-- entity that is linked to everything costs no more than another.
CREATE FUNCTION recallgate.follow_entities(scopes bigint[], names text[]) RETURNS SETOF bigint
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
DECLARE
  frontier text[] := ARRAY(SELECT DISTINCT entity FROM (
    SELECT entity FROM recallgate.entity_names WHERE scope_id = ANY (scopes) AND folded = ANY (names) LIMIT 500) n LIMIT 8);
  seen text[] := frontier;
  keys bigint[] := '{}';
BEGIN
  FOR hop IN 1 .. 2 LOOP
    EXIT WHEN cardinality(frontier) = 0;
    WITH edges AS (
      SELECT r.* FROM unnest(frontier) e, LATERAL (
        SELECT r.memory_key, CASE WHEN r.subject = e THEN r.object ELSE r.subject END AS other
        FROM recallgate.relations r JOIN recallgate.memories m ON m.key = r.memory_key
        WHERE r.scope_id = ANY (scopes) AND (r.subject = e OR r.object = e)
          AND coalesce(least(m.valid_to, m.expires_at), 'infinity') > now()
        ORDER BY r.memory_key DESC LIMIT 8) r
    )
    SELECT keys || ARRAY(SELECT memory_key FROM edges) || ARRAY(
        SELECT n.memory_key FROM unnest(frontier) e, unnest(scopes) scope, LATERAL (
          SELECT memory_key FROM recallgate.entity_names WHERE scope_id = scope AND entity = e
          ORDER BY memory_key DESC LIMIT 6) n),
      ARRAY(SELECT DISTINCT other FROM edges WHERE other <> ALL (seen) AND other <> 'user' LIMIT 12)
    INTO keys, frontier;
    seen := seen || frontier;
  END LOOP;
  RETURN QUERY SELECT key FROM unnest(keys) WITH ORDINALITY k (key, place) GROUP BY key ORDER BY min(place) LIMIT 40;
END $$;

CREATE FUNCTION recallgate.granted_spaces(member bigint) RETURNS json LANGUAGE sql STABLE AS $$
  SELECT coalesce(json_agg(json_build_object('id', z.id::text, 'tenantId', z.tenant_id, 'kind', z.kind, 'name', z.name,
    'access', g.access) ORDER BY z.name), '[]')
  FROM recallgate.space_grants g JOIN recallgate.scopes z ON z.id = g.space_id WHERE g.member_id = member
$$;

-- What a run reads along with its lease. As part of that statement, planning it would cost every turn a millisecond.
CREATE FUNCTION recallgate.turn_memory(scope bigint, cache boolean) RETURNS json
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
DECLARE
  spaces CONSTANT bigint[] := ARRAY(SELECT space_id FROM recallgate.space_grants WHERE member_id = scope);
BEGIN
  RETURN json_build_object(
    'spaces', CASE WHEN spaces = '{}' THEN '[]' ELSE recallgate.granted_spaces(scope) END,
    'spaceBlocks', (SELECT coalesce(json_agg(json_build_object('label', b.label, 'description', b.description,
        'value', b.value, 'limit', b.size_limit, 'readOnly', b.read_only, 'version', b.version, 'space', z.name)
        ORDER BY z.name, b.read_only DESC, b.label), '[]')
      FROM recallgate.blocks b JOIN recallgate.scopes z ON z.id = b.scope_id
      WHERE b.scope_id = ANY (spaces) AND b.thread_id IS NULL),
    'lessons', (SELECT coalesce(json_agg(l), '[]') FROM (
      SELECT m.id, m.text, m.valid_from AS date, m.trust, m.scope_id::text AS "scopeId", m.metadata->>'tool' AS tool,
        m.metadata->>'actionId' AS "actionId"
      FROM recallgate.memories m WHERE m.scope_id = scope AND m.origin = 'action' AND m.kind = 'episode'
        AND m.topic_key IS NOT NULL AND m.valid_to IS NULL ORDER BY m.valid_from DESC LIMIT 24) l),
    'epochs', (SELECT json_object_agg(scope_id, epoch) FROM recallgate.cache_epochs WHERE cache AND scope_id = ANY (scope || spaces)));
END $$;
