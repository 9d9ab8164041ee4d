CREATE TABLE recallgate.api_keys (
  id text PRIMARY KEY,
  hash bytea NOT NULL UNIQUE,
  tenant_id text NOT NULL,
  role text NOT NULL CHECK (role IN ('user', 'application', 'reviewer', 'admin')),
  -- The user's id, or the name under which the holder decides.
  name text NOT NULL,
  roles text[] NOT NULL,
  -- A user's key names the user, so it is erased with them.
  scope_id bigint REFERENCES recallgate.scopes ON DELETE CASCADE,
  created_at timestamptz NOT NULL DEFAULT now(),
  expires_at timestamptz,
  revoked_at timestamptz,
  CHECK ((role = 'user') = (scope_id IS NOT NULL))
);
CREATE INDEX ON recallgate.api_keys (scope_id);

-- A run is written here before it is acknowledged, so that any server can report, cancel or finish it.
CREATE TABLE recallgate.runs (
  id uuid PRIMARY KEY,
  seq bigint GENERATED ALWAYS AS IDENTITY,
  thread_id text NOT NULL REFERENCES recallgate.threads ON DELETE CASCADE,
  status text NOT NULL CHECK (status IN ('pending', 'running', 'success', 'error', 'interrupted')),
  -- What to run. It holds the user's text, and is dropped when the run ends.
  task json,
  message_ids text[] NOT NULL,
  modes text[] NOT NULL,
  strategy text NOT NULL,
  metadata jsonb NOT NULL,
  -- Whether run_events has, or will have, all of its events.
  resumable boolean NOT NULL,
  cancelled boolean NOT NULL DEFAULT false,
  -- Rises when another server takes over, which fences the writes of the one before.
  attempt integer NOT NULL DEFAULT 1,
  lease_until timestamptz NOT NULL,
  error json,
  created_at timestamptz NOT NULL DEFAULT now(),
  updated_at timestamptz NOT NULL DEFAULT now()
) WITH (fillfactor = 70);
CREATE INDEX ON recallgate.runs (thread_id, seq);
CREATE INDEX ON recallgate.runs (thread_id) WHERE status IN ('pending', 'running');
CREATE INDEX ON recallgate.runs (updated_at);

CREATE TABLE recallgate.run_events (
  run_id uuid NOT NULL REFERENCES recallgate.runs ON DELETE CASCADE,
  id bigint NOT NULL,
  event text NOT NULL,
  data text NOT NULL,
  PRIMARY KEY (run_id, id)
);

-- Events repeat a thread's messages, and a run that is taken over would store its input again.
CREATE FUNCTION recallgate.forget_runs(thread text, messages text[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  UPDATE recallgate.runs SET resumable = false WHERE thread_id = thread AND resumable;
  DELETE FROM recallgate.runs WHERE thread_id = thread AND (task IS NULL OR message_ids && messages);
  DELETE FROM recallgate.run_events WHERE run_id IN (SELECT id FROM recallgate.runs WHERE thread_id = thread);
END $$;

CREATE FUNCTION recallgate.forget_runs_of_messages() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  PERFORM recallgate.forget_runs(thread_id, array_agg(id)) FROM gone GROUP BY thread_id;
  RETURN NULL;
END $$;
CREATE TRIGGER forget_runs AFTER DELETE ON recallgate.messages REFERENCING OLD TABLE AS gone
  FOR EACH STATEMENT EXECUTE FUNCTION recallgate.forget_runs_of_messages();

-- ANALYZE must keep no sample of text that may be erased.
ALTER TABLE recallgate.run_events ALTER data SET STATISTICS 0;
ALTER TABLE recallgate.runs ALTER metadata SET STATISTICS 0;
