CREATE TABLE recallgate.messages (
  key bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  scope_id bigint NOT NULL REFERENCES recallgate.scopes ON DELETE CASCADE,
  created_at timestamptz NOT NULL,
  seq integer NOT NULL,
  -- Left behind by a fork: kept, but no longer part of the conversation.
  abandoned boolean NOT NULL DEFAULT false,
  pinned boolean NOT NULL DEFAULT false,
  thread_id text NOT NULL REFERENCES recallgate.threads ON DELETE CASCADE,
  id text NOT NULL,
  role text NOT NULL CHECK (role IN ('user', 'assistant', 'tool', 'system')),
  name text,
  text text NOT NULL,
  -- What `text` can't hold: content that isn't plain storable text, tool calls, a model's reasoning field.
  data json,
  metadata jsonb,
  -- For a model's message: what its prompt was made of.
  given json,
  terms tsvector NOT NULL,
  UNIQUE (thread_id, seq),
  UNIQUE (thread_id, id)
);
CREATE INDEX ON recallgate.messages (scope_id, created_at);
CREATE INDEX ON recallgate.messages (thread_id) WHERE pinned;
