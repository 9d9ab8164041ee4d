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
