CREATE TABLE recallgate.memories (
  key bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  scope_id bigint NOT NULL REFERENCES recallgate.scopes ON DELETE CASCADE,
  id text NOT NULL,
  kind text NOT NULL CHECK (kind IN ('fact', 'episode', 'procedure', 'task', 'document')),
  text text NOT NULL,
  topic_key text,
  trust text NOT NULL CHECK (trust IN ('user', 'operator', 'agent', 'untrusted')),
  thread_id text REFERENCES recallgate.threads ON DELETE SET NULL,
  -- The span in which it held. `valid_to` is set once a newer memory supersedes it.
  valid_from timestamptz NOT NULL,
  valid_to timestamptz,
  expires_at timestamptz,
  metadata jsonb,
  terms tsvector NOT NULL,
  created_at timestamptz NOT NULL DEFAULT now(),
  UNIQUE (scope_id, id)
);
CREATE INDEX ON recallgate.memories (scope_id, topic_key) WHERE topic_key IS NOT NULL;
CREATE INDEX ON recallgate.memories (thread_id) WHERE thread_id IS NOT NULL;
