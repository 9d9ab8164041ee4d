-- Every other row hangs on a scope, whose id is never reused: deleting it erases them, and fails any late write.
CREATE TABLE recallgate.scopes (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  tenant_id text NOT NULL,
  kind text NOT NULL CHECK (kind IN ('user', 'space', 'thread')),
  name text NOT NULL,
  created_at timestamptz NOT NULL DEFAULT now(),
  UNIQUE (tenant_id, kind, name)
);

-- No index covers a column that a turn changes, so that those updates stay inside their page.
CREATE TABLE recallgate.threads (
  id text PRIMARY KEY,
  scope_id bigint NOT NULL REFERENCES recallgate.scopes ON DELETE CASCADE,
  last_seq integer NOT NULL DEFAULT 0,
  summary json,
  -- The checkpoint whose window matches the transcript. NULL makes the next run rebuild the window.
  synced_checkpoint text,
  -- The last checkpoint of each recent run, oldest first. The first, and anything older, is pruned.
  kept_checkpoints text[] NOT NULL DEFAULT '{}',
  -- The batch of actions whose tool results aren't in the transcript yet.
  open_batch uuid,
  -- Outcomes that became known after the model was told "unknown", for its next prompt.
  notices text[] NOT NULL DEFAULT '{}',
  lease_token uuid,
  lease_until timestamptz,
  metadata jsonb NOT NULL DEFAULT '{}',
  created_at timestamptz NOT NULL DEFAULT now(),
  updated_at timestamptz NOT NULL DEFAULT now()
) WITH (fillfactor = 70);
CREATE INDEX ON recallgate.threads (scope_id);

-- The fence. The row lock lasts until commit, so the lease can't change hands in the middle of a write.
CREATE FUNCTION recallgate.hold(thread text, token uuid) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  PERFORM FROM recallgate.threads WHERE id = thread AND lease_token = token FOR NO KEY UPDATE;
  IF NOT FOUND THEN
    RAISE EXCEPTION 'the lease on this thread is gone' USING ERRCODE = 'RG001';
  END IF;
  RETURN true;
END $$;

-- The checkpointer's tables belong to LangGraph and have no foreign keys, so a trigger does their cascade.
CREATE FUNCTION recallgate.drop_checkpoints() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM recallgate.checkpoints WHERE thread_id = OLD.id;
  DELETE FROM recallgate.checkpoint_blobs WHERE thread_id = OLD.id;
  DELETE FROM recallgate.checkpoint_writes WHERE thread_id = OLD.id;
  RETURN NULL;
END $$;
CREATE TRIGGER drop_checkpoints AFTER DELETE ON recallgate.threads
  FOR EACH ROW EXECUTE FUNCTION recallgate.drop_checkpoints();

-- Gives the lease back and, if the run wrote a checkpoint, prunes all but those of the last `keep` runs (NULL keeps all).
CREATE FUNCTION recallgate.release(thread text, token uuid, synced text, written text, keep integer)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  kept text[];
BEGIN
  -- If a crash undoes this, the lease expires and the next run prunes, so it needn't wait for the disk.
  -- The embedded database waits for no disk anyway, and has no writer that would save the commit later.
  IF current_setting('fsync')::boolean THEN PERFORM set_config('synchronous_commit', 'off', true); END IF;
  UPDATE recallgate.threads t
  SET lease_token = NULL, lease_until = NULL,
      -- Checkpoint ids follow their writer's clock, so one from a machine that is behind may not read as the latest.
      synced_checkpoint = nullif(synced, (SELECT synced FROM recallgate.checkpoints c
        WHERE c.thread_id = thread AND c.checkpoint_ns = '' AND c.checkpoint_id > synced LIMIT 1)),
      kept_checkpoints = CASE WHEN written IS NULL OR keep IS NULL THEN t.kept_checkpoints
        ELSE (t.kept_checkpoints || written)[greatest(1, cardinality(t.kept_checkpoints) + 1 - keep):] END
  WHERE t.id = thread AND t.lease_token = token
  RETURNING t.kept_checkpoints INTO kept;
  IF written IS NOT NULL AND cardinality(kept) > keep THEN
    DELETE FROM recallgate.checkpoints c
    WHERE c.thread_id = thread AND c.checkpoint_ns = '' AND c.checkpoint_id <= kept[1];
    DELETE FROM recallgate.checkpoint_writes w
    WHERE w.thread_id = thread AND w.checkpoint_ns = '' AND w.checkpoint_id <= kept[1];
    DELETE FROM recallgate.checkpoint_blobs b WHERE b.thread_id = thread AND b.checkpoint_ns = '' AND NOT EXISTS (
      SELECT FROM recallgate.checkpoints c
      WHERE c.thread_id = thread AND c.checkpoint_ns = '' AND c.checkpoint -> 'channel_versions' ->> b.channel = b.version);
  END IF;
END $$;
